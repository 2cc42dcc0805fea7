#include "merge/report/timeline/stages.h"

/* Up to this many traces, the report's other parts leave room for more. */
enum { SMALL_POD_TRACES = 64, SMALL_POD_ROOM = 3 };

static void list_cores(Drawing *drawing)
{
    const Graph *graph = drawing->graph;
    VEC_EACH(lane, &graph->lanes) {
        uint32_t *core = &drawing->lane_cores[lane - graph->lanes.at];
        if (lane_is_host(lane)) {
            *core = drawing->lane_cores[graph->traces[lane->trace].first_core];
            continue;
        }
        *core = drawing->cores.count;
        VEC_PUSH(&drawing->cores, (TimelineCore){lane});
        if (!drawing->pacer && graph->rounds && lane->marks && lane_keeps_pace(graph, lane))
            drawing->pacer = lane;
    }
}

static bool find_window(Drawing *drawing)
{
    Window whole = {INT64_MAX, INT64_MIN};
    for (uint32_t trace = 0; trace < drawing->graph->pod->traces.count; trace++) {
        Window own = budget_trace_window(drawing->graph, &drawing->grounds->stall, trace);
        if (own.start_ns < own.end_ns)
            whole = (Window){MIN(whole.start_ns, own.start_ns), MAX(whole.end_ns, own.end_ns)};
    }
    drawing->window = whole;
    drawing->out->start_ms = whole.start_ns * MS_PER_NS;
    drawing->out->end_ms = whole.end_ns * MS_PER_NS;
    return whole.start_ns < whole.end_ns;
}

static void list_steps(const Drawing *drawing)
{
    const Graph *graph = drawing->graph;
    for (uint32_t round = 0; drawing->pacer && round <= graph->rounds; round++) {
        MESSAGE_APPEND(drawing->arena, drawing->out, step_bounds_ms,
                       drawing->pacer->marks[round].time_ns * MS_PER_NS);
        if (graph->round_steps && round < graph->rounds)
            MESSAGE_APPEND(drawing->arena, drawing->out, step_numbers,
                           graph->pod->steps.at[graph->round_steps[round]].number);
    }
}

/* The lanes of one CPU are told apart by their order. */
static char *core_name(const Drawing *drawing, const Lane *lane)
{
    const Graph *graph = drawing->graph;
    const TraceLanes *trace = &graph->traces[lane->trace];
    unsigned namesakes = 0, place = 0;
    for (const Lane *other = graph->lanes.at + trace->first_core;
         other < graph->lanes.at + trace->end_core; other++) {
        namesakes += other->core == lane->core;
        place = other == lane ? namesakes : place;
    }
    const char *name = graph->pod->cores.at[lane->core].data->name;
    return namesakes > 1 ? g_strdup_printf("%s, %u of %u", name, place, namesakes) : g_strdup(name);
}

static void describe_cores(const Drawing *drawing)
{
    g_auto(Names) names = {0};
    float *row = report_matrix(&drawing->out->cores, 3 * drawing->cores.count, drawing->arena);
    VEC_EACH(core, &drawing->cores) {
        g_autofree char *name = core_name(drawing, core->lane);
        *row++ = core->lane->trace;
        *row++ = names_intern(&names, drawing->arena, name, strlen(name));
        *row++ = core->band;
    }
    VEC_EACH(name, &names.texts)
        MESSAGE_APPEND(drawing->arena, drawing->out, core_names, *name);
}

PodTimeline *pod_timeline_build(const Grounds *grounds, const Podprof__Verdict *verdict,
                                Arena *arena)
{
    const Graph *graph = grounds->graph;
    Drawing drawing = {grounds, graph, verdict, arena, MESSAGE_NEW(arena, podprof__pod_timeline)};
    if (!find_window(&drawing))
        return NULL;
    g_autofree uint32_t *lane_cores = g_new(uint32_t, graph->lanes.count);
    drawing.lane_cores = lane_cores;
    drawing.room = graph->pod->traces.count <= SMALL_POD_TRACES ? SMALL_POD_ROOM : 1;
    drawing.out->calls_are_sampled = graph->calls_are_sampled;
    list_cores(&drawing);
    list_steps(&drawing);
    drawing_name_cores(&drawing);
    drawing_find_moments(&drawing);
    drawing_form_bands(&drawing);
    drawing_write_strips(&drawing);
    drawing_trace_path(&drawing);
    describe_cores(&drawing);
    VEC_FREE(&drawing.cores);
    return drawing.out;
}
