/* Each core's collectives, totalled by launch and op. */
#include "common/names.h"
#include "merge/summary/summarizer.h"

typedef struct {
    Span span;
    uint32_t name, module; /* interned */
    uint32_t step;
    int64_t id;  /* of the launch */
    bool has_id; /* GPUs give none */
    bool single; /* whether the id names this one call, as TensorFlow's instance key does */
} Call;

typedef struct {
    Summarizer *summarizer;
    Names names, modules;
    VEC(Call) calls;
    VEC(Span) busy; /* compute on the same core, which a collective may overlap */
    size_t late_calls;
    bool ids_repeat;
} Gatherer;

static uint32_t intern(Gatherer *gatherer, Names *names, Wire text)
{
    return names_intern(names, gatherer->summarizer->arena, text.at, wire_size(text));
}

static Wire text_of(const char *text)
{
    return wire_over(text, strlen(text));
}

/* Under asynchronous dispatch JAX's pool threads chain each run to the one before, so a link to a
 * step that is long over says nothing. */
static uint32_t linked_step(Gatherer *gatherer, const Event *event)
{
    uint32_t step = step_of_event(gatherer->summarizer, event);
    Span span = step == INDEX_NONE ? (Span){0} : gatherer->summarizer->step_spans[step];
    gatherer->late_calls += step == INDEX_NONE || event_end_ps(event) > span.end_ps;
    bool plausible = event->start_ps <= span.end_ps + (span.end_ps - span.start_ps);
    return plausible || !runs_on_cpu(gatherer->summarizer) ? step : INDEX_NONE;
}

static void add_cpu_call(Gatherer *gatherer, const Event *event)
{
    const Summarizer *summarizer = gatherer->summarizer;
    KnownStats stats;
    event_known_stats(summarizer->trace, summarizer->host, event, &stats);
    bool single = stats_have(&stats, STAT_INSTANCE_KEY);
    StatKey id = single ? STAT_INSTANCE_KEY : STAT_RUN_ID;
    Wire name = text_of(summarizer->grouping->ops[event->type].name);
    VEC_PUSH(&gatherer->calls,
             (Call){{event->start_ps, event_end_ps(event)},
                    intern(gatherer, &gatherer->names, name),
                    intern(gatherer, &gatherer->modules,
                           single ? name : stats_text(&stats, STAT_HLO_MODULE)),
                    single ? step_at(summarizer, event->start_ps) : linked_step(gatherer, event),
                    stats_integer(&stats, id),
                    stats_have(&stats, id),
                    single});
}

static void gather_cpu(Gatherer *gatherer)
{
    const Summarizer *summarizer = gatherer->summarizer;
    bool any_types = memchr(summarizer->collective_types, true, summarizer->trace->types.count);
    VEC_EACH(line, &summarizer->host->lines) {
        if (line_is_derived(line) ||
            !(line->flags & (EVENT_COLLECTIVE | (any_types ? EVENT_HLO_OP : 0))))
            continue;
        LINE_EACH(event, summarizer->trace, line) {
            if (is_collective(summarizer, event))
                add_cpu_call(gatherer, event);
        }
    }
}

static Call name_gpu_call(Gatherer *gatherer, const Plane *plane, const Event *event)
{
    KnownStats stats;
    event_known_stats(gatherer->summarizer->trace, plane, event, &stats);
    Wire name = stats_have(&stats, STAT_HLO_OP) ? innermost_hlo_op(&stats) : framework_op(&stats);
    if (wire_done(&name))
        name = text_of(event_name(gatherer->summarizer->trace, event));
    return (Call){.name = intern(gatherer, &gatherer->names, name),
                  .module =
                      intern(gatherer, &gatherer->modules, stats_text(&stats, STAT_HLO_MODULE))};
}

