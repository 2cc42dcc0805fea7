#include "worker/daemon/old_spools.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/vec.h"
#include "worker/daemon/spool_files.h"

/* How long a spool's worker is given to come back. */
enum { RETURN_TIME_S = 24 * 3600 };

typedef struct {
    const char *spool, *directory, *run;
    int64_t bytes, origin_ns;
    bool wanted;
} OldTrace;

typedef struct {
    Arena *arena;
    VEC(OldTrace) discardable;
    int64_t bytes; /* of all traces */
} Inventory;

/* A descriptor that keeps workers out until it is closed, or -1 if that cannot be had. */
static int lock_if_unused(const char *spool)
{
    g_autofree char *path = g_build_filename(spool, SPOOL_IDENTITY_FILE, NULL);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

static bool is_stale(const char *directory, const char *file)
{
    g_autofree char *path = g_build_filename(directory, file, NULL);
    struct stat status;
    return stat(path, &status) == 0 && time(NULL) - status.st_mtime > RETURN_TIME_S;
}

/* Otherwise a host that runs many jobs would keep an empty directory for each. */
static void remove_empty(const char *spool)
{
    g_autofree char *identity = g_build_filename(spool, SPOOL_IDENTITY_FILE, NULL);
    g_autofree char *job = g_path_get_dirname(spool);
    unlink(identity);
    rmdir(spool);
    rmdir(job);
}

static int64_t spool_bytes(const char *spool)
{
    int64_t bytes = 0;
    g_autoptr(GDir) listing = g_dir_open(spool, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *trace = g_build_filename(spool, name, NULL);
        bytes += spool_files_bytes(trace);
    }
    return bytes;
}

static void add_spool(Inventory *inventory, const char *spool)
{
    int lock = lock_if_unused(spool);
    if (lock < 0) {
        inventory->bytes += spool_bytes(spool);
        return;
    }
    g_auto(GStrv) traces = spool_files_list(spool);
    if (!*traces && is_stale(spool, SPOOL_IDENTITY_FILE))
        remove_empty(spool);
    for (char **trace = traces; *trace; trace++) {
        int64_t bytes = spool_files_bytes(*trace);
        const SpoolEntry *entry = spool_files_load_entry(inventory->arena, *trace, NULL);
        inventory->bytes += bytes;
        if (entry && (!entry->wanted || is_stale(*trace, SPOOL_ENTRY_FILE)))
            VEC_PUSH(&inventory->discardable,
                     (OldTrace){spool, arena_strdup(inventory->arena, *trace),
                                entry->report->id->run, bytes, entry->report->origin_ns,
                                entry->wanted});
    }
    close(lock);
}

static int compare_worth(const void *first, const void *second)
{
    const OldTrace *a = first, *b = second;
    if (a->wanted != b->wanted)
        return a->wanted - b->wanted;
    return (a->origin_ns > b->origin_ns) - (a->origin_ns < b->origin_ns);
}

static bool discard(const OldTrace *trace)
{
    int lock = lock_if_unused(trace->spool);
    if (lock < 0)
        return false;
    if (trace->wanted)
        log_warning("discarding a trace of run %s from %s to keep to --spool-limit; it was never "
                    "uploaded, and that job's worker has not come back",
                    trace->run, trace->spool);
    else
        log_info("discarding a trace of run %s from %s, which nobody asked for, to make room",
                 trace->run, trace->spool);
    spool_files_remove(trace->directory);
    close(lock);
    return true;
}

bool old_spools_trim(const char *own, int64_t limit_bytes)
{
    g_autofree char *name = g_path_get_basename(own), *job = g_path_get_dirname(own);
    g_autofree char *root = g_path_get_dirname(job);
    g_autoptr(Arena) arena = arena_new();
    Inventory inventory = {arena};
    g_autoptr(GDir) jobs = g_dir_open(root, 0, NULL);
    for (const char *other; jobs && (other = g_dir_read_name(jobs));) {
        g_autofree char *spool = g_build_filename(root, other, name, NULL);
        if (!g_str_equal(spool, own))
            add_spool(&inventory, arena_strdup(arena, spool));
    }
    int64_t room = MAX(limit_bytes - spool_bytes(own), 0);
    if (inventory.discardable.count)
        qsort(inventory.discardable.at, inventory.discardable.count, sizeof(OldTrace),
              compare_worth);
    VEC_EACH(trace, &inventory.discardable) {
        if (inventory.bytes > room && discard(trace))
            inventory.bytes -= trace->bytes;
    }
    VEC_FREE(&inventory.discardable);
    return inventory.bytes <= room;
}
