/* Each core's collectives, totalled by launch and op. */
#include "merge/summary/device/device_kind.h"
#include "merge/summary/group_calls.h"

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
    Collectives *found;
    Podprof__Core *core;
    Index slots; /* from a launch's key to its slot in `current` */
    VEC(uint32_t) current;
    Index ops; /* from a launch and a name to the op's place in the launch */
} Totals;

/* With no id, a launch is a program's part in one step; outside steps, it ends when its first
 * collective comes round again. */
static bool starts_launch(const CollectiveCall *call, const Podprof__Launch *launch)
{
    if (call->has_id)
        return call->single;
    return (int32_t)call->step != launch->step ||
           (call->step == INDEX_NONE && call->name == launch->names[0]);
}

static uint32_t find_launch(Totals *totals, const CollectiveCall *call)
{
    Collectives *found = totals->found;
    Podprof__Core *core = totals->core;
    uint32_t slot = index_add(&totals->slots, call->module, call->id, totals->current.count);
    if (slot == totals->current.count)
        VEC_PUSH(&totals->current, INDEX_NONE);
    uint32_t *current = &totals->current.at[slot];
    if (*current == INDEX_NONE || starts_launch(call, core->launches[*current])) {
        found->ids_repeat |= *current != INDEX_NONE || !call->has_id;
        *current = core->n_launches;
        Podprof__Launch *launch =
            MESSAGE_ADD(found->summarizer->arena, core, launches, podprof__launch);
        launch->module = found->modules.texts.at[call->module];
        launch->id = call->has_id ? call->id : *current;
        launch->of_group = call->of_group;
        launch->step = (int32_t)call->step;
        launch->end_ps = call->span.end_ps;
    }
    return *current;
}

static void add_call(Totals *totals, CollectiveCall *call, int64_t wait_ps)
{
    Arena *arena = totals->found->summarizer->arena;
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
    call->launch = position;
    call->program = call->single || call->of_group ? "" : launch->module;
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

static void sort_launches(Podprof__Core *core, CollectiveCalls *calls)
{
    g_autofree Podprof__Launch **unsorted =
        g_memdup2(core->launches, core->n_launches * sizeof *core->launches);
    SORT(core->launches, core->n_launches, compare_launches);
    g_auto(Index) positions = {0};
    for (size_t i = 0; i < core->n_launches; i++)
        index_add(&positions, (uintptr_t)core->launches[i], 0, i);
    VEC_EACH(call, calls)
        call->launch = index_find(&positions, (uintptr_t)unsorted[call->launch], 0);
}

static void total_calls(Collectives *found, CoreSource *source)
{
    Podprof__Core *core = source->out;
    VEC_SORT(&found->calls, compare_spans);
    VEC_SORT(&found->busy, compare_spans);
    const Span *busy = found->busy.at;
    Exposure exposure = {busy, busy ? busy + found->busy.count : NULL, INT64_MIN};
    Totals totals = {found, core};
    VEC_EACH(call, &found->calls)
        add_call(&totals, call, exposed_ps(&exposure, call->span));
    sort_launches(core, &found->calls);
    source->calls = found->calls;
    found->calls = (CollectiveCalls){0};
    found->busy.count = 0;
    index_clear(&totals.slots);
    index_clear(&totals.ops);
    VEC_FREE(&totals.current);
}

void summarize_collectives(Summarizer *summarizer)
{
    Collectives found = {summarizer};
    VEC_EACH(core, &summarizer->cores) {
        summarizer->device->find_collectives(&found, core);
        /* A host whose GPUs meet over NCCL may still use gloo for barriers and small values. */
        if (core == summarizer->cores.at)
            group_calls_add_of_host(&found);
        total_calls(&found, core);
        group_calls_judge_launches(summarizer->trace, core);
    }
    /* Only the ids that a host gives are the same on every host. */
    summarizer->profile->global_launch_ids = summarizer->device->runs_on_host && !found.ids_repeat;
    VEC_EACH(name, &found.names.texts)
        MESSAGE_APPEND(summarizer->arena, summarizer->profile, collective_names, *name);
    names_clear(&found.names);
    names_clear(&found.modules);
    index_clear(&found.described);
    VEC_FREE(&found.busy);
}