static void gather_gpu(Gatherer *gatherer, const CoreSource *core)
{
    const Summarizer *summarizer = gatherer->summarizer;
    const GpuUses *uses = &core->gpu_uses;
    g_autofree Call *call_of_use = g_new0(Call, uses->all.count + 1);
    bool any = false;
    VEC_EACH(use, &uses->all) {
        if (!is_collective(summarizer, use->example))
            continue;
        call_of_use[use - uses->all.at] = name_gpu_call(gatherer, core->plane, use->example);
        any = true;
    }
    VEC_EACH(line, &core->plane->lines) {
        if (!any || line_is_derived(line))
            continue;
        LINE_EACH(event, summarizer->trace, line) {
            Span span = {event->start_ps, event_end_ps(event)};
            uint32_t use = gpu_use_of(uses, summarizer->trace, event);
            if (is_collective(summarizer, uses->all.at[use].example))
                VEC_PUSH(&gatherer->calls,
                         (Call){span, call_of_use[use].name, call_of_use[use].module,
                                linked_step(gatherer, event)});
            else if (event_info(summarizer->grouping, event)->op_kind == OP_NONE)
                VEC_PUSH(&gatherer->busy, span);
        }
    }
}

/* jit_f(123) is jit_f: the number may differ between hosts. */
static Wire module_name(const char *label)
{
    return wire_over(label, strcspn(label, "("));
}

static void gather_tpu(Gatherer *gatherer, const CoreSource *core)
{
    const Trace *trace = gatherer->summarizer->trace;
    const Line *modules = tpu_module_line(core->plane);
    uint32_t next = modules ? modules->first : 0;
    Call call = {.module = intern(gatherer, &gatherer->modules, text_of(""))};
    VEC_EACH(op, &core->tpu_ops) {
        const Event *event = op->event;
        if (!is_collective(gatherer->summarizer, event))
            continue;
        for (; modules && next < modules->end && trace->events[next].start_ps <= event->start_ps;
             next++) {
            const Event *module = &trace->events[next];
            Stat run = stat_find(event_stats(trace, core->plane, module), "run_id");
            call.module =
                intern(gatherer, &gatherer->modules, module_name(event_name(trace, module)));
            call.id = run.kind ? run.bits : next;
            call.has_id = true;
        }
        const EventType *type = &trace->types.at[event->type];
        call.span = (Span){event->start_ps, event_end_ps(event)};
        call.name = intern(gatherer, &gatherer->names,
                           text_of(type->display_name[0] ? type->display_name : type->name));
        call.step = linked_step(gatherer, event);
        VEC_PUSH(&gatherer->calls, call);
    }
}

static int compare_spans(const void *left, const void *right)
{
    const Span *a = left, *b = right;
    return COMPARE(a->start_ps, b->start_ps) ?: COMPARE(a->end_ps, b->end_ps);
}

/* Walks calls in order of start, and gives each the time that nothing before it has covered. */
typedef struct {
    const Span *busy, *busy_end;
    int64_t covered_until_ps;
} Exposure;

static int64_t exposed_ps(Exposure *exposure, Span span)
{
    int64_t exposed = 0, at = MAX(span.start_ps, exposure->covered_until_ps);
    for (; exposure->busy != exposure->busy_end && exposure->busy->start_ps < span.end_ps;
         exposure->busy++) {
        exposed += MAX(exposure->busy->start_ps - at, 0);
        at = MAX(at, exposure->busy->end_ps);
    }
    exposure->covered_until_ps = MAX(at, span.end_ps);
    return exposed + MAX(span.end_ps - at, 0);
}

typedef struct {
    Gatherer *gatherer;
    Podprof__Core *core;
    Index slots; /* from a launch's key to its slot in `current` */
    VEC(uint32_t) current;
    Index ops; /* from a launch and a name to the op's place in the launch */
} Totals;

/* With no id, a launch is a program's part in one step; outside steps, it ends when its first
 * collective comes round again. */
static bool starts_launch(const Call *call, const Podprof__Launch *launch)
{
    if (call->has_id)
        return call->single;
    return (int32_t)call->step != launch->step ||
           (call->step == INDEX_NONE && call->name == launch->names[0]);
}

