#include "worker/daemon/spool.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/file.h"
#include "common/log.h"
#include "proto/json/json.h"
#include "worker/daemon/old_spools.h"
#include "worker/daemon/spool_files.h"
#include "worker/host/process.h"

/* One task of the spool's thread. */
typedef struct {
    Spool *spool;
    Arena *arena;
    char *trace; /* its directory */
    SpoolEntry *entry;
    int64_t bytes_removed;
    int superseded; /* atomic; set once a later change to the same trace is waiting */
} Change;

/* Another user could have made this name in /var/tmp first, so its owner is checked. */
static char *default_root(GError **error)
{
    g_autofree char *root = g_strdup_printf("/var/tmp/podprof-%u", geteuid());
    struct stat status;
    if ((mkdir(root, 0711) != 0 && errno != EEXIST) || lstat(root, &status) != 0)
        fail_errno(error, "cannot make the spool %s (--spool names another)", root);
    else if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        fail(error, "%s is not this user's own directory; name another with --spool", root);
    else
        return g_steal_pointer(&root);
    return NULL;
}

static bool lock_spool(Spool *spool, const char *path, GError **error)
{
    enum { RETRY_US = 10000 };
    for (;; g_usleep(RETRY_US)) {
        if (!file_make_directory(spool->directory, error))
            return false;
        spool->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (spool->lock < 0)
            return fail_errno(error, "cannot use the spool %s", spool->directory);
        bool held = flock(spool->lock, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
        if (held && g_file_test(path, G_FILE_TEST_EXISTS))
            return true;
        if (!held && flock(spool->lock, LOCK_SH | LOCK_NB) != 0)
            return fail(error,
                        "a worker with the same job and name is already running, and holds %s; "
                        "stop it, or give this one another --name",
                        spool->directory);
        /* Another job's worker is trimming this spool, or has just removed it. */
        close(spool->lock);
        spool->lock = -1;
    }
}

/* The collector takes workers with one id for restarts of one another. Machines and containers that
 * were cloned from one image have the same saved id, so the boot and the file's place count too. */
static int64_t id_of_this_copy(const Spool *spool, int64_t saved_id)
{
    enum { ID_BITS = 52 }; /* JSON readers hold that many exactly */
    struct stat status = {0};
    fstat(spool->lock, &status);
    g_autofree char *boot = proc_read("/proc/sys/kernel/random/boot_id");
    g_autofree char *text =
        g_strdup_printf("%" PRId64 " %ju %ju %s", saved_id, (uintmax_t)status.st_dev,
                        (uintmax_t)status.st_ino, boot);
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    return (file_checksum(bytes) >> (64 - ID_BITS)) + 1;
}

static bool take_identity(Spool *spool, GError **error)
{
    g_autofree char *path = g_build_filename(spool->directory, SPOOL_IDENTITY_FILE, NULL);
    if (!lock_spool(spool, path, error))
        return false;
    /* Not synced: without it, the collector only takes longer to see that this is a restart. */
    struct {
        int64_t format, id, generation;
    } saved;
    if (pread(spool->lock, &saved, sizeof saved, 0) != sizeof saved ||
        !spool_format_is_known(saved.format) || saved.generation == INT64_MAX) {
        saved.id = control_new_id();
        saved.generation = 0;
    }
    saved.format = SPOOL_FORMAT;
    spool->generation = ++saved.generation;
    spool->id = id_of_this_copy(spool, saved.id);
    if (pwrite(spool->lock, &saved, sizeof saved, 0) != sizeof saved)
        log_warning("cannot write %s: %s", path, g_strerror(errno));
    return true;
}

static char *trace_directory(const Spool *spool, const TraceId *id)
{
    return g_strdup_printf("%s/%016" PRIx64 "-%s", spool->directory, id->capture_id, id->label);
}

static Change *change_new(Spool *spool, const TraceId *id)
{
    Arena *arena = arena_new();
    Change *change = arena_array(arena, Change, 1);
    g_autofree char *trace = trace_directory(spool, id);
    *change = (Change){spool, arena, arena_strdup(arena, trace)};
    Change *earlier = g_hash_table_lookup(spool->latest_changes, trace);
    if (earlier)
        g_atomic_int_set(&earlier->superseded, true);
    g_hash_table_replace(spool->latest_changes, change->trace, change);
    return change;
}

static void on_changed(void *data)
{
    Change *change = data;
    change->spool->bytes_being_removed -= change->bytes_removed;
    if (!g_atomic_int_get(&change->superseded))
        g_hash_table_remove(change->spool->latest_changes, change->trace);
    arena_free(change->arena);
}

static void trim(void *self)
{
    Spool *spool = self;
    bool over = !old_spools_trim(spool->directory, spool->limit_bytes);
    if (over && !spool->over_limit)
        log_warning("other jobs' spools beside %s take this host over --spool-limit; their traces "
                    "stay while their workers run, or for a day if they wait to be uploaded",
                    spool->directory);
    spool->over_limit = over;
}

Spool *spool_open(Loop *loop, const char *root, const WorkerConfig *config, GError **error)
{
    g_autofree char *chosen = root ? g_canonicalize_filename(root, NULL) : default_root(error);
    if (!chosen)
        return NULL;
    Spool *spool = g_new(Spool, 1);
    *spool = (Spool){
        .directory = g_build_filename(chosen, config->job, config->name, NULL),
        .lock = -1,
        .limit_bytes = config->spool_limit_bytes,
        .latest_changes = g_hash_table_new(g_str_hash, g_str_equal),
        .writer = background_new(loop, 1),
    };
    if (!take_identity(spool, error)) {
        spool_close(spool);
        return NULL;
    }
    background_run(spool->writer, trim, NULL, spool);
    return spool;
}

void spool_close(Spool *spool)
{
    if (!spool)
        return;
    background_free(spool->writer);
    g_hash_table_unref(spool->latest_changes);
    if (spool->lock >= 0)
        close(spool->lock);
    g_free(spool->directory);
    g_free(spool);
}

void spool_restore(const Spool *spool, Worker *worker)
{
    g_auto(GStrv) traces = spool_files_list(spool->directory);
    for (char **trace = traces; *trace; trace++) {
        g_autoptr(Arena) arena = arena_new();
        g_autoptr(GError) error = NULL;
        const SpoolEntry *entry = spool_files_load_entry(arena, *trace, &error);
        if (entry)
            worker_restore(worker, entry);
        else
            log_warning("%s; its trace stays there, and is not uploaded", error->message);
    }
}

bool spool_begin(const Spool *spool, const TraceId *id, GError **error)
{
    g_autofree char *trace = trace_directory(spool, id);
    return file_make_directory(trace, error);
}

char *spool_path(const Spool *spool, const TraceId *id, Part part)
{
    g_autofree char *trace = trace_directory(spool, id);
    return spool_files_path(trace, part);
}

static void save_durably(void *data)
{
    Change *change = data;
    if (g_atomic_int_get(&change->superseded))
        return;
    g_autofree char *path = g_build_filename(change->trace, SPOOL_ENTRY_FILE, NULL);
    g_autoptr(GError) error = NULL;
    if (!json_save_message(path, change->entry, JSON_OWN, &error))
        log_warning("%s; a power cut before the upload could lose this trace", error->message);
}

/* With no earlier entry to protect, GLib renames the file into place without a sync. */
static bool save_first(const char *path, const SpoolEntry *entry, GError **error)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    json_write_message(stream, entry, JSON_OWN);
    fclose(stream);
    return g_file_set_contents_full(
        path, text, size, G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666,
        error);
}

