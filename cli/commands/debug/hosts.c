/* `debug watch` and `debug wait`, which deal with the workers. */
#include "cli/commands/debug/debug.h"
#include "common/log.h"
#include "common/text.h"
#include "proto/json/json.h"

/* A refusal comes at once, and giving up on a silent collector takes longer than this. */
#define REFUSAL_TIME (5 * SECOND)

static bool is_listening(const DebugHost *host)
{
    return host->state == DEBUG_HOST(READY) || host->state == DEBUG_HOST(BEHIND);
}

/* A worker that was shut down is no longer part of the job, unless it is asked for by name. */
static bool is_missed(const DebugClient *client, const DebugHost *host)
{
    return !is_listening(host) && (client->hosts || host->state != DEBUG_HOST(LEFT));
}

typedef struct {
    size_t listening, missed;
} Tally;

static Tally tally(const DebugClient *client, const DebugAnswer *roll)
{
    Tally sum = {0};
    for (size_t i = 0; i < roll->n_hosts; i++) {
        sum.listening += is_listening(roll->hosts[i]);
        sum.missed += is_missed(client, roll->hosts[i]);
    }
    return sum;
}

static void report_hosts(const DebugClient *client, const DebugAnswer *roll)
{
    for (size_t i = 0; i < roll->n_hosts; i++) {
        if (is_missed(client, roll->hosts[i]))
            log_warning("%s: %s", roll->hosts[i]->host, debug_host_problem(roll->hosts[i]));
    }
    Podprof__DebugHostList list = PODPROF__DEBUG_HOST_LIST__INIT;
    list.format = DEBUG_FORMAT;
    list.n_hosts = roll->n_hosts;
    list.hosts = roll->hosts;
    if (client->json)
        json_write_message(stdout, &list, JSON_OWN);
}

static bool parse_deadline(const char *timeout, int64_t *deadline, GError **error)
{
    if (!option_parse_time("--timeout", timeout, 0, MAX_WAIT_MS, deadline, error))
        return false;
    *deadline += clock_now().steady;
    return true;
}

static bool parse_watch(Arena *arena, const char *key, const char *state, DebugWatch *watch,
                        GError **error)
{
    static const char *const states[] = {
        [DEBUG_WATCH(DISABLED)] = "disabled",
        [DEBUG_WATCH(READ_ONLY)] = "read-only",
        [DEBUG_WATCH(READ_WRITE)] = "read-write",
    };
    if (!debug_watch_parse(arena, key, watch) || !*watch->node || watch->output_slot < 0 ||
        strchr(watch->debug_op, '('))
        return fail_usage(error, "'%s' is not NODE:SLOT:OP, such as loss:0:DebugNanCount", key);
    for (size_t i = DEBUG_WATCH(DISABLED); i < G_N_ELEMENTS(states); i++) {
        if (g_strcmp0(state, states[i]) == 0)
            watch->state = i;
    }
    return watch->state || fail_usage(error, "give --state disabled, read-only or read-write");
}

static ExitCode run_watch(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(DebugClient) client = {0};
    g_autofree char *state = NULL;
    g_autofree char *timeout = NULL;
    const GOptionEntry options[] = {
        TEXT_OPTION("state", &state, "STATE", "disabled, read-only or read-write"),
        HOSTS_OPTION(client),
        TEXT_OPTION("timeout", &timeout, "TIME", "How long a worker may take to confirm (5s)"),
        DEBUG_OPTIONS(client),
        {NULL},
    };
    if (!command_parse(self, options, &argc, &argv, error) || !debug_client_settle(&client, error))
        return EXIT_FAILED;
    if (argc != 2)
        return command_misused(error, "name one watch, as NODE:SLOT:OP");
    DebugWatch watch = PODPROF__DEBUG_WATCH__INIT;
    int64_t deadline;
    if (!parse_watch(client.arena, argv[1], state, &watch, error) ||
        !parse_deadline(timeout ?: "5s", &deadline, error))
        return EXIT_FAILED;
    const DebugAnswer *roll =
        debug_call_roll(&client, &watch, deadline, debug_all_have_answered, NULL, error);
    if (!roll)
        return EXIT_FAILED;
    report_hosts(&client, roll);
    Tally hosts = tally(&client, roll);
    if (!hosts.listening) {
        fail(error, "no worker took the change; `podprof debug wait` waits for their listeners");
        return EXIT_FAILED;
    }
    g_autofree char *key = text_printable(argv[1]);
    if (!client.json)
        printf("%s is %s on %zu host%s, from the next run\n", key, state, hosts.listening,
               plural(hosts.listening));
    return hosts.missed ? EXIT_PARTIAL : EXIT_COMPLETE;
}