static uint32_t find_launch(Totals *totals, const Call *call)
{
    Gatherer *gatherer = totals->gatherer;
    Podprof__Core *core = totals->core;
    uint32_t slot = index_add(&totals->slots, call->module, call->id, totals->current.count);
    if (slot == totals->current.count)
        VEC_PUSH(&totals->current, INDEX_NONE);
    uint32_t *current = &totals->current.at[slot];
    if (*current == INDEX_NONE || starts_launch(call, core->launches[*current])) {
        gatherer->ids_repeat |= *current != INDEX_NONE || !call->has_id;
        *current = core->n_launches;
        Podprof__Launch *launch =
            MESSAGE_ADD(gatherer->summarizer->arena, core, launches, podprof__launch);
        launch->module = gatherer->modules.texts.at[call->module];
        launch->id = call->has_id ? call->id : *current;
        launch->step = (int32_t)call->step;
        launch->end_ps = call->span.end_ps;
    }
    return *current;
}

static void add_call(Totals *totals, const Call *call, int64_t wait_ps)
{
    Arena *arena = totals->gatherer->summarizer->arena;
    uint32_t position = find_launch(totals, call);
    Podprof__Launch *launch = totals->core->launches[position];
    uint32_t op = index_add(&totals->ops, position, call->name, launch->n_names);
    if (op == launch->n_names) {
        MESSAGE_APPEND(arena, launch, names, call->name);
        MESSAGE_APPEND(arena, launch, counts, 0);
        MESSAGE_APPEND(arena, launch, total_ps, 0);
        MESSAGE_APPEND(arena, launch, first_start_ps, call->span.start_ps);
        MESSAGE_APPEND(arena, launch, last_end_ps, call->span.end_ps);
    }
    launch->counts[op]++;
    launch->total_ps[op] += call->span.end_ps - call->span.start_ps;
    launch->last_end_ps[op] = MAX(launch->last_end_ps[op], call->span.end_ps);
    launch->end_ps = MAX(launch->end_ps, call->span.end_ps);
    launch->wait_ps += wait_ps;
}

static int compare_launches(const void *left, const void *right)
{
    const Podprof__Launch *a = *(Podprof__Launch *const *)left,
                          *b = *(Podprof__Launch *const *)right;
    return COMPARE(a->end_ps, b->end_ps) ?: COMPARE(a->id, b->id) ?: strcmp(a->module, b->module);
}

static void total_calls(Gatherer *gatherer, Podprof__Core *core)
{
    VEC_SORT(&gatherer->calls, compare_spans);
    VEC_SORT(&gatherer->busy, compare_spans);
    const Span *busy = gatherer->busy.at;
    Exposure exposure = {busy, busy ? busy + gatherer->busy.count : NULL, INT64_MIN};
    Totals totals = {gatherer, core};
    VEC_EACH(call, &gatherer->calls)
        add_call(&totals, call, exposed_ps(&exposure, call->span));
    SORT(core->launches, core->n_launches, compare_launches);
    /* Devices always run behind their host. */
    core->async_dispatch =
        !runs_on_cpu(gatherer->summarizer) || gatherer->late_calls * 2 > gatherer->calls.count;
    gatherer->calls.count = gatherer->busy.count = gatherer->late_calls = 0;
    index_clear(&totals.slots);
    index_clear(&totals.ops);
    VEC_FREE(&totals.current);
}

void summarize_collectives(Summarizer *summarizer)
{
    Gatherer gatherer = {summarizer};
    VEC_EACH(core, &summarizer->cores) {
        if (summarizer->profile->hardware == XPROF__HARDWARE_TYPE__TPU)
            gather_tpu(&gatherer, core);
        else if (runs_on_cpu(summarizer))
            gather_cpu(&gatherer);
        else
            gather_gpu(&gatherer, core);
        total_calls(&gatherer, core->out);
    }
    summarizer->profile->global_launch_ids = runs_on_cpu(summarizer) && !gatherer.ids_repeat;
    VEC_EACH(name, &gatherer.names.texts)
        MESSAGE_APPEND(summarizer->arena, summarizer->profile, collective_names, *name);
    names_clear(&gatherer.names);
    names_clear(&gatherer.modules);
    VEC_FREE(&gatherer.calls);
    VEC_FREE(&gatherer.busy);
}
