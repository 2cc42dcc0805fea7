/* Many hosts of one made-up job in one process: each is a real Worker and Watcher on a connection
 * of its own. Or, with --group, prints the seconds that grouping so many ranks' stacks takes. */
#include <sys/resource.h>

#include "collector/services/watch/groups.h"
#include "common/log.h"
#include "net/zmq/link.h"
#include "tests/support/made_up_job.h"

enum { RANKS_PER_HOST = 8 };

typedef struct {
    MadeUpHost part;
    Worker *worker;
    CollectorLink *link;
    LoopEvent *wake;
} BenchHost;

static Instant io_now(G_GNUC_UNUSED void *io)
{
    return clock_now();
}

static void io_log(G_GNUC_UNUSED void *io, G_GNUC_UNUSED const char *line)
{
}

static void io_send(void *io, const Envelope *envelope)
{
    g_autoptr(GBytes) message = envelope_pack(envelope);
    link_send(((BenchHost *)io)->link, message);
}

static void io_reconnect(void *io)
{
    link_reset(((BenchHost *)io)->link);
}

static void io_probe(G_GNUC_UNUSED void *io, G_GNUC_UNUSED size_t target)
{
}

static int64_t io_free_bytes(G_GNUC_UNUSED void *io)
{
    return MAX_TRACE_BYTES;
}

static void on_wake(EVENT_ARGUMENTS, void *context)
{
    BenchHost *host = context;
    made_up_host_advance(&host->part, clock_now().steady);
    loop_set_timer(host->wake, worker_advance(host->worker) - clock_now().steady);
}

static void on_received(const void *data, size_t size, void *context)
{
    BenchHost *host = context;
    g_autoptr(Arena) arena = arena_new();
    const Envelope *in = envelope_unpack(arena, data, size, NULL);
    if (in && in->body_case != BODY(REFUSAL))
        worker_receive(host->worker, in);
    loop_set_timer(host->wake, 0);
}

static void on_connected(void *context)
{
    BenchHost *host = context;
    worker_connected(host->worker);
    loop_set_timer(host->wake, 0);
}

static void on_rejected(const char *why, G_GNUC_UNUSED bool certain, G_GNUC_UNUSED void *context)
{
    log_error("%s", why);
}

static bool add_host(Loop *loop, MadeUpJob *job, unsigned index, const char *endpoint,
                     const Keys *keys, Arena *arena, GError **error)
{
    static const WorkerIo io = {io_now,       io_log,   io_send,
                                io_reconnect, io_probe, .free_bytes = io_free_bytes};
    static const LinkEvents events = {on_received, on_connected, on_rejected};
    static const TargetSpec target = {"ranks", "ranks:/nowhere"};
    BenchHost *host = arena_array(arena, BenchHost, 1);
    WorkerConfig *config = arena_array(arena, WorkerConfig, 1);
    *config = (WorkerConfig){arena_printf(arena, "node%u", index),
                             "bench",
                             "",
                             "",
                             &target,
                             1,
                             index + 1,
                             1,
                             MAX_TRACE_BYTES};
    *host = (BenchHost){{job, index * RANKS_PER_HOST, RANKS_PER_HOST},
                        worker_new(config, &io, host),
                        link_open(loop, endpoint, keys, MAX_MESSAGE_BYTES, &events, host, error),
                        evtimer_new(loop, on_wake, host)};
    made_up_host_attach(&host->part, host->worker, clock_now().steady);
    return host->link;
}

static int time_grouping(MadeUpJob *job, Arena *arena)
{
    PodSamples samples = {arena_array(arena, RankSample, job->world_size), job->world_size};
    for (unsigned rank = 0; rank < job->world_size; rank++) {
        RankStacks *stacks = made_up_stacks(job, rank, true, arena);
        samples.at[rank] = (RankSample){stacks->name, RANK_SAMPLED, stacks,
                                        MESSAGE_NEW(arena, podprof__rank_state)};
    }
    int64_t began = clock_now().steady;
    StackGroups groups = groups_make(&samples, arena);
    bool is_right =
        groups_find_culprits(&samples, &groups, arena)[job->culprit] && groups.count == 2;
    printf("%f\n", (double)(clock_now().steady - began) / SECOND);
    return !is_right;
}

int main(int argc, char **argv)
{
    int hosts = 1, group = 0, hang_step = 0;
    const char *endpoint = NULL, *key = NULL;
    const GOptionEntry options[] = {
        {"hosts", 0, 0, G_OPTION_ARG_INT, &hosts, "Of eight ranks each", "N"},
        {"collector", 0, 0, G_OPTION_ARG_FILENAME, &endpoint, "Where it listens", "ENDPOINT"},
        {"key", 0, 0, G_OPTION_ARG_FILENAME, &key, "The workers' key", "FILE"},
        {"hang-step", 0, 0, G_OPTION_ARG_INT, &hang_step, "At which the last rank hangs", "N"},
        {"group", 0, 0, G_OPTION_ARG_INT, &group, "Only time the grouping of N ranks", "N"},
        {NULL},
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, options, NULL);
    bool is_good = g_option_context_parse(context, &argc, &argv, &error);
    g_autoptr(Arena) arena = arena_new();
    MadeUpJob job;
    made_up_job_init(&job, group ?: hosts * RANKS_PER_HOST, 1, clock_now());
    job.fault = group || hang_step ? FAULT_HANG : FAULT_NONE;
    job.fault_step = hang_step;
    job.culprit = job.world_size - 1;
    job.settings.hang_after_ms = 10000;
    if (group)
        return time_grouping(&job, arena);
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    g_autoptr(Loop) loop = loop_new();
    g_autofree Keys *keys = is_good ? keys_load(key, KEY_ROLE_WORKER, &error) : NULL;
    for (int i = 0; keys && i < hosts && add_host(loop, &job, i, endpoint, keys, arena, &error);)
        i++;
    if (error)
        log_error("%s", error->message);
    return error || event_base_dispatch(loop);
}
