/* The breakdown of steps on TPUs. A core runs one op at a time, so self times simply add up. */
#include "merge/summary/device/tpu.h"

/* One group on one core. The two spans differ by the drift between the host's and the TPU's clock.
 */
typedef struct {
    Span recorded, device;
    bool present;
} Extent;

static Extent *find_extents(const Summarizer *summarizer, const Plane *plane)
{
    size_t groups = summarizer->grouping->groups.count;
    Extent *extents = arena_array(summarizer->arena, Extent, groups + 1);
    const Line *line = tpu_marker_line(plane);
    if (!line)
        return NULL;
    LINE_EACH(event, summarizer->trace, line) {
        if (event->group == GROUP_NONE)
            continue;
        Extent *extent = &extents[event->group];
        Extent own = {{event->start_ps, event_end_ps(event)},
                      event_device_span(summarizer->trace, plane, event),
                      true};
        *extent = extent->present ? (Extent){span_hull(extent->recorded, own.recorded),
                                             span_hull(extent->device, own.device), true}
                                  : own;
    }
    /* An inferred step lasts until its program starts again. */
    for (size_t i = 0; summarizer->grouping->inferred_from && i < groups; i++) {
        extents[i].present &= extents[i + 1].present;
        extents[i].recorded.end_ps = extents[i + 1].recorded.start_ps;
        extents[i].device.end_ps = extents[i + 1].device.start_ps;
    }
    return extents;
}

static int64_t *host_input_by_group(const Summarizer *summarizer)
{
    int64_t *input_ps = g_new0(int64_t, summarizer->grouping->groups.count + 1);
    const Event *events = summarizer->trace->events;
    VEC_EACH(line, &summarizer->host->lines) {
        for (uint32_t i = line->first; i < line->end;) {
            bool waits =
                event_info(summarizer->grouping, &events[i])->meaning == MEANING_INPUT_WAIT;
            if (waits && events[i].group != GROUP_NONE)
                input_ps[events[i].group] += events[i].duration_ps;
            i = waits ? events[i].after : i + 1;
        }
    }
    return input_ps;
}

/* Lists the core's categories, IDLE first, and returns the place there of each of the trace's. */
static uint32_t *list_categories(const Summarizer *summarizer, const CoreSource *core)
{
    uint32_t *places = g_new0(uint32_t, summarizer->tpu_categories.texts.count);
    MESSAGE_APPEND(summarizer->arena, core->out, categories, "IDLE");
    VEC_EACH(op, &core->tpu_ops) {
        uint32_t *place = &places[summarizer->tpu_category_of_type[op->event->type]];
        if (*place)
            continue;
        *place = core->out->n_categories;
        MESSAGE_APPEND(summarizer->arena, core->out, categories,
                       tpu_category(summarizer, op->event->type));
    }
    return places;
}

/* With no infeed op, a core that idles while its host waits for input is waiting for that input. */
static void total_by_kind(const Podprof__Core *core, Podprof__CoreStep *step, int64_t host_input_ps)
{
    int64_t idle_ps = step->duration_ps;
    for (size_t i = 1; i < core->n_categories; i++) {
        step->time_ps[tpu_time_kind(core->categories[i])] += step->category_ps[i];
        idle_ps -= step->category_ps[i];
    }
    step->category_ps[0] = idle_ps = MAX(idle_ps, 0);
    if (!step->time_ps[TIME_DEVICE_WAIT_HOST])
        step->time_ps[TIME_HOST_WAIT_INPUT] = MIN(idle_ps, host_input_ps);
    step->time_ps[TIME_UNKNOWN] = idle_ps - step->time_ps[TIME_HOST_WAIT_INPUT];
}

/* Ops take the group of the step that they start in. */
static void measure_core(Summarizer *summarizer, const CoreSource *core, const Extent *extents,
                         const int64_t *shared_ps, const int64_t *host_input_ps)
{
    g_autofree uint32_t *places = list_categories(summarizer, core);
    size_t next = 0;
    for (uint32_t group = 0; group < summarizer->grouping->groups.count; group++) {
        const Extent *extent = &extents[group];
        /* Inferred steps follow one another without a gap, so they cannot be stretched. */
        int64_t duration_ps = core->out->is_sparse_core || summarizer->grouping->inferred_from
                                  ? span_length(extent->device)
                                  : shared_ps[group];
        if (!extent->present || shared_ps[group] <= 0 || duration_ps <= 0)
            continue;
        int64_t begin_ps = extent->recorded.start_ps;
        Podprof__CoreStep *step =
            add_core_step(summarizer, core->out, group, (Span){begin_ps, begin_ps + duration_ps});
        step->n_category_ps = core->out->n_categories;
        step->category_ps = arena_array(summarizer->arena, int64_t, step->n_category_ps);
        for (; next < core->tpu_ops.count; next++) {
            const TpuOp *op = &core->tpu_ops.at[next];
            if (op->event->start_ps >= extent->recorded.end_ps)
                break;
            if (op->event->start_ps < begin_ps)
                continue;
            op->event->group = group;
            step->category_ps[places[summarizer->tpu_category_of_type[op->event->type]]] +=
                op->self_ps;
        }
        total_by_kind(core->out, step, core->out->is_sparse_core ? 0 : host_input_ps[group]);
    }
}

void tpu_measure_steps(Summarizer *summarizer)
{
    size_t groups = summarizer->grouping->groups.count, cores = summarizer->cores.count;
    g_autofree Extent **extents = g_new(Extent *, cores);
    g_autofree int64_t *host_input_ps = host_input_by_group(summarizer);
    /* TensorCores share the longest one's duration; -1 marks a step that one of them lacks. */
    g_autofree int64_t *shared_ps = g_new0(int64_t, groups + 1);
    for (size_t i = 0; i < cores; i++) {
        const CoreSource *core = &summarizer->cores.at[i];
        extents[i] = find_extents(summarizer, core->plane);
        bool has_steps = false;
        for (size_t group = 0; extents[i] && group < groups; group++)
            has_steps |= extents[i][group].present;
        for (size_t group = 0; has_steps && !core->out->is_sparse_core && group < groups; group++) {
            const Extent *extent = &extents[i][group];
            int64_t own_ps = span_length(extent->device);
            shared_ps[group] =
                extent->present && shared_ps[group] >= 0 ? MAX(shared_ps[group], own_ps) : -1;
        }
    }
    for (size_t i = 0; i < cores; i++) {
        if (extents[i])
            measure_core(summarizer, &summarizer->cores.at[i], extents[i], shared_ps,
                         host_input_ps);
    }
}
