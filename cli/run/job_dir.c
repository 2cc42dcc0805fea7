#include "cli/run/job_dir.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "proto/beats.h"
#include "proto/json/json.h"

#define LOCK_FILE "locks"
#define JOB_FILE "job.json"

/* Sockets lie below it, and their paths are limited to 107 bytes. */
enum { LONGEST_PATH = 64, NAME_DIGITS = 10, DOOR_TRIES = 500, DOOR_PAUSE_US = 2000 };

/* python/agent, as pairs of a path and a text; cmake/embed_agent.cmake writes it. */
extern const char *const agent_files[];

static char *users_directory(void)
{
    const char *parent = g_getenv("PODPROF_TMPDIR");
    g_autofree char *path =
        g_strdup_printf("%s/podprof-%u", parent && *parent ? parent : "/tmp", geteuid());
    return g_canonicalize_filename(path, NULL);
}

/* The job imports code from it, so nobody else may have made it. */
static bool is_private(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static bool set_lock(const JobDir *dir, int command, short type, JobLock lock)
{
    return fcntl(dir->locks, command,
                 &(struct flock){.l_type = type, .l_start = lock, .l_len = 1}) == 0;
}

bool job_dir_try_lock(const JobDir *dir, JobLock lock)
{
    return set_lock(dir, F_SETLK, F_WRLCK, lock);
}

void job_dir_await(const JobDir *dir, JobLock lock)
{
    set_lock(dir, F_SETLKW, F_WRLCK, lock);
    set_lock(dir, F_SETLK, F_UNLCK, lock);
}

pid_t job_dir_holder(const JobDir *dir, JobLock lock)
{
    struct flock held = {.l_type = F_WRLCK, .l_start = lock, .l_len = 1};
    return fcntl(dir->locks, F_GETLK, &held) == 0 && held.l_type != F_UNLCK ? held.l_pid ?: -1 : 0;
}

static bool is_in_use(const JobDir *dir)
{
    return job_dir_holder(dir, LOCK_RUNNING) || job_dir_holder(dir, LOCK_WORKER) ||
           job_dir_holder(dir, LOCK_COLLECTOR);
}

static bool open_locks(JobDir *dir, int flags)
{
    g_autofree char *path = g_build_filename(dir->path, LOCK_FILE, NULL);
    dir->locks = open(path, O_RDWR | O_CLOEXEC | flags, 0600);
    return dir->locks >= 0;
}

/* False also if the one before has removed the directory. */
static bool pass_door(const JobDir *dir)
{
    struct stat status;
    return job_dir_try_lock(dir, LOCK_DOOR) && fstat(dir->locks, &status) == 0 && status.st_nlink;
}

static void empty(const JobDir *dir)
{
    g_autoptr(GPtrArray) names = file_list(dir->path, LIST_ALL);
    for (size_t i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(dir->path, names->pdata[i], NULL);
        if (!g_str_equal(names->pdata[i], LOCK_FILE) && unlink(path) != 0)
            file_remove_tree(path);
    }
}

static bool furnish(const JobDir *dir, GError **error)
{
    empty(dir);
    for (const char *const *file = agent_files; *file; file += 2) {
        g_autofree char *path = g_build_filename(dir->path, AGENT_FOLDER, file[0], NULL);
        g_autofree char *folder = g_path_get_dirname(path);
        if (!file_make_directory(folder, error) ||
            !g_file_set_contents_full(path, file[1], -1, G_FILE_SET_CONTENTS_NONE, 0600, error))
            return false;
    }
    g_autofree char *beats = g_build_filename(dir->path, BEATS_FOLDER, NULL);
    return file_make_directory(beats, error);
}

static bool enter(JobDir *dir, GError **error)
{
    for (int tries = 0; tries < DOOR_TRIES; tries++) {
        if ((mkdir(dir->path, 0700) != 0 && errno != EEXIST) ||
            (!open_locks(dir, O_CREAT) && errno != ENOENT))
            return fail_errno(error, "cannot write in %s", dir->path);
        if (pass_door(dir)) {
            if (!is_in_use(dir) && !furnish(dir, error))
                return false;
            if (set_lock(dir, F_SETLK, F_RDLCK, LOCK_RUNNING) &&
                set_lock(dir, F_SETLK, F_RDLCK, LOCK_AWAITED))
                return set_lock(dir, F_SETLK, F_UNLCK, LOCK_DOOR);
        }
        close(dir->locks);
        dir->locks = -1;
        g_usleep(DOOR_PAUSE_US);
    }
    return fail(error, "another process keeps %s/" LOCK_FILE " locked", dir->path);
}

bool job_dir_join(JobDir *dir, const char *job, const char *host, GError **error)
{
    /* Containers may share /tmp, and give their jobs equal names. */
    struct stat network = {0}, processes = {0};
    stat("/proc/self/ns/net", &network);
    stat("/proc/self/ns/pid", &processes);
    g_autofree char *parent = users_directory();
    g_autofree char *identity = g_strdup_printf(
        "%s/%s/%ju/%ju", job, host, (uintmax_t)network.st_ino, (uintmax_t)processes.st_ino);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);
    *dir = (JobDir){g_strdup_printf("%s/%.*s", parent, NAME_DIGITS, hash), -1};
    if (strlen(dir->path) > LONGEST_PATH || strchr(parent, ':'))
        return fail(error, "%s is too long a path for sockets, or has a colon", parent);
    if (mkdir(parent, 0700) != 0 && errno != EEXIST)
        return fail_errno(error, "cannot make %s", parent);
    if (!is_private(parent))
        return fail(error, "%s is not a directory of this user's alone", parent);
    return enter(dir, error);
}

