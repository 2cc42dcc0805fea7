/* The driver of `podprof run`: ranks:DIR stands for every rank that beats in that job's directory.
 */
#include "worker/targets/ranks/capture.h"

#define NAME "ranks"

/* Time for an agent to get the GIL and open its port. */
enum { PORT_LEAD_MS = 400 };

typedef struct {
    TargetCall call;
    LoopEvent *timer;
    TargetDone *done;
    void *context;
} Probe;

typedef struct {
    Probe probe; /* first, since its call stands for the whole */
    Loop *loop;
    Ranks *ranks;
    KinetoServer *kineto;
} RankTargets;

static bool takes(const char *address)
{
    return g_str_has_prefix(address, NAME ":/");
}

static bool parse(TargetList *list, const TargetWord *word, GError **error)
{
    return target_list_add(list, NAME, word->address, error);
}

static TargetMember describe(const RankTargets *targets, const RankProcess *process, Arena *arena)
{
    TargetMember member = {process->label, TARGET_OK, "", PORT_LEAD_MS};
    if (process->seen_gone_at)
        member =
            (TargetMember){process->label, TARGET_DIED,
                           arena_printf(arena, "%s has ended; see the job's log", process->label)};
    else if (process->header.framework == FRAMEWORK_PYTORCH)
        member =
            kineto_server_describe_process(targets->kineto, process->pid, process->label, arena);
    member.rank = (uint32_t)process->header.rank;
    member.world_size = (uint32_t)process->header.world_size;
    return member;
}

static void on_probe_due(EVENT_ARGUMENTS, void *self)
{
    RankTargets *targets = self;
    const GPtrArray *ranks = ranks_scan(targets->ranks);
    g_autoptr(Arena) arena = arena_new();
    TargetMember *members = arena_array(arena, TargetMember, ranks->len);
    TargetResult result = {TARGET_OK, "", .members = members};
    for (size_t i = 0; i < ranks->len; i++) {
        const RankProcess *process = ranks->pdata[i];
        if (!process->seen_gone_at || process->header.role == ROLE_JOINED)
            members[result.member_count++] = describe(targets, process, arena);
    }
    if (!result.member_count)
        result =
            (TargetResult){TARGET_DOWN, "no process of the job has imported JAX, TensorFlow or "
                                        "PyTorch here, or its Python ignores PYTHONPATH"};
    targets->probe.done(&result, targets->probe.context);
}

static void cancel_probe(TargetCall *call)
{
    evtimer_del(((Probe *)call)->timer);
}

static void *open_targets(Loop *loop, const char *const *addresses, GError **error)
{
    static const TargetCallKind probe_kind = {.cancel = cancel_probe};
    const char *job_dir = strchr(addresses[0], ':') + 1;
    KinetoServer *kineto = kineto_server_open(loop, job_dir, error);
    if (!kineto)
        return NULL;
    RankTargets *targets = g_new(RankTargets, 1);
    *targets = (RankTargets){{{&probe_kind}, evtimer_new(loop, on_probe_due, targets)},
                             loop,
                             ranks_open(job_dir, RANKS_ONLY_READ),
                             kineto};
    return targets;
}

static void close_targets(void *self)
{
    RankTargets *targets = self;
    event_free(targets->probe.timer);
    kineto_server_close(targets->kineto);
    ranks_close(targets->ranks);
    g_free(targets);
}

static TargetCall *probe(void *self, G_GNUC_UNUSED size_t target, G_GNUC_UNUSED int64_t timeout_ms,
                         TargetDone *done, void *context)
{
    RankTargets *targets = self;
    const GPtrArray *ranks = ranks_scan(targets->ranks);
    int64_t wait_ns = 0;
    for (size_t i = 0; i < ranks->len; i++) {
        if (((const RankProcess *)ranks->pdata[i])->header.framework == FRAMEWORK_PYTORCH)
            wait_ns = kineto_server_gathering_ns(targets->kineto);
    }
    targets->probe.done = done;
    targets->probe.context = context;
    loop_set_timer(targets->probe.timer, wait_ns);
    return &targets->probe.call;
}

static pid_t process_id(const void *self, G_GNUC_UNUSED size_t target, const char *member)
{
    const RankProcess *process = ranks_find(((const RankTargets *)self)->ranks, member);
    return process ? process->pid : 0;
}

static TargetCall *start(void *self, G_GNUC_UNUSED size_t target, const TargetRequest *request,
                         TargetDone *done, void *context)
{
    RankTargets *targets = self;
    return rank_capture_start(targets->loop, targets->ranks, targets->kineto, request, done,
                              context);
}

const TargetDriver ranks_target_driver = {
    .takes = takes,
    .parse = parse,
    .open = open_targets,
    .close = close_targets,
    .probe = probe,
    .process_id = process_id,
    .start = start,
};
