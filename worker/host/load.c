#include "worker/host/load.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/vec.h"
#include "worker/host/process.h"

#define UNKNOWN (-1.0)

/* Counters since boot, or UNKNOWN. Times are in microseconds unless their name says otherwise. */
typedef struct {
    double time;
    double busy_ticks, all_ticks;
    double cpu_stall, memory_stall, io_stall;
    double received_bytes, sent_bytes;
    double infiniband_errors;
} HostCounters;

typedef struct {
    double running, waiting;
} ThreadTimes;

typedef struct {
    double throttled;
    GHashTable *threads; /* id as text to ThreadTimes */
} ProcessCounters;

enum { START, STOP, ENDS };

typedef struct {
    pid_t pid; /* 0 if not found */
    ProcessCounters at[ENDS];
} Process;

struct HostSampler {
    VEC(Process) processes;
    HostCounters at[ENDS];
    size_t ends_taken;
};

/* The number after the first `key` in a file. */
static double read_after(const char *path, const char *key)
{
    g_autofree char *text = proc_read("%s", path);
    const char *found = strstr(text, key);
    return found ? g_ascii_strtod(found + strlen(key), NULL) : UNKNOWN;
}

static void read_cpu(HostCounters *host)
{
    enum { IDLE = 3, IO_WAIT = 4, COLUMNS = 8 }; /* later columns repeat time spent in guests */
    g_autofree char *text = proc_read("/proc/stat");
    if (!g_str_has_prefix(text, "cpu ")) {
        host->busy_ticks = host->all_ticks = UNKNOWN;
        return;
    }
    char *at = text + strlen("cpu ");
    for (int column = 0; column < COLUMNS; column++) {
        double ticks = g_ascii_strtod(at, &at);
        host->all_ticks += ticks;
        host->busy_ticks += column == IDLE || column == IO_WAIT ? 0 : ticks;
    }
}

/* Loopback is left out, and so are bond members and bridge ports, whose master counts them. */
static void read_network(HostCounters *host)
{
    enum { SENT_COLUMN = 8 };
    g_autofree char *text = proc_read("/proc/net/dev");
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    host->received_bytes = host->sent_bytes = *text ? 0 : UNKNOWN;
    for (char **line = lines; *line; line++) {
        char *at = strchr(*line, ':');
        if (!at)
            continue;
        *at++ = '\0';
        g_autofree char *master = g_strdup_printf("/sys/class/net/%s/master", g_strchug(*line));
        if (g_str_equal(*line, "lo") || g_file_test(master, G_FILE_TEST_EXISTS))
            continue;
        host->received_bytes += g_ascii_strtod(at, &at);
        for (int column = 1; column < SENT_COLUMN; column++)
            g_ascii_strtod(at, &at);
        host->sent_bytes += g_ascii_strtod(at, NULL);
    }
}

double host_infiniband_errors(const char *class_directory)
{
    g_autofree char *pattern = g_strconcat(class_directory,
                                           "/*/ports/*/counters/{symbol_error,"
                                           "link_downed,link_error_recovery,port_rcv_errors}",
                                           NULL);
    glob_t files = {0};
    glob(pattern, GLOB_BRACE, NULL, &files);
    double errors = 0;
    for (size_t i = 0; i < files.gl_pathc; i++)
        errors += read_after(files.gl_pathv[i], "");
    globfree(&files);
    return errors;
}

static HostCounters read_host(void)
{
    HostCounters host = {
        .time = g_get_monotonic_time(),
        .cpu_stall = read_after("/proc/pressure/cpu", "total="),
        .memory_stall = read_after("/proc/pressure/memory", "total="),
        .io_stall = read_after("/proc/pressure/io", "total="),
        .infiniband_errors = host_infiniband_errors("/sys/class/infiniband"),
    };
    read_cpu(&host);
    read_network(&host);
    return host;
}

static GHashTable *read_threads(pid_t pid)
{
    GHashTable *threads = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) dir = g_dir_open(tasks, 0, NULL);
    for (const char *id; dir && (id = g_dir_read_name(dir));) {
        g_autofree char *text = proc_read("%s/%s/schedstat", tasks, id);
        if (!*text)
            continue;
        char *at = text;
        ThreadTimes *times = g_new(ThreadTimes, 1);
        times->running = g_ascii_strtod(at, &at) / 1e3;
        times->waiting = g_ascii_strtod(at, &at) / 1e3;
        g_hash_table_insert(threads, g_strdup(id), times);
    }
    return threads;
}