void job_dir_leave(const JobDir *dir)
{
    set_lock(dir, F_SETLK, F_UNLCK, LOCK_RUNNING);
    set_lock(dir, F_SETLK, F_UNLCK, LOCK_AWAITED);
}

void job_dir_close(JobDir *dir)
{
    if (dir->locks >= 0 && pass_door(dir) && !is_in_use(dir)) {
        empty(dir);
        g_autofree char *locks = g_build_filename(dir->path, LOCK_FILE, NULL);
        unlink(locks);
        rmdir(dir->path);
    }
    close(dir->locks);
    g_free(dir->path);
}

void job_dir_sweep(const JobDir *dir)
{
    g_autofree char *parent = g_path_get_dirname(dir->path);
    g_autoptr(GPtrArray) names = file_list(parent, LIST_DIRECTORIES);
    for (size_t i = 0; i < names->len; i++) {
        JobDir other = {g_build_filename(parent, names->pdata[i], NULL), -1};
        /* Closing our own file a second time would drop our locks. */
        if (!g_str_equal(other.path, dir->path))
            open_locks(&other, 0);
        job_dir_close(&other);
    }
}

bool job_dir_mark(const JobDir *dir, const char *name)
{
    g_autofree char *path = g_build_filename(dir->path, name, NULL);
    return mkdir(path, 0700) == 0 || (errno != EEXIST && errno != ENOENT);
}

bool job_dir_has_mark(const JobDir *dir, const char *name)
{
    g_autofree char *path = g_build_filename(dir->path, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

bool job_dir_publish(const JobDir *dir, const Podprof__RunningJob *job, GError **error)
{
    g_autofree char *path = g_build_filename(dir->path, JOB_FILE, NULL);
    return json_save_message(path, job, JSON_OWN, error);
}

GPtrArray *job_dir_list_running(Arena *arena)
{
    GPtrArray *jobs = g_ptr_array_new();
    g_autofree char *parent = users_directory();
    g_autoptr(GPtrArray) names = file_list(parent, LIST_DIRECTORIES);
    for (size_t i = 0; is_private(parent) && i < names->len; i++) {
        JobDir dir = {arena_join(arena, parent, "/", names->pdata[i])};
        if (!open_locks(&dir, 0))
            continue;
        Podprof__RunningJob *job =
            job_dir_holder(&dir, LOCK_RUNNING)
                ? json_load_message(arena, &podprof__running_job__descriptor,
                                    arena_join(arena, dir.path, "/", JOB_FILE), NULL)
                : NULL;
        close(dir.locks);
        if (job && job->format == WATCH_FORMAT)
            g_ptr_array_add(jobs, job);
    }
    return jobs;
}
