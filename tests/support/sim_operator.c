/* Simulated operators, and the judgement of what they are left with. */
#include "tests/support/sim.h"

enum { FETCH_IDS = 100 };

static void on_wish(SimEvent *event)
{
    SimOperator *user = (SimOperator *)event->node;
    if (!user->finished && user->request.kind_case == REQUEST(CAPTURE))
        user->capture.wish = event->number;
    user->next_request = 0;
}

static void on_walk_away(SimEvent *event)
{
    ((SimOperator *)event->node)->finished = true;
}

static void start(SimNode *node)
{
    Sim *sim = node->sim;
    int64_t soon = sim_between(sim, 0, 3 * SECOND);
    if (sim_chance(sim, 0.2))
        sim_schedule(node, soon, on_wish)->number = sim_between(sim, WISH(END_EARLY), WISH(CANCEL));
    else if (sim_chance(sim, 0.1))
        sim_schedule(node, soon, on_walk_away);
}

static void do_nothing(G_GNUC_UNUSED SimNode *node)
{
}

static void take_result(SimOperator *user, const Manifest *manifest)
{
    Sim *sim = user->node.sim;
    sim_require(sim, manifest->state != RUN_STATE(CAPTURING));
    for (size_t i = 0; i < manifest->n_traces; i++) {
        const TraceRecord *record = manifest->traces[i];
        bool all_there = record->status == TRACE_STATUS(STORED) ||
                         (record->status == TRACE_STATUS(SUMMARIZED) && !manifest->raw);
        sim_require(sim, all_there || (*record->cause && manifest->state != RUN_STATE(COMPLETE)));
    }
    user->finished = user->request.kind_case == REQUEST(FETCH) || manifest->raw ||
                     user->capture.sample || sim_between(sim, 0, 1);
    if (user->finished)
        return;
    user->fetch.run = arena_strdup(sim->arena, manifest->run);
    user->request.id += FETCH_IDS;
    user->request.kind_case = REQUEST(FETCH);
    user->request.fetch = &user->fetch;
    user->next_request = sim->now + sim_between(sim, 0, 4 * SECOND);
    sim->counts->fetched++;
}

static void receive(SimNode *node, G_GNUC_UNUSED PeerId from, GBytes *message)
{
    SimOperator *user = (SimOperator *)node;
    g_autoptr(Arena) arena = arena_new();
    Envelope *in =
        envelope_unpack(arena, g_bytes_get_data(message, NULL), g_bytes_get_size(message), NULL);
    sim_require(node->sim, in && in->body_case == BODY(REPLY));
    if (!in || in->body_case != BODY(REPLY) || in->reply->id != user->request.id || user->finished)
        return;
    const Podprof__Reply *reply = in->reply;
    if (reply->kind_case == REPLY(RESULT)) {
        take_result(user, reply->result->manifest);
    } else if (reply->kind_case == REPLY(FAILURE)) {
        sim_log(node, reply->failure->reason);
        user->finished = true;
        node->sim->counts->refused += strstr(reply->failure->reason, "is busy") != NULL;
        node->sim->counts->cancelled += strstr(reply->failure->reason, "cancelled") != NULL;
    } else if (reply->kind_case == REPLY(PROGRESS) && !*user->capture.started_run) {
        user->capture.started_run = arena_strdup(node->sim->arena, reply->progress->run);
    }
}

static int64_t advance(SimNode *node)
{
    SimOperator *user = (SimOperator *)node;
    if (user->finished)
        return NEVER;
    if (node->sim->now >= user->next_request) {
        sim_transmit(node, &node->sim->collector.node, ENVELOPE(REQUEST, request, &user->request));
        user->next_request = node->sim->now + SECOND;
    }
    return user->next_request;
}

void sim_operator_init(SimOperator *user, size_t index)
{
    Sim *sim = user->node.sim;
    *user = (SimOperator){
        {sim, .start = start, .kill = do_nothing, .receive = receive, .advance = advance},
        PODPROF__REQUEST__INIT,
        PODPROF__CAPTURE_REQUEST__INIT,
        PODPROF__FETCH_REQUEST__INIT,
    };
    g_snprintf(user->node.name, sizeof user->node.name, "operator%zu", index);
    Podprof__CaptureRequest *capture = &user->capture;
    capture->run = sim_chance(sim, 0.5) ? SIM_SHARED_RUN : user->node.name;
    capture->hosts = sim_chance(sim, 0.3)
                         ? arena_printf(sim->arena, "node%d", (int)(index % sim->host_count))
                         : arena_printf(sim->arena, "node[0-%zu]", sim->host_count - 1);
    capture->wait_ms = 2000;
    capture->duration_ms = sim_between(sim, 100, 1000);
    capture->export_timeout_ms = 10000;
    capture->raw = !sim_chance(sim, 0.3);
    capture->sample = sim_chance(sim, 0.05);
    user->request.id = index + 1;
    user->request.kind_case = REQUEST(CAPTURE);
    user->request.capture = capture;
}

