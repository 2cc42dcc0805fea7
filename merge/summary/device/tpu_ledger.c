/* A TPU core's collectives and work, each with the run of the program that it is in. */
#include "merge/dialect/xla.h"
#include "merge/summary/device/tpu.h"

/* Follows the core's line of programs. */
typedef struct {
    const Trace *trace;
    uint32_t next, end;
    const Event *run; /* NULL before the first */
} RunFollower;

static RunFollower follow_runs(const Trace *trace, const Plane *plane)
{
    const Line *line = tpu_module_line(plane);
    return (RunFollower){trace, line ? line->first : 0, line ? line->end : 0};
}

/* Returns whether another run has begun. Times must come in order. */
static inline bool move_to(RunFollower *runs, int64_t time_ps)
{
    const Event *before = runs->run;
    while (runs->next < runs->end && runs->trace->events[runs->next].start_ps <= time_ps)
        runs->run = &runs->trace->events[runs->next++];
    return runs->run != before;
}

/* jit_f(123) is jit_f: the number may differ between hosts. */
static Wire program_name(const RunFollower *runs)
{
    const char *label = runs->run ? event_name(runs->trace, runs->run) : "";
    return wire_over(label, strcspn(label, "("));
}

typedef struct {
    Collectives *found;
    const Plane *plane;
    RunFollower runs;
    CollectiveCall call; /* what the calls of the current run share */
} CallLister;

static CallLister call_lister_new(Collectives *found, const Plane *plane)
{
    return (CallLister){found, plane, follow_runs(found->summarizer->trace, plane),
                        .call.module = collectives_module(found, wire_of_text(""))};
}

static void add_call(CallLister *lister, const Event *event, uint32_t step, int64_t ready_ps)
{
    const Trace *trace = lister->runs.trace;
    CollectiveCall *call = &lister->call;
    if (move_to(&lister->runs, event->start_ps)) {
        Stat id = stat_find(event_stats(trace, lister->plane, lister->runs.run), "run_id");
        call->module = collectives_module(lister->found, program_name(&lister->runs));
        call->id = id.kind ? id.bits : lister->runs.next - 1;
        call->run = lister->runs.next;
        call->has_id = true;
    }
    const EventType *type = &trace->types.at[event->type];
    call->span = (Span){event->start_ps, event_end_ps(event)};
    call->name = collectives_name(
        lister->found, wire_of_text(type->display_name[0] ? type->display_name : type->name));
    call->step = step;
    call->ready_before_ps = event->start_ps - ready_ps;
    VEC_PUSH(&lister->found->calls, *call);
}

/* For each of the plane's types, that of its asynchronous start, or else itself. */
static uint32_t *find_start_types(const Summarizer *summarizer, const Plane *plane)
{
    const EventType *types = summarizer->trace->types.at;
    uint32_t *starts = g_new(uint32_t, plane->end_type - plane->first_type + 1);
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t type = plane->first_type; type < plane->end_type; type++) {
            starts[type - plane->first_type] = type;
            if (!summarizer->collective_types[type])
                continue;
            const char *text = tpu_op_name(&types[type]);
            char *name = arena_copy(arena, text, strcspn(text, " "));
            const char *start = pass ? xla_start_of_done(arena, name) : NULL;
            const EventType *found = start ? g_hash_table_lookup(by_name, start) : NULL;
            if (found)
                starts[type - plane->first_type] = found - types;
            else if (!pass)
                g_hash_table_insert(by_name, name, (void *)&types[type]);
        }
    }
    return starts;
}

static void list_op_calls(Collectives *found, const CoreSource *core)
{
    const Summarizer *summarizer = found->summarizer;
    uint32_t first = core->plane->first_type, count = core->plane->end_type - first;
    g_autofree uint32_t *start_types = find_start_types(summarizer, core->plane);
    g_autofree const Event **latest = g_new0(const Event *, count + 1);
    CallLister lister = call_lister_new(found, core->plane);
    VEC_EACH(op, &core->tpu_ops) {
        const Event *event = op->event, *start = NULL;
        if (!is_collective(summarizer, event))
            continue;
        if (event->type >= first) {
            latest[event->type - first] = event;
            start = latest[start_types[event->type - first] - first];
        }
        add_call(&lister, event, step_of_event(summarizer, event), (start ?: event)->start_ps);
    }
}

/* A core waits for a late host before the program's first op, and not in its collectives. */
static void list_barriers(Collectives *found, const CoreSource *core)
{
    const Summarizer *summarizer = found->summarizer;
    const Line *line = plane_find_line(core->plane, "XLA TraceMe");
    if (!line)
        return;
    CallLister lister = call_lister_new(found, core->plane);
    LINE_EACH(event, summarizer->trace, line) {
        if (!xla_event_is_core_barrier(event_name(summarizer->trace, event)))
            continue;
        add_call(&lister, event, INDEX_NONE, event->start_ps);
        if (lister.runs.run)
            VEC_LAST(&found->calls).step = step_of_event(summarizer, lister.runs.run);
    }
}

void tpu_find_collectives(Collectives *found, const CoreSource *core)
{
    list_op_calls(found, core);
    list_barriers(found, core);
    /* A device always runs behind its host. */
    core->out->async_dispatch = true;
}

static uint32_t label_run(const RunFollower *runs, LedgerWriter *writer)
{
    Wire name = program_name(runs);
    g_autofree char *text = g_strndup((const char *)name.at, wire_size(name));
    return ledger_label(writer, LABEL(WORK), text, "");
}

void tpu_list_ledger_work(const Summarizer *summarizer, const CoreSource *core, CoreWork *work)
{
    RunFollower runs = follow_runs(summarizer->trace, core->plane);
    work->runs_are_unbroken = runs.end;
    work->gaps_are_work = true;
    size_t categories = summarizer->tpu_categories.texts.count;
    g_autofree bool *is_infeed = g_new(bool, categories);
    for (size_t i = 0; i < categories; i++)
        is_infeed[i] =
            tpu_time_kind(summarizer->tpu_categories.texts.at[i]) == TIME_DEVICE_WAIT_HOST;
    uint32_t label = label_run(&runs, work->writer);
    VEC_EACH(op, &core->tpu_ops) {
        const Event *event = op->event;
        Span span = {event->start_ps, event_end_ps(event)};
        if (op->self_ps < span_length(op->span) || is_collective(summarizer, event))
            continue;
        if (move_to(&runs, span.start_ps))
            label = label_run(&runs, work->writer);
        if (is_infeed[summarizer->tpu_category_of_type[event->type]])
            core_work_add_input(work, span, ledger_label(work->writer, LABEL(INPUT), "infeed", ""));
        else
            core_work_add(work, span, label, runs.next);
    }
    /* A light trace has the programs alone. */
    while (!core->tpu_ops.count && runs.next < runs.end) {
        move_to(&runs, summarizer->trace->events[runs.next].start_ps);
        core_work_add(work, (Span){runs.run->start_ps, event_end_ps(runs.run)},
                      label_run(&runs, work->writer), runs.next);
    }
}
