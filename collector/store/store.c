#include "collector/store/store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/vec.h"
#include "proto/run_dir.h"

#define LOCK_FILE "podprof/.lock"
#define INCOMING "podprof/incoming"

enum { RUN_LIST_FORMAT = 1 };

struct Store {
    char *runs, *samples, *trash;
    GHashTable *locks; /* run name to RunLock */
    dev_t disk;        /* that `runs` was last seen on */
};

/* The open file keeps its number from being used again, so that number identifies the run. */
typedef struct {
    int fd;
    ino_t inode;
} RunLock;

char *store_run_directory(const Store *store, const char *run)
{
    return g_build_filename(run_is_sample(run) ? store->samples : store->runs, run, NULL);
}

static char *path_in_run(const Store *store, const char *run, const char *relative)
{
    g_autofree char *directory = store_run_directory(store, run);
    return g_build_filename(directory, relative, NULL);
}

static bool lock_run(Store *store, const char *run, GError **error)
{
    g_autofree char *path = path_in_run(store, run, LOCK_FILE);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return fail_errno(error, "cannot write %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(fd);
        return fail(error, "another collector is working on the run %s; ask that one", run);
    }
    struct stat status = {0};
    fstat(fd, &status);
    g_hash_table_insert(store->locks, g_strdup(run),
                        g_memdup2(&(RunLock){fd, status.st_ino}, sizeof(RunLock)));
    return true;
}

static void unlock(void *lock)
{
    close(((RunLock *)lock)->fd);
    g_free(lock);
}

bool store_is_reachable(Store *store)
{
    struct stat status;
    if (stat(store->runs, &status) != 0)
        return false;
    store->disk = status.st_dev;
    return true;
}

/* A log directory that a user has deleted is made again. One whose disk is not mounted is not:
 * runs would go to the disk below, and be hidden when the right one comes back. */
static bool check_disk_is_there(Store *store, GError **error)
{
    if (store_is_reachable(store))
        return true;
    g_autofree char *path = g_strdup(store->runs);
    struct stat status = {0};
    while (stat(path, &status) != 0 && strrchr(path, '/') != path)
        *strrchr(path, '/') = '\0';
    return status.st_dev == store->disk ||
           fail(error, "the disk that holds %s is gone; mount it again", store->runs);
}

bool store_run_is_deleted(Store *store, const char *run)
{
    const RunLock *lock = g_hash_table_lookup(store->locks, run);
    g_autofree char *path = path_in_run(store, run, LOCK_FILE);
    struct stat status;
    if (stat(path, &status) == 0)
        return lock && status.st_ino != lock->inode;
    return errno == ENOENT && store_is_reachable(store) && !store_run_exists(store, run);
}

static void remove_abandoned_samples(Store *store)
{
    g_autoptr(GDir) listing = g_dir_open(store->samples, 0, NULL);
    for (const char *run; listing && (run = g_dir_read_name(listing));) {
        if (run_is_sample(run) && lock_run(store, run, NULL))
            store_close_run(store, run, true);
    }
}

Store *store_open(const char *logdir, GError **error)
{
    g_autofree char *root = g_canonicalize_filename(logdir, NULL);
    g_autofree char *runs = run_dir_parent(root);
    if (!file_make_directory(runs, error))
        return NULL;
    if (access(runs, W_OK) != 0) {
        fail_errno(error, "cannot write to %s", runs);
        return NULL;
    }
    Store *store = g_new(Store, 1);
    *store = (Store){g_steal_pointer(&runs), g_build_filename(root, ".podprof-samples", NULL),
                     g_build_filename(root, ".podprof-trash", NULL),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, unlock)};
    store_is_reachable(store);
    remove_abandoned_samples(store);
    return store;
}

void store_close(Store *store)
{
    if (!store)
        return;
    g_hash_table_unref(store->locks);
    g_free(store->runs);
    g_free(store->samples);
    g_free(store->trash);
    g_free(store);
}

bool store_run_exists(const Store *store, const char *run)
{
    g_autofree char *directory = store_run_directory(store, run);
    return g_file_test(directory, G_FILE_TEST_EXISTS);
}

bool store_create_run(Store *store, const char *run, GError **error)
{
    g_autofree char *directory = store_run_directory(store, run);
    g_autofree char *summaries = path_in_run(store, run, "podprof/summaries");
    if (!check_disk_is_there(store, error) ||
        !file_make_directory(run_is_sample(run) ? store->samples : store->runs, error))
        return false;
    if (mkdir(directory, 0777) != 0)
        return fail_errno(error, "cannot make the run %s", directory);
    if (file_make_directory(summaries, error) && lock_run(store, run, error))
        return true;
    store_close_run(store, run, true);
    return false;
}

