/* The driver for the profiler servers of JAX, TensorFlow, PyTorch/XLA and the C tracer. */
#include "net/detached.h"
#include "worker/host/process.h"
#include "worker/targets/grpc/call.h"

typedef struct GrpcTargets GrpcTargets;

typedef struct {
    GrpcTargets *all;
    Resolver *server;
    pid_t pid;
    bool answers;
    TargetDone *probed;
    void *probe_context;
} GrpcTarget;

struct GrpcTargets {
    Loop *loop;
    GrpcTarget at[MAX_TARGETS];
    size_t count;
    Detached *search;
    bool search_again;
};

/* A walk through /proc for the targets' processes. On a busy host it can take seconds. */
typedef struct {
    char *addresses[MAX_TARGETS + 1];
    pid_t *pids;
} Search;

static bool read_port(const char *text, guint64 lowest, guint64 *port)
{
    return g_ascii_string_to_unsigned(text, 10, lowest, G_MAXUINT16, port, NULL);
}

/* HOST:PORT, or HOST:FIRST-LAST for a range of ports. A target with no label takes its port as one,
 * and a labelled range counts from LABEL0. */
static bool parse(TargetList *list, const TargetWord *word, GError **error)
{
    g_autofree char *host = g_strdup(word->address);
    char *colon = strrchr(host, ':'), *dash = colon ? strchr(colon, '-') : NULL;
    if (dash)
        *dash = '\0';
    guint64 first, last;
    if (!colon || colon == host || !read_port(colon + 1, 1, &first) ||
        !read_port(dash ? dash + 1 : colon + 1, first, &last))
        return fail_usage(error,
                          "'%s' is not a target; write [LABEL=]HOST:PORT, or a range of ports "
                          "such as localhost:9000-9007",
                          word->text);
    *colon = '\0';
    for (unsigned port = first; port <= last; port++) {
        g_autofree char *address = g_strdup_printf("%s:%u", host, port);
        g_autofree char *label = !word->label ? g_strdup_printf("%u", port)
                                 : dash ? g_strdup_printf("%s%d", word->label, (int)(port - first))
                                        : g_strdup(word->label);
        if (!target_list_add(list, label, address, error))
            return false;
    }
    return true;
}

static void *open_targets(Loop *loop, const char *const *addresses, G_GNUC_UNUSED GError **error)
{
    GrpcTargets *targets = g_new0(GrpcTargets, 1);
    targets->loop = loop;
    for (; *addresses; addresses++)
        targets->at[targets->count++] = (GrpcTarget){targets, resolver_new(loop, *addresses)};
    return targets;
}

static void close_targets(void *self)
{
    GrpcTargets *targets = self;
    detached_abandon(targets->search);
    for (size_t i = 0; i < targets->count; i++)
        resolver_free(targets->at[i].server);
    g_free(targets);
}

static void run_search(void *job)
{
    Search *search = job;
    search->pids = process_find_listeners((const char *const *)search->addresses);
}

static void free_search(void *job)
{
    Search *search = job;
    for (char **address = search->addresses; *address; address++)
        g_free(*address);
    g_free(search->pids);
    g_free(search);
}

static void find_processes(void *self);

static void on_searched(void *job, void *self)
{
    GrpcTargets *targets = self;
    targets->search = NULL;
    for (size_t i = 0; i < targets->count; i++)
        targets->at[i].pid = ((Search *)job)->pids[i];
    if (targets->search_again)
        find_processes(targets);
}

static void find_processes(void *self)
{
    static const DetachedSteps steps = {run_search, on_searched, free_search};
    GrpcTargets *targets = self;
    targets->search_again = targets->search != NULL;
    if (targets->search)
        return;
    Search *search = g_new0(Search, 1);
    for (size_t i = 0; i < targets->count; i++) {
        char **numbers = resolver_numbers(targets->at[i].server);
        search->addresses[i] = numbers ? g_strjoinv(" ", numbers) : g_strdup("");
    }
    targets->search = detached_start(targets->loop, &steps, search, targets);
}

/* A window does not wait for the search, so the first one starts as soon as a target is seen. */
static void on_probed(const TargetResult *result, void *context)
{
    GrpcTarget *target = context;
    if (result->outcome == TARGET_OK && !target->answers)
        find_processes(target->all);
    target->answers = result->outcome == TARGET_OK;
    target->probed(result, target->probe_context);
}

static TargetCall *probe(void *self, size_t index, int64_t timeout_ms, TargetDone *done,
                         void *context)
{
    GrpcTarget *target = &((GrpcTargets *)self)->at[index];
    target->probed = done;
    target->probe_context = context;
    return profiler_call_probe(target->all->loop, target->server, timeout_ms, on_probed, target);
}

static pid_t process_id(const void *self, size_t index, G_GNUC_UNUSED const char *member)
{
    return ((const GrpcTargets *)self)->at[index].pid;
}

static TargetCall *start(void *self, size_t index, const TargetRequest *request, TargetDone *done,
                         void *context)
{
    GrpcTargets *targets = self;
    return profiler_call_start(targets->loop, targets->at[index].server, request, done, context);
}

const TargetDriver grpc_target_driver = {
    .parse = parse,
    .open = open_targets,
    .close = close_targets,
    .probe = probe,
    .prepare = find_processes,
    .process_id = process_id,
    .start = start,
};
