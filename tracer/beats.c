#include "tracer/beats.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "net/clock.h"
#include "proto/beats.h"

struct BeatWriter {
    int file;
    Beats *beats;
    char *link;
};

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

/* The nearest launcher comes first. */
static int64_t launchers_rank(void)
{
    static const char *const names[] = {"RANK",         "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                        "SLURM_PROCID", "JOB_COMPLETION_INDEX", "TPU_WORKER_ID"};
    guint64 rank = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (g_ascii_string_to_unsigned(g_getenv(names[i]) ?: "", 10, 0, G_MAXINT, &rank, NULL))
            break;
    }
    return (int64_t)rank;
}

static void list_ancestors(BeatsHeader *header)
{
    int64_t pid = getppid();
    for (size_t i = 0; i < BEATS_MAX_ANCESTORS && pid > 0; i++) {
        header->ancestors[i] = pid;
        g_autofree char *path = g_strdup_printf("/proc/%d/status", (int)pid), *status = NULL;
        const char *line =
            g_file_get_contents(path, &status, NULL, NULL) ? strstr(status, "\nPPid:") : NULL;
        pid = line ? g_ascii_strtoll(line + strlen("\nPPid:"), NULL, 10) : 0;
    }
}

/* The pages are taken now, since a failure to get one later would be a SIGBUS. */
static Beats *map_locked(int file)
{
    bool is_ready = posix_fallocate(file, 0, sizeof(Beats)) == 0 &&
                    fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0 && lockf(file, F_TLOCK, 0) == 0;
    void *memory = is_ready ? mmap(NULL, sizeof(Beats), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                            : MAP_FAILED;
    return memory == MAP_FAILED ? NULL : memory;
}

static void writer_free(BeatWriter *writer)
{
    if (writer->beats)
        munmap(writer->beats, sizeof(Beats));
    close(writer->file);
    g_free(writer->link);
    g_free(writer);
}

BeatWriter *beats_open(int port)
{
    const char *job_dir = g_getenv(JOB_DIR_VARIABLE);
    if (!job_dir)
        return NULL;
    BeatWriter *writer = g_new(BeatWriter, 1);
    writer->file = memfd_create("podprof-beats", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    writer->beats = map_locked(writer->file);
    writer->link = g_strdup_printf("%s/" BEATS_FOLDER "/%d", job_dir, getpid());
    g_autofree char *target = g_strdup_printf("/proc/%d/fd/%d", getpid(), writer->file);
    int64_t now = read_clock(CLOCK_MONOTONIC);
    BeatsHeader header = {BEATS_MAGIC,      getpid(),     ROLE_IMPORTED,     FRAMEWORK_NATIVE,
                          launchers_rank(), .port = port, .started_at = now, .active_at = now};
    list_ancestors(&header);
    if (writer->beats)
        writer->beats->header = header;
    if (writer->beats && symlink(target, writer->link) == 0)
        return writer;
    writer_free(writer);
    return NULL;
}

void beats_step(BeatWriter *writer)
{
    /* A forked child shares the memory. */
    if (!writer || writer->beats->header.pid != getpid())
        return;
    BeatsHeader *header = &writer->beats->header;
    int64_t now = read_clock(CLOCK_MONOTONIC),
            step = __atomic_load_n(&header->steps, __ATOMIC_RELAXED);
    writer->beats->beats[step % BEAT_COUNT] = (Beat){now, read_clock(CLOCK_THREAD_CPUTIME_ID)};
    header->role = ROLE_STEPPING;
    header->active_at = now;
    __atomic_store_n(&header->steps, step + 1, __ATOMIC_RELEASE);
}

void beats_close(BeatWriter *writer)
{
    if (!writer)
        return;
    writer->beats->header.ended_at = read_clock(CLOCK_MONOTONIC);
    writer->beats->header.ending = ENDING_EXITING;
    unlink(writer->link);
    writer_free(writer);
}