/* Users edit and copy runs, and these names become paths. */
static bool manifest_is_usable(const Manifest *manifest)
{
    enum { MAX_TRACE_NAME_BYTES = 240 };
    bool good = manifest->capture_id && manifest->start_ns >= 0 &&
                manifest->start_ns < INT64_MAX / 2 && manifest->duration_ms >= 0 &&
                manifest->duration_ms <= MAX_DURATION_MS && manifest->export_timeout_ms >= 0 &&
                manifest->export_timeout_ms <= MAX_WAIT_MS;
    for (size_t i = 0; good && i < manifest->n_traces; i++) {
        const Podprof__TraceRecord *record = manifest->traces[i];
        good = name_check("trace name", record->name, MAX_TRACE_NAME_BYTES, NULL) &&
               (!record->awaited || name_check("label", record->label, MAX_LABEL_BYTES, NULL));
    }
    return good;
}

static Manifest *load(const Store *store, Arena *arena, const char *run, GError **error)
{
    g_autofree char *directory = store_run_directory(store, run);
    Manifest *manifest = manifest_load(arena, directory, error);
    if (manifest)
        manifest->run = arena_strdup(arena, run);
    return manifest;
}

/* What file_write() leaves behind when its process is killed. */
static void remove_temporary_files(const Store *store, const char *run)
{
    g_autofree char *results = path_in_run(store, run, "podprof");
    g_autoptr(GDir) listing = g_dir_open(results, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(results, name, NULL);
        if (g_str_has_prefix(name, ".partial-"))
            unlink(path);
    }
}

/* A collector that died during a run's first save leaves a directory with nothing in it, which
 * would hold on to the name. One that has any file stays. */
static void remove_if_never_saved(const Store *store, const char *run)
{
    g_autofree char *directory = store_run_directory(store, run);
    g_autofree char *manifest = run_dir_manifest(directory), *results = run_dir_results(directory);
    g_autofree char *summaries = path_in_run(store, run, RUN_SUMMARIES_SUFFIX);
    g_autofree char *lock = path_in_run(store, run, LOCK_FILE);
    g_autoptr(GPtrArray) names = file_list(directory, LIST_ALL);
    if (names->len != 1 || g_file_test(manifest, G_FILE_TEST_EXISTS) || rmdir(summaries) != 0)
        return;
    remove_temporary_files(store, run);
    unlink(lock);
    rmdir(results);
    rmdir(directory);
}

Manifest *store_open_run(Store *store, Arena *arena, const char *run, GError **error)
{
    if (!store_run_exists(store, run)) {
        fail(error, "there is no run named %s; `podprof runs` lists them", run);
        return NULL;
    }
    if (!lock_run(store, run, error))
        return NULL;
    Manifest *manifest = load(store, arena, run, error);
    if (manifest && manifest_is_usable(manifest)) {
        remove_temporary_files(store, run);
        return manifest;
    }
    if (manifest)
        fail(error, "the manifest of the run %s is not one that a collector wrote", run);
    else
        remove_if_never_saved(store, run);
    g_hash_table_remove(store->locks, run);
    return NULL;
}

void store_close_run(Store *store, const char *run, bool remove)
{
    g_autofree char *directory = store_run_directory(store, run);
    if (remove)
        file_remove_tree(directory);
    g_hash_table_remove(store->locks, run);
}

bool store_save_run(const Store *store, const Manifest *manifest, GError **error)
{
    g_autofree char *directory = store_run_directory(store, manifest->run);
    if (manifest->state == RUN_STATE(COMPLETE)) {
        g_autofree char *incoming = path_in_run(store, manifest->run, INCOMING);
        rmdir(incoming);
    }
    g_autofree char *path = run_dir_manifest(directory);
    /* Committing a new run's directory to its own name makes that name durable. */
    return (g_file_test(path, G_FILE_TEST_EXISTS) || file_commit(directory, directory, error)) &&
           manifest_save(manifest, directory, error);
}

bool store_remove_run(Store *store, const char *run, GError **error)
{
    g_autofree char *directory = store_run_directory(store, run);
    g_autofree char *manifest = run_dir_manifest(directory);
    if (!g_file_test(manifest, G_FILE_TEST_EXISTS))
        return fail(error, "there is no run named %s; `podprof runs` lists them", run);
    if (!file_make_directory(store->trash, error) || !lock_run(store, run, error))
        return false;
    g_autofree char *id = g_uuid_string_random();
    g_autofree char *hidden = g_build_filename(store->trash, id, NULL);
    bool moved = rename(directory, hidden) == 0 || fail_errno(error, "cannot remove %s", directory);
    g_hash_table_remove(store->locks, run);
    return moved;
}

void store_empty_trash(const Store *store)
{
    g_autoptr(GPtrArray) names = file_list(store->trash, LIST_ALL);
    for (size_t i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(store->trash, names->pdata[i], NULL);
        file_remove_tree(path);
    }
}

static int64_t tree_bytes(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return 0;
    int64_t bytes = status.st_size;
    g_autoptr(GPtrArray) names = S_ISDIR(status.st_mode) ? file_list(path, LIST_ALL) : NULL;
    for (size_t i = 0; names && i < names->len; i++) {
        g_autofree char *below = g_build_filename(path, names->pdata[i], NULL);
        bytes += tree_bytes(below);
    }
    return bytes;
}

int64_t store_run_bytes(const Store *store, const char *run)
{
    g_autofree char *directory = store_run_directory(store, run);
    return tree_bytes(directory);
}