bool sim_was_cancelled(const Sim *sim, int64_t capture_id)
{
    return capture_id >= 1 && capture_id <= (int64_t)sim->operator_count &&
           sim->operators[capture_id - 1].capture.wish == WISH(CANCEL);
}

bool sim_was_deleted(const Sim *sim, int64_t capture_id)
{
    return capture_id >= 1 && capture_id <= SIM_MAX_OPERATORS &&
           (sim->collector.deleted_captures >> capture_id & 1);
}

static bool clock_is_within_bound(const Sim *sim, const TraceRecord *record, const SimTrace *trace)
{
    const SimHost *host = &sim->hosts[record->host[strlen("node")] - '0'];
    int64_t true_offset = host->clock_offset + (int64_t)(trace->true_start * host->drift);
    return ABS(record->clock_offset_ns - true_offset) <= record->clock_bound_ns;
}

static const char *judge_record(Sim *sim, const Manifest *manifest, const TraceRecord *record)
{
    g_autofree char *key = sim_trace_key(manifest->capture_id, record->host, record->label);
    const SimTrace *trace = g_hash_table_lookup(sim->traces, key);
    /* An operator who never heard of its deleted run asks again under the same id. Workers that
     * have let go of that id's trace are then named as missing. */
    bool cancelled =
        sim_was_cancelled(sim, manifest->capture_id) || sim_was_deleted(sim, manifest->capture_id);
    if (record->awaited || record->status == TRACE_STATUS(PENDING))
        return "a trace is still awaited";
    if (record->status == TRACE_STATUS(MISSING)) {
        if (trace && trace->spooled && !cancelled)
            return "a trace was spooled, and is missing";
        return *record->cause ? NULL : "a trace is missing without a cause";
    }
    Part part = record->status == TRACE_STATUS(STORED) ? PART(RAW) : PART(SUMMARY);
    if (!sim_holds(sim, manifest->run, record->name, part, trace->parts[part]))
        return "a file is not what the target made";
    if (!clock_is_within_bound(sim, record, trace))
        return "the true clock offset is outside its bound";
    if (part == PART(RAW) || !record->raw_wanted)
        return NULL;
    if (trace->spooled && !trace->evicted && !cancelled)
        return "a raw trace was spooled and wanted, and is not stored";
    return *record->cause ? NULL : "a raw trace is absent without a cause";
}

static const char *judge_run(Sim *sim, const char *name, const SimRun *run, SimCounts *counts)
{
    g_autoptr(Arena) arena = arena_new();
    const Manifest *manifest = sim_saved_manifest(sim, arena, name);
    if (run_is_sample(name))
        return "a sample is still on the disk";
    /* The collector died during the first save, before it ordered the start. */
    if (!manifest)
        return NULL;
    if (manifest_is_unfinished(manifest))
        return "a run is unfinished";
    size_t usable = 0;
    for (size_t i = 0; i < manifest->n_traces; i++) {
        const char *problem = judge_record(sim, manifest, manifest->traces[i]);
        if (problem)
            return problem;
        usable += manifest->traces[i]->status != TRACE_STATUS(MISSING);
        counts->stored += manifest->traces[i]->status == TRACE_STATUS(STORED);
    }
    counts->missing += manifest->n_traces - usable;
    if (usable != run->merged_traces)
        return "the results lack a trace that has arrived";
    return usable && !run->hooks ? "the hook has not run" : NULL;
}

const char *sim_outstanding(Sim *sim)
{
    for (size_t i = 0; i < sim->node_count; i++) {
        if (!sim->nodes[i]->alive)
            return "a process has yet to start";
    }
    for (size_t i = 0; i < sim->operator_count; i++) {
        if (!sim->operators[i].finished)
            return "an operator has no answer";
    }
    for (size_t i = 0; i < sim->host_count; i++) {
        if (worker_traces_owed(sim->hosts[i].worker))
            return "a worker still holds a trace for the collector";
    }
    if (collector_credit_out(sim->collector.collector))
        return "credit is still out";
    SimCounts counts = *sim->counts;
    GHashTableIter runs;
    const char *name;
    SimRun *run;
    g_hash_table_iter_init(&runs, sim->collector.runs);
    while (g_hash_table_iter_next(&runs, (void **)&name, (void **)&run)) {
        const char *problem = judge_run(sim, name, run, &counts);
        if (problem)
            return problem;
    }
    *sim->counts = counts;
    return NULL;
}
