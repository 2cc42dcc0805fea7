#include "common/parallel.h"
#include "merge/summary/device/device_kind.h"
#include "merge/summary/summary.h"

static bool has_events(const Plane *plane)
{
    VEC_EACH(line, &plane->lines) {
        if (line->first < line->end)
            return true;
    }
    return false;
}

static void add_core(Summarizer *summarizer, const Plane *plane)
{
    Podprof__Core *core = MESSAGE_ADD(summarizer->arena, summarizer->profile, cores, podprof__core);
    core->name = plane_is_device(plane) ? plane->name + strlen("/device:") : "CPU";
    core->ordinal = plane->ordinal;
    core->is_sparse_core = plane->kind == PLANE_SPARSE_CORE;
    VEC_PUSH(&summarizer->cores, (CoreSource){plane, core});
}

static int compare_devices(const void *left, const void *right)
{
    const Plane *a = *(const Plane *const *)left, *b = *(const Plane *const *)right;
    return COMPARE(a->kind, b->kind) ?: COMPARE(a->ordinal, b->ordinal) ?: COMPARE(a, b);
}

static void find_cores(Summarizer *summarizer)
{
    Podprof__Profile *profile = summarizer->profile;
    VEC(const Plane *) devices = {0};
    VEC_EACH(plane, &summarizer->trace->planes) {
        if (plane->kind == PLANE_HOST && !has_events(summarizer->host))
            summarizer->host = plane;
        profile->device_count += plane_is_device(plane) && plane->kind != PLANE_SPARSE_CORE;
        if (plane_is_device(plane) && has_events(plane))
            VEC_PUSH(&devices, plane);
    }
    VEC_SORT(&devices, compare_devices);
    if (!devices.count)
        VEC_PUSH(&devices, summarizer->host);
    summarizer->device = device_kind_of(devices.at[0]);
    profile->hardware = summarizer->device->hardware;
    summarizer->device->describe(summarizer, devices.at[0]);
    VEC_EACH(plane, &devices) {
        if (device_kind_of(*plane) == summarizer->device)
            add_core(summarizer, *plane);
    }
    VEC_FREE(&devices);
}

static void describe_trace(Summarizer *summarizer)
{
    const Trace *trace = summarizer->trace;
    Podprof__Profile *profile = summarizer->profile;
    profile->hostname = trace->hostname;
    profile->origin_ns = trace->origin_ns;
    profile->window_ps = trace->window_ps;
    profile->rank = trace->rank;
    profile->world_size = trace->rank < trace->world_size ? trace->world_size : 0;
    profile->event_count = trace->event_count;
    VEC_EACH(text, &trace->errors)
        MESSAGE_APPEND(summarizer->arena, profile, errors, *text);
    VEC_EACH(text, &trace->warnings)
        MESSAGE_APPEND(summarizer->arena, profile, warnings, *text);
}

/* Grouping and reading the programs are independent, so they run side by side. */
static void group_or_read_programs(void *context, size_t index)
{
    Summarizer *summarizer = context;
    if (index == 0)
        summarizer->grouping = trace_group(summarizer->trace);
    else
        summarizer->programs =
            programs_read(summarizer->trace, summarizer->cache, summarizer->device->needs_op_costs);
}

static void list_device_work(void *context, size_t index)
{
    Summarizer *summarizer = context;
    summarizer->device->list_work(summarizer->trace, &summarizer->cores.at[index]);
}

static void summarize_kernels(Summarizer *summarizer)
{
    if (summarizer->device->count_kernels)
        summarizer->device->count_kernels(summarizer);
}

static void summarize_device_ops(Summarizer *summarizer)
{
    g_auto(OpRows) rows = op_rows_new(summarizer->arena);
    summarizer->summary->device_ops = rows.table;
    rows.table->precision_stats = MESSAGE_NEW(summarizer->arena, xprof__precision_stats);
    if (summarizer->device->count_ops)
        summarizer->device->count_ops(summarizer, &rows);
}

static void summarize_collectives_and_ledger(Summarizer *summarizer)
{
    summarize_collectives(summarizer);
    summarize_ledger(summarizer);
}

typedef struct {
    void (*run)(Summarizer *summarizer);
    Summarizer own;
} Analysis;

static void run_analysis(void *context, size_t index)
{
    Analysis *analysis = (Analysis *)context + index;
    analysis->run(&analysis->own);
}

static void run_side_by_side(Summarizer *summarizer, Analysis *analyses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        analyses[i].own = *summarizer;
        analyses[i].own.arena = arena_new();
    }
    parallel_for(count, summarizer->trace->threads, run_analysis, analyses);
    for (size_t i = 0; i < count; i++) {
        arena_adopt(summarizer->arena, analyses[i].own.arena);
        arena_free(analyses[i].own.arena);
    }
}

static void analyse(Summarizer *summarizer)
{
    unsigned threads = summarizer->trace->threads;
    parallel_for(2, threads, group_or_read_programs, summarizer);
    if (summarizer->device->list_work)
        parallel_for(summarizer->cores.count, threads, list_device_work, summarizer);
    summarizer->collective_types =
        arena_array(summarizer->arena, bool, summarizer->trace->types.count);
    summarizer->device->classify_types(summarizer);
    size_t groups = summarizer->grouping->groups.count;
    summarizer->step_spans = arena_array(summarizer->arena, Span, groups);
    summarizer->step_of_group = arena_array(summarizer->arena, uint32_t, groups);

    Analysis first[] = {{summarize_steps}, {summarize_host_ops}, {summarize_kernels}};
    run_side_by_side(summarizer, first, G_N_ELEMENTS(first));
    /* Of these, the first three need the steps, and tf.data adds to the host's ops. */
    Analysis second[] = {{summarize_activities},
                         {summarize_device_ops},
                         {summarize_collectives_and_ledger},
                         {summarize_tf_data},
                         {summarize_functions}};
    run_side_by_side(summarizer, second, G_N_ELEMENTS(second));
    programs_summarize(summarizer->programs, summarizer->arena, summarizer->summary);
}

static void summarizer_clear(Summarizer *summarizer)
{
    VEC_EACH(core, &summarizer->cores) {
        VEC_FREE(&core->tpu_ops);
        VEC_FREE(&core->calls);
        gpu_uses_clear(&core->gpu_uses);
    }
    VEC_FREE(&summarizer->cores);
    names_clear(&summarizer->tpu_categories);
    programs_free(summarizer->programs);
    grouping_free(summarizer->grouping);
}

Podprof__Summary *summarize(Arena *arena, GBytes *trace_contents, ProgramCache *cache,
                            unsigned threads, GError **error)
{
    g_autoptr(Trace) trace = trace_read(trace_contents, threads, error);
    if (!trace)
        return NULL;
    const Plane no_host = {.name = ""};
    Podprof__Summary *summary = MESSAGE_NEW(arena, podprof__summary);
    summary->profile = MESSAGE_NEW(arena, podprof__profile);
    Summarizer summarizer = {.trace = trace,
                             .cache = cache,
                             .arena = arena,
                             .summary = summary,
                             .profile = summary->profile,
                             .host = &no_host};
    describe_trace(&summarizer);
    find_cores(&summarizer);
    analyse(&summarizer);
    summarizer_clear(&summarizer);
    /* The summary borrows the trace's names. */
    arena_adopt(arena, trace->arena);
    return summary_check(summary, error) ? summary : NULL;
}