void store_visit_runs(const Store *store, RunVisitor *visit, void *context)
{
    g_autoptr(GDir) listing = g_dir_open(store->runs, 0, NULL);
    for (const char *run; listing && (run = g_dir_read_name(listing));) {
        g_autoptr(Arena) arena = arena_new();
        g_autoptr(GError) error = NULL;
        g_autofree char *path = path_in_run(store, run, "podprof/manifest.json");
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        Manifest *manifest = load(store, arena, run, &error);
        if (!manifest) {
            manifest = MESSAGE_NEW(arena, podprof__manifest);
            manifest->run = (char *)run;
            manifest->state = RUN_STATE(FAILED);
            manifest->cause = error->message;
        }
        visit(manifest, context);
    }
}

typedef struct {
    const Store *store;
    Arena *arena;
    const char *job;
    Podprof__RunList *list;
} Listing;

static void list_run(const Manifest *manifest, void *context)
{
    Listing *listing = context;
    if (*listing->job && !g_str_equal(listing->job, manifest->job))
        return;
    Podprof__RunStatus *run = MESSAGE_ADD(listing->arena, listing->list, runs, podprof__run_status);
    run->run = arena_strdup(listing->arena, manifest->run);
    run->job = arena_strdup(listing->arena, manifest->job);
    run->cause = arena_strdup(listing->arena, manifest->cause);
    run->headline = arena_strdup(listing->arena, manifest->headline);
    g_autofree char *directory = store_run_directory(listing->store, manifest->run);
    run->directory = arena_strdup(listing->arena, directory);
    run->state = manifest->state;
    run->start_ns = manifest->start_ns;
    run->duration_ms = manifest->duration_ms;
    run->step_time_ms = manifest->step_time_ms;
    run->traces = manifest->n_traces;
    for (size_t i = 0; i < manifest->n_traces; i++) {
        const Podprof__TraceRecord *record = manifest->traces[i];
        run->missing += record->status == TRACE_STATUS(MISSING);
        if (record->status == TRACE_STATUS(STORED)) {
            run->stored++;
            run->stored_bytes += CLAMP(record->size_bytes, 0, MAX_TRACE_BYTES);
        }
    }
}

static int compare_runs(const void *a, const void *b)
{
    const Podprof__RunStatus *x = *(Podprof__RunStatus *const *)a;
    const Podprof__RunStatus *y = *(Podprof__RunStatus *const *)b;
    return COMPARE(x->start_ns, y->start_ns) ?: strcmp(x->run, y->run);
}

Podprof__RunList *store_list_runs(const Store *store, Arena *arena, const char *job)
{
    Listing listing = {store, arena, job, MESSAGE_NEW(arena, podprof__run_list)};
    listing.list->format = RUN_LIST_FORMAT;
    store_visit_runs(store, list_run, &listing);
    SORT(listing.list->runs, listing.list->n_runs, compare_runs);
    return listing.list;
}

static char *incoming_path(const Store *store, Upload upload)
{
    g_autofree char *relative =
        g_strconcat(INCOMING "/", upload.trace, upload.part == PART(RAW) ? ".raw" : ".sum", NULL);
    return path_in_run(store, upload.run, relative);
}

int64_t store_bytes_held(const Store *store, Upload upload)
{
    g_autofree char *path = incoming_path(store, upload);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

bool store_write(const Store *store, Upload upload, int64_t offset, const void *data, size_t size,
                 GError **error)
{
    g_autofree char *path = incoming_path(store, upload);
    if (offset == 0) {
        g_autofree char *incoming = path_in_run(store, upload.run, INCOMING);
        mkdir(incoming, 0777);
    }
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    ssize_t wrote = 0;
    for (size_t done = 0; fd >= 0 && wrote >= 0 && done < size; done += wrote)
        wrote = pwrite(fd, (const char *)data + done, size - done, offset + done);
    bool whole =
        (fd >= 0 && wrote >= 0) || fail_errno(error, "the collector cannot write %s", path);
    /* Give the room back, so that the manifest and the results can still be written. */
    if (!whole && (errno == ENOSPC || errno == EDQUOT))
        unlink(path);
    if (fd >= 0)
        close(fd);
    return whole;
}

CommitOutcome store_commit(const Store *store, Upload upload, const FileFacts *facts,
                           GError **error)
{
    g_autofree char *from = incoming_path(store, upload);
    g_autofree char *directory = store_run_directory(store, upload.run);
    g_autofree char *to = upload.part == PART(RAW)
                              ? run_dir_trace(directory, upload.trace, upload.format)
                              : run_dir_summary(directory, upload.trace);
    FileFacts found = PODPROF__FILE_FACTS__INIT;
    if ((facts->size_bytes == 0 && !store_write(store, upload, 0, "", 0, error)) ||
        !file_facts_measure(from, &found, error))
        return COMMIT_FAILED;
    g_autofree char *checksum = found.checksum;
    if (found.size_bytes != facts->size_bytes || !g_str_equal(checksum, facts->checksum)) {
        unlink(from);
        return COMMIT_CORRUPT;
    }
    return file_commit(from, to, error) ? COMMIT_DONE : COMMIT_FAILED;
}