const Command debug_watch_command = {
    .name = "debug watch",
    .arguments = "NODE:SLOT:OP --state STATE",
    .summary = "Switch a gated watch on every host, from the job's next run",
    .details = "The job must have set the watch with gated_grpc=true. A read-write watch gets its\n"
               "reply at once, so it is no breakpoint.",
    .example = "podprof debug watch loss:0:DebugNumericSummary --state read-only",
    .run = run_watch,
};

typedef struct {
    const DebugClient *client;
    int expected; /* 0 for all that are known */
} Quorum;

static bool has_quorum(const DebugAnswer *roll, const void *context)
{
    const Quorum *quorum = context;
    Tally hosts = tally(quorum->client, roll);
    if (quorum->expected)
        return hosts.listening >= (size_t)quorum->expected;
    return hosts.listening && !hosts.missed;
}

/* A job script may get here before the collector has started. */
static const DebugAnswer *await_quorum(const Quorum *quorum, int64_t deadline, GError **error)
{
    for (;;) {
        int64_t began = clock_now().steady;
        const DebugAnswer *roll =
            debug_call_roll(quorum->client, NULL, deadline, has_quorum, quorum, error);
        int64_t now = clock_now().steady;
        if (roll || now >= deadline || now - began < REFUSAL_TIME)
            return roll;
        g_clear_error(error);
    }
}

static ExitCode run_wait(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(DebugClient) client = {0};
    g_autofree char *timeout = NULL;
    Quorum quorum = {&client};
    const GOptionEntry options[] = {
        HOSTS_OPTION(client),
        {"expect", 0, 0, G_OPTION_ARG_INT, &quorum.expected, "Wait for this many hosts", "N"},
        TEXT_OPTION("timeout", &timeout, "TIME", "When to give up (1m)"),
        DEBUG_OPTIONS(client),
        {NULL},
    };
    int64_t deadline;
    if (!command_parse(self, options, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error) || !debug_client_settle(&client, error) ||
        !parse_deadline(timeout ?: "1m", &deadline, error))
        return EXIT_FAILED;
    if (quorum.expected < 0 || quorum.expected > MAX_HOSTS)
        return command_misused(error, "--expect must be from 1 to %d", MAX_HOSTS);
    const DebugAnswer *roll = await_quorum(&quorum, deadline, error);
    if (!roll)
        return EXIT_FAILED;
    report_hosts(&client, roll);
    size_t count = tally(&client, roll).listening;
    if (!has_quorum(roll, &quorum)) {
        fail(error, "only %zu host%s answered in time; start each worker with --debug-listen",
             count, plural(count));
        return EXIT_FAILED;
    }
    if (!client.json)
        printf("%zu host%s listening\n", count, count == 1 ? " is" : "s are");
    return EXIT_COMPLETE;
}

const Command debug_wait_command = {
    .name = "debug wait",
    .arguments = "",
    .summary = "Return when the workers' listeners answer",
    .details = "Without --hosts or --expect it waits for the hosts that the collector knows, and\n"
               "for at least one.",
    .example = "podprof debug wait --hosts \"$SLURM_JOB_NODELIST\" && srun python train.py",
    .run = run_wait,
};
