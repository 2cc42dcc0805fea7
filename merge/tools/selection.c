#include "merge/tools/selection.h"

#include "common/host_list.h"

enum { MAX_HOSTS = 1 << 20 };

bool select_limit(const ToolCall *call, size_t *limit, GError **error)
{
    const char *text = tool_option(call, "limit");
    guint64 number = SIZE_MAX;
    if (text && !g_ascii_string_to_unsigned(text, 10, 1, SIZE_MAX, &number, NULL))
        return fail_usage(error, "limit takes a number of rows, not '%s'", text);
    *limit = number;
    return true;
}

static bool choose(const Pod *pod, const char *name, bool *chosen)
{
    bool found = false;
    for (size_t i = 0; i < pod->traces.count; i++) {
        const PodTrace *trace = &pod->traces.at[i];
        const Podprof__TraceRecord *record = trace->input->record;
        if (g_str_equal(name, trace->name) || (record && g_str_equal(name, record->host)))
            found = chosen[i] = true;
    }
    return found;
}

const bool *select_traces(const ToolCall *call, GError **error)
{
    const Pod *pod = call->pod;
    const char *list = tool_option(call, "hosts");
    bool *chosen = arena_array(call->arena, bool, pod->traces.count);
    if (!list)
        return memset(chosen, true, pod->traces.count * sizeof *chosen);
    /* A name may itself hold brackets, commas or spaces. */
    if (choose(pod, list, chosen))
        return chosen;
    g_auto(GStrv) names = host_list_expand(list, MAX_HOSTS, error);
    if (!names)
        return NULL;
    char **name = names;
    while (*name && choose(pod, *name, chosen))
        name++;
    if (!*name && name != names)
        return chosen;
    fail_usage(error, "there is no trace or host '%s'; the traces run from '%s' to '%s'",
               *name ?: "", pod->traces.at[0].name, VEC_LAST(&pod->traces).name);
    return NULL;
}

bool select_step_numbers(const ToolCall *call, StepRange *steps, GError **error)
{
    const char *text = tool_option(call, "steps");
    *steps = (StepRange){!text};
    if (!text)
        return true;
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    guint64 first, last;
    if (!ends[0] || !g_ascii_string_to_unsigned(ends[0], 10, 0, UINT32_MAX, &first, NULL) ||
        !g_ascii_string_to_unsigned(ends[1] ?: ends[0], 10, first, UINT32_MAX, &last, NULL))
        return fail_usage(error, "steps takes a number or a rising range like 100-105, not '%s'",
                          text);
    *steps = (StepRange){false, (int64_t)first, (int64_t)last};
    return true;
}

static void widen(TimeRange *range, int64_t begin_ps, int64_t end_ps)
{
    *range = (TimeRange){MIN(range->begin_ps, begin_ps), MAX(range->end_ps, end_ps)};
}

static void explain_missing_steps(const Pod *pod, const char *text, GError **error)
{
    if (pod->steps.count)
        fail_usage(error, "there is no step %s; the steps run from %u to %u", text,
                   pod->steps.at[0].number, VEC_LAST(&pod->steps).number);
    else
        fail_usage(error, "these traces have no steps; leave the option out");
}

const TimeRange *select_steps(const ToolCall *call, GError **error)
{
    const Pod *pod = call->pod;
    const char *text = tool_option(call, "steps");
    const TimeRange never = {INT64_MAX, INT64_MIN}, always = {INT64_MIN, INT64_MAX};
    TimeRange *ranges = arena_array(call->arena, TimeRange, pod->traces.count), whole = never;
    for (size_t i = 0; i < pod->traces.count; i++)
        ranges[i] = text ? never : always;
    if (!text)
        return ranges;
    StepRange steps;
    if (!select_step_numbers(call, &steps, error))
        return NULL;
    VEC_EACH(step, &pod->steps) {
        if (step->number < steps.first || step->number > steps.last)
            continue;
        VEC_EACH(cell, &step->cells) {
            uint32_t trace = pod->cores.at[cell->core].trace;
            int64_t begin_ps = cell->data->begin_ps + pod->traces.at[trace].shift_ps;
            widen(&ranges[trace], begin_ps, begin_ps + cell->data->duration_ps);
            widen(&whole, begin_ps, begin_ps + cell->data->duration_ps);
        }
    }
    if (whole.begin_ps > whole.end_ps) {
        explain_missing_steps(pod, text, error);
        return NULL;
    }
    for (size_t i = 0; i < pod->traces.count; i++)
        if (ranges[i].begin_ps > ranges[i].end_ps)
            ranges[i] = whole;
    return ranges;
}
