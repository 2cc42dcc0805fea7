#include "worker/targets/kineto/server.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "net/detached.h"
#include "worker/targets/kineto/census.h"
#include "worker/targets/kineto/order.h"

/* Ranks that found no daemon come back within this time. */
#define GATHERING_TIME (2500 * MILLISECOND)

#define VARIABLES "KINETO_USE_DAEMON=1 and KINETO_CONFIG"

typedef struct {
    TargetCall call;
    LoopEvent *begin, *deadline;
    Detached *counting;
    TargetDone *done;
    void *context;
} Probe;

struct KinetoServer {
    Loop *loop;
    const char *directory;
    char *trace_directory;
    int64_t slurm_job, opened_at;
    DaemonSocket *socket;
    GHashTable *clients, *orders; /* by sender */
    GHashTable *senders;          /* by label, from the last census */
    Probe probe;
};

static const char *on_poll(const Poll *poll, void *context)
{
    KinetoServer *server = context;
    bool is_ours = !server->slurm_job || !poll->slurm_job || server->slurm_job == poll->slurm_job;
    Client *client = is_ours ? clients_hear(server->clients, poll) : NULL;
    if (!client)
        return "";
    if (client->polls_to_skip) {
        client->polls_to_skip--;
        return NULL;
    }
    Order *order = g_hash_table_lookup(server->orders, poll->sender);
    return order ? order_hear(order, client) : "";
}

static void on_late_reply(const char *sender, void *context)
{
    Client *client = g_hash_table_lookup(((KinetoServer *)context)->clients, sender);
    if (client)
        client->polls_to_skip++;
}

static void cancel_probe(TargetCall *call)
{
    Probe *probe = (Probe *)call;
    evtimer_del(probe->begin);
    evtimer_del(probe->deadline);
    detached_abandon(g_steal_pointer(&probe->counting));
}

static void end_probe(KinetoServer *server, const TargetResult *result)
{
    cancel_probe(&server->probe.call);
    server->probe.done(result, server->probe.context);
}

/* `client` is NULL for a rank that does not poll. */
static TargetMember describe_rank(const KinetoServer *server, const char *label,
                                  const Client *client, Arena *arena)
{
    TargetMember member = {label, TARGET_OK, "", .format = TRACE_FORMAT(KINETO)};
    if (!client) {
        member.outcome = TARGET_DOWN;
        member.message =
            arena_printf(arena,
                         "PyTorch's %s does not poll; it is still starting, is stopped, has ended, "
                         "or was given other KINETO_ variables",
                         label);
    } else if (client->last.has_other_path) {
        g_autofree char *theirs = g_path_get_dirname(client->last.sender);
        member.outcome = TARGET_FAILED;
        member.message =
            arena_printf(arena,
                         "PyTorch's %s knows the socket's directory as %s, and a reply "
                         "would abort it; give it exactly KINETO_IPC_SOCKET_DIR=%s",
                         label, theirs, server->directory ?: "");
    } else {
        member.lead_ms = (client_interval_ns(client) + ORDER_NOTICE) / MILLISECOND;
    }
    return member;
}

static void on_counted(void *job, void *context)
{
    KinetoServer *server = context;
    const Census *census = job;
    g_autoptr(Arena) arena = arena_new();
    TargetMember *members = arena_array(arena, TargetMember, census->ranks.count);
    TargetResult result = {TARGET_OK, "", .members = members, .format = TRACE_FORMAT(KINETO)};
    server->probe.counting = NULL;
    g_hash_table_remove_all(server->senders);
    VEC_EACH(rank, &census->ranks) {
        const Client *client =
            rank->poll ? g_hash_table_lookup(server->clients, rank->poll->sender) : NULL;
        members[result.member_count++] = describe_rank(server, rank->label, client, arena);
        if (rank->poll)
            g_hash_table_insert(server->senders, g_strdup(rank->label),
                                g_strdup(rank->poll->sender));
    }
    if (!result.member_count) {
        result.outcome = TARGET_DOWN;
        result.message =
            census->polls.count
                ? "only a launcher or its helpers poll, and no PyTorch rank; they may be starting"
            : server->directory
                ? arena_printf(arena,
                               "no PyTorch process polls; start the job with " VARIABLES
                               ", and KINETO_IPC_SOCKET_DIR=%s",
                               server->directory)
                : "no PyTorch process polls; start the job with " VARIABLES
                  ", in the worker's network namespace";
    }
    end_probe(server, &result);
}

static void count_ranks(void *census)
{
    census_take(census);
}

static void free_census(void *census)
{
    census_free(census);
}

static void on_probe_begins(EVENT_ARGUMENTS, void *context)
{
    static const DetachedSteps steps = {count_ranks, on_counted, free_census};
    KinetoServer *server = context;
    Census *census = census_new();
    clients_forget_silent(server->clients);
    GHashTableIter clients;
    const Client *client;
    g_hash_table_iter_init(&clients, server->clients);
    while (g_hash_table_iter_next(&clients, NULL, (void **)&client)) {
        VEC_PUSH(&census->polls, client->last);
        VEC_LAST(&census->polls).sender = arena_strdup(census->arena, client->last.sender);
    }
    server->probe.counting = detached_start(server->loop, &steps, census, server);
}

