/* The driver for the profiler servers of JAX, TensorFlow, PyTorch/XLA and the C tracer. */
#include "worker/host/process.h"
#include "worker/targets/grpc/call.h"

typedef struct {
    Loop *loop;
    char **addresses;
    pid_t *pids;
} GrpcTargets;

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
    GrpcTargets *targets = g_new(GrpcTargets, 1);
    *targets = (GrpcTargets){loop, g_strdupv((char **)addresses)};
    return targets;
}

static void close_targets(void *self)
{
    GrpcTargets *targets = self;
    g_strfreev(targets->addresses);
    g_free(targets->pids);
    g_free(targets);
}

static TargetCall *probe(void *self, size_t target, int64_t timeout_ms, TargetDone *done,
                         void *context)
{
    GrpcTargets *targets = self;
    return profiler_call_probe(targets->loop, targets->addresses[target], timeout_ms, done,
                               context);
}

static void prepare(void *self)
{
    GrpcTargets *targets = self;
    g_free(targets->pids);
    targets->pids = process_find_listeners((const char *const *)targets->addresses);
}

static pid_t process_id(const void *self, size_t target)
{
    const GrpcTargets *targets = self;
    return targets->pids ? targets->pids[target] : 0;
}

static TargetCall *start(void *self, size_t target, const TargetRequest *request, TargetDone *done,
                         void *context)
{
    GrpcTargets *targets = self;
    return profiler_call_start(targets->loop, targets->addresses[target], request, done, context);
}

const TargetDriver grpc_target_driver = {
    .prefix = "",
    .parse = parse,
    .open = open_targets,
    .close = close_targets,
    .probe = probe,
    .prepare = prepare,
    .process_id = process_id,
    .start = start,
    .stop = profiler_call_stop,
    .cancel = profiler_call_cancel,
};