bool spool_save(Spool *spool, const SpoolEntry *entry, GError **error)
{
    g_autofree char *trace = trace_directory(spool, entry->report->id);
    g_autofree char *path = g_build_filename(trace, SPOOL_ENTRY_FILE, NULL);
    if (!g_file_test(path, G_FILE_TEST_EXISTS) && !save_first(path, entry, error))
        return false;
    Change *change = change_new(spool, entry->report->id);
    change->entry = control_copy(change->arena, entry);
    background_run(spool->writer, save_durably, on_changed, change);
    /* The spool grows with the trace, and again with its summary. */
    background_run(spool->writer, trim, NULL, spool);
    return true;
}

static void remove_files(void *change)
{
    spool_files_remove(((Change *)change)->trace);
}

void spool_remove(Spool *spool, const TraceId *id)
{
    Change *change = change_new(spool, id);
    change->bytes_removed = spool_files_bytes(change->trace);
    spool->bytes_being_removed += change->bytes_removed;
    background_run(spool->writer, remove_files, on_changed, change);
}

bool spool_read(const Spool *spool, const Podprof__Pull *pull, void *buffer, GError **error)
{
    g_autofree char *path = spool_path(spool, pull->id, pull->part);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : pread(fd, buffer, pull->size, pull->offset);
    bool whole = got == pull->size || (got < 0 ? fail_errno(error, "cannot read %s", path)
                                               : fail(error, "%s has been cut short", path));
    if (fd >= 0)
        close(fd);
    return whole;
}

int64_t spool_free_bytes(const Spool *spool)
{
    struct statvfs disk;
    /* Some file systems have no size to report. */
    if (statvfs(spool->directory, &disk) != 0 || disk.f_blocks == 0)
        return INT64_MAX;
    return MIN(disk.f_bavail, INT64_MAX / 2 / disk.f_frsize) * disk.f_frsize +
           spool->bytes_being_removed;
}

bool spool_sync_and_measure(const char *path, FileFacts *facts, GError **error)
{
    return file_commit(path, path, error) && file_facts_measure(path, facts, error);
}