static void on_probe_overdue(EVENT_ARGUMENTS, void *server)
{
    end_probe(server, &(TargetResult){TARGET_HUNG, "a PyTorch process's entries in /proc cannot be "
                                                   "read in time; look for one in state D"});
}

int64_t kineto_server_gathering_ns(const KinetoServer *server)
{
    return MAX(server->opened_at + GATHERING_TIME - clock_now().steady, 0);
}

TargetCall *kineto_server_probe(KinetoServer *server, int64_t timeout_ms, TargetDone *done,
                                void *context)
{
    Probe *probe = &server->probe;
    int64_t wait_ns = kineto_server_gathering_ns(server);
    probe->done = done;
    probe->context = context;
    loop_set_timer(probe->begin, wait_ns);
    loop_set_timer(probe->deadline, wait_ns + timeout_ms * MILLISECOND);
    return &probe->call;
}

static const Client *client_of(const KinetoServer *server, const char *member)
{
    const char *sender = g_hash_table_lookup(server->senders, member);
    return sender ? g_hash_table_lookup(server->clients, sender) : NULL;
}

pid_t kineto_server_process_id(const KinetoServer *server, const char *member)
{
    const Client *client = client_of(server, member);
    return client ? client->last.pid : 0;
}

TargetCall *kineto_server_start(KinetoServer *server, const TargetRequest *request,
                                TargetDone *done, void *context)
{
    return order_start(server->loop, server->orders, client_of(server, request->member),
                       server->trace_directory, request, done, context);
}

static gboolean is_process(G_GNUC_UNUSED void *sender, void *client, void *pid)
{
    return ((const Client *)client)->last.pid == GPOINTER_TO_INT(pid);
}

TargetMember kineto_server_describe_process(KinetoServer *server, pid_t pid, const char *label,
                                            Arena *arena)
{
    clients_forget_silent(server->clients);
    const Client *client = g_hash_table_find(server->clients, is_process, GINT_TO_POINTER(pid));
    return describe_rank(server, label, client, arena);
}

TargetCall *kineto_server_start_process(KinetoServer *server, pid_t pid,
                                        const TargetRequest *request, TargetDone *done,
                                        void *context)
{
    const Client *client = g_hash_table_find(server->clients, is_process, GINT_TO_POINTER(pid));
    return order_start(server->loop, server->orders, client, server->trace_directory, request, done,
                       context);
}

/* Newer versions of PyTorch write only in /tmp. Like the abstract socket, this directory is one
 * for each network namespace, so what is in it was left by a worker that has ended. */
static bool make_trace_directory(KinetoServer *server, GError **error)
{
    struct stat network = {0};
    stat("/proc/self/ns/net", &network);
    server->trace_directory = server->directory
                                  ? g_strdup_printf("%s/traces-%u", server->directory, getuid())
                                  : g_strdup_printf("/tmp/podprof-kineto-%u-%lu", getuid(),
                                                    (unsigned long)network.st_ino);
    file_remove_tree(server->trace_directory);
    return (mkdir(server->trace_directory, 0700) == 0 &&
            chmod(server->trace_directory, 0711) == 0) ||
           fail_errno(error, "cannot make %s for PyTorch's traces", server->trace_directory);
}

KinetoServer *kineto_server_open(Loop *loop, const char *directory, GError **error)
{
    static const TargetCallKind probe_kind = {.cancel = cancel_probe};
    KinetoServer *server = g_new(KinetoServer, 1);
    *server = (KinetoServer){
        loop,
        directory,
        .slurm_job = g_ascii_strtoll(g_getenv("SLURM_JOB_ID") ?: "0", NULL, 10),
        .opened_at = clock_now().steady,
        .clients = clients_new(),
        .orders = g_hash_table_new(g_str_hash, g_str_equal),
        .senders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .probe = {{&probe_kind},
                  evtimer_new(loop, on_probe_begins, server),
                  evtimer_new(loop, on_probe_overdue, server)},
    };
    server->socket = daemon_socket_open(loop, directory, on_poll, on_late_reply, server, error);
    if (server->socket && make_trace_directory(server, error))
        return server;
    kineto_server_close(server);
    return NULL;
}

void kineto_server_close(KinetoServer *server)
{
    if (server->trace_directory)
        file_remove_tree(server->trace_directory);
    g_clear_pointer(&server->socket, daemon_socket_close);
    event_free(server->probe.begin);
    event_free(server->probe.deadline);
    g_hash_table_unref(server->clients);
    g_hash_table_unref(server->orders);
    g_hash_table_unref(server->senders);
    g_free(server->trace_directory);
    g_free(server);
}
