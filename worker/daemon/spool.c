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
#include "proto/run_dir.h"

#define ENTRY_FILE "entry.json"

static bool is_known_format(int64_t format)
{
    return format >= 1 && format <= SPOOL_FORMAT;
}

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

static bool take_identity(Spool *spool, GError **error)
{
    g_autofree char *path = g_build_filename(spool->directory, "identity", NULL);
    spool->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (spool->lock < 0)
        return fail_errno(error, "cannot use the spool %s", spool->directory);
    if (flock(spool->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(error,
                    "a worker with the same job and name is already running, and holds %s; stop "
                    "it, or give this one another --name",
                    spool->directory);
    /* Not synced: without it, the collector only takes longer to see that this is a restart. */
    int64_t saved[3];
    bool known = pread(spool->lock, saved, sizeof saved, 0) == sizeof saved &&
                 is_known_format(saved[0]) && saved[2] < INT64_MAX;
    saved[0] = SPOOL_FORMAT;
    saved[1] = spool->id = known ? saved[1] : control_new_id();
    saved[2] = spool->generation = known ? saved[2] + 1 : 1;
    if (pwrite(spool->lock, saved, sizeof saved, 0) != sizeof saved)
        log_warning("cannot write %s: %s", path, g_strerror(errno));
    return true;
}

Spool *spool_open(const char *root, const char *job, const char *name, GError **error)
{
    g_autofree char *chosen = root ? g_canonicalize_filename(root, NULL) : default_root(error);
    if (!chosen)
        return NULL;
    Spool *spool = g_new(Spool, 1);
    *spool = (Spool){g_build_filename(chosen, job, name, NULL), .lock = -1};
    if (file_make_directory(spool->directory, error) && take_identity(spool, error))
        return spool;
    spool_close(spool);
    return NULL;
}

void spool_close(Spool *spool)
{
    if (!spool)
        return;
    if (spool->lock >= 0)
        close(spool->lock);
    g_free(spool->directory);
    g_free(spool);
}

static char *item_path(const Spool *spool, const TraceId *id, const char *file)
{
    g_autofree char *name = g_strdup_printf("%016" PRIx64 "-%s", id->capture_id, id->label);
    return g_build_filename(spool->directory, name, file, NULL);
}

static bool restore_entry(const char *path, Worker *worker, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    SpoolEntry *entry = json_load_message(arena, &podprof__spool_entry__descriptor, path, error);
    if (!entry)
        return false;
    if (!is_known_format(entry->format) || !report_check(entry->report, NULL) ||
        !entry->report->raw ||
        (entry->report->stage != STAGE(SUMMARIZING) && entry->report->stage != STAGE(SPOOLED)))
        return fail(error, "%s is not a spool entry of format %d", path, SPOOL_FORMAT);
    worker_restore(worker, entry);
    return true;
}

void spool_restore(const Spool *spool, Worker *worker)
{
    g_autoptr(GDir) listing = g_dir_open(spool->directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!g_pattern_match_simple("????????????????"
                                    "-*",
                                    name))
            continue;
        g_autofree char *directory = g_build_filename(spool->directory, name, NULL);
        g_autofree char *path = g_build_filename(directory, ENTRY_FILE, NULL);
        g_autoptr(GError) error = NULL;
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            file_remove_tree(directory);
        else if (!restore_entry(path, worker, &error))
            log_warning("%s; its trace stays there, and is not uploaded", error->message);
    }
}

bool spool_begin(const Spool *spool, const TraceId *id, GError **error)
{
    g_autofree char *directory = item_path(spool, id, NULL);
    return file_make_directory(directory, error);
}

char *spool_path(const Spool *spool, const TraceId *id, Part part)
{
    return item_path(spool, id, part == PART(RAW) ? "trace" TRACE_SUFFIX : "trace" SUMMARY_SUFFIX);
}

bool spool_save(const Spool *spool, const SpoolEntry *entry, GError **error)
{
    g_autofree char *path = item_path(spool, entry->report->id, ENTRY_FILE);
    return json_save_message(path, entry, JSON_OWN, error);
}

void spool_remove(const Spool *spool, const TraceId *id)
{
    /* The entry goes first, so that a crash leaves none without its files. */
    g_autofree char *entry = item_path(spool, id, ENTRY_FILE);
    g_autofree char *directory = item_path(spool, id, NULL);
    unlink(entry);
    file_remove_tree(directory);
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
    return MIN(disk.f_bavail, INT64_MAX / disk.f_frsize) * disk.f_frsize;
}

bool spool_sync_and_measure(const char *path, FileFacts *facts, GError **error)
{
    return file_commit(path, path, error) && file_facts_measure(path, facts, error);
}