/* A quota may be set on any ancestor, as Slurm and Kubernetes do, so their times are added. */
static double read_throttled(pid_t pid)
{
    g_auto(GStrv) groups = process_cpu_groups(pid);
    double total = UNKNOWN;
    for (char **group = groups; *group; group++) {
        g_autofree char *path = g_build_filename(*group, "cpu.stat", NULL);
        double version_2 = read_after(path, "throttled_usec");
        double throttled = version_2 >= 0 ? version_2 : read_after(path, "throttled_time") / 1e3;
        if (throttled >= 0)
            total = MAX(total, 0) + throttled;
    }
    return total;
}

HostSampler *host_sampler_new(const pid_t *pids, size_t count)
{
    HostSampler *sampler = g_new0(HostSampler, 1);
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&sampler->processes, (Process){pids[i]});
    return sampler;
}

void host_sampler_free(HostSampler *sampler)
{
    if (!sampler)
        return;
    VEC_EACH(process, &sampler->processes)
        for (int end = START; end < ENDS; end++)
            g_clear_pointer(&process->at[end].threads, g_hash_table_destroy);
    VEC_FREE(&sampler->processes);
    g_free(sampler);
}

static void take(HostSampler *sampler, size_t end)
{
    if (sampler->ends_taken != end)
        return;
    sampler->ends_taken++;
    sampler->at[end] = read_host();
    VEC_EACH(process, &sampler->processes)
        if (process->pid)
            process->at[end] =
                (ProcessCounters){read_throttled(process->pid), read_threads(process->pid)};
}

void host_sampler_start(HostSampler *sampler)
{
    take(sampler, START);
}

void host_sampler_stop(HostSampler *sampler)
{
    take(sampler, STOP);
}

static double rate(double before, double after, double per)
{
    return before < 0 || after < before || per <= 0 ? UNKNOWN : (after - before) / per;
}

static double share(double before, double after, double whole)
{
    return MIN(rate(before, after, whole), 1);
}

static void add_process(Podprof__HostLoad *load, const Process *process, double window)
{
    const ProcessCounters *start = &process->at[START], *stop = &process->at[STOP];
    load->cpu_throttled = share(start->throttled, stop->throttled, window);
    double running = 0, waiting = 0, longest = 0;
    GHashTableIter threads;
    void *id, *times;
    g_hash_table_iter_init(&threads, stop->threads);
    while (g_hash_table_iter_next(&threads, &id, &times)) {
        const ThreadTimes *after = times, *before = g_hash_table_lookup(start->threads, id);
        double waited = after->waiting - (before ? before->waiting : 0);
        running += after->running - (before ? before->running : 0);
        waiting += waited;
        longest = MAX(longest, waited);
    }
    if (g_hash_table_size(stop->threads)) {
        load->run_queue_wait = waiting > 0 ? share(0, waiting, running + waiting) : 0;
        load->longest_thread_wait = share(0, longest, window);
    }
}

void host_sampler_load(const HostSampler *sampler, size_t target, Podprof__HostLoad *load)
{
    const HostCounters *start = &sampler->at[START], *stop = &sampler->at[STOP];
    double window = sampler->ends_taken == ENDS ? stop->time - start->time : 0;
    double seconds = window / G_USEC_PER_SEC;
    podprof__host_load__init(load);
    load->cpu_busy = share(start->busy_ticks, stop->busy_ticks, stop->all_ticks - start->all_ticks);
    load->cpu_pressure = share(start->cpu_stall, stop->cpu_stall, window);
    load->memory_pressure = share(start->memory_stall, stop->memory_stall, window);
    load->io_pressure = share(start->io_stall, stop->io_stall, window);
    load->network_received_bytes_per_s = rate(start->received_bytes, stop->received_bytes, seconds);
    load->network_sent_bytes_per_s = rate(start->sent_bytes, stop->sent_bytes, seconds);
    load->infiniband_errors = MAX(stop->infiniband_errors - start->infiniband_errors, 0);
    load->run_queue_wait = load->longest_thread_wait = load->cpu_throttled = UNKNOWN;
    if (window > 0 && sampler->processes.at[target].pid)
        add_process(load, &sampler->processes.at[target], window);
}
