/* A trace's ledger: its lanes, and what may be missing from them. */
#include "merge/dialect/xla.h"
#include "merge/summary/device/device_kind.h"
#include "merge/summary/ledger/core_lane.h"

#define MIN_GRAIN_PS INT64_C(10000000)

enum { GRAINS_PER_STEP = 256, STEPS_ASSUMED = 16 };

static int64_t choose_grain_ps(const Summarizer *summarizer)
{
    size_t steps = summarizer->profile->n_steps;
    const Span *spans = summarizer->step_spans;
    int64_t step_ps = steps ? (spans[steps - 1].end_ps - spans[0].start_ps) / (int64_t)steps
                            : summarizer->trace->window_ps / STEPS_ASSUMED;
    return MAX(step_ps / GRAINS_PER_STEP, MIN_GRAIN_PS);
}

static bool device_dropped_events(const Trace *trace, const Plane *plane)
{
    for (uint32_t type = plane->first_type; type < plane->end_type; type++) {
        if (xla_event_marks_drop(trace->types.at[type].name))
            return true;
    }
    return stat_number(stat_find(plane_stats(plane), "dropped_traces")) > 0;
}

static bool events_were_dropped(const Trace *trace)
{
    VEC_EACH(plane, &trace->planes) {
        if (plane_is_device(plane) && device_dropped_events(trace, plane))
            return true;
    }
    return xla_notes_report_drop(trace->warnings.at, trace->warnings.count) ||
           xla_notes_report_drop(trace->errors.at, trace->errors.count);
}

static bool device_is_missing(const Summarizer *summarizer)
{
    VEC_EACH(line, &summarizer->host->lines) {
        if ((line->meanings & MEANING_BIT(MEANING_TPU_ENQUEUE)) || (line->flags & EVENT_CORRELATED))
            return summarizer->device->runs_on_host;
    }
    return false;
}

static double loader_busy_share(const Summarizer *summarizer)
{
    const Event *events = summarizer->trace->events;
    int64_t most_ps = 0;
    VEC_EACH(line, &summarizer->host->lines) {
        if (!(line->meanings & MEANING_BIT(MEANING_BUFFER_PRODUCE)))
            continue;
        int64_t busy_ps = 0;
        for (uint32_t i = line->first; i < line->end;) {
            bool makes =
                event_info(summarizer->grouping, &events[i])->meaning == MEANING_BUFFER_PRODUCE;
            busy_ps += makes ? events[i].duration_ps : 0;
            i = makes ? events[i].after : i + 1;
        }
        most_ps = MAX(most_ps, busy_ps);
    }
    return (double)most_ps / MAX(summarizer->trace->window_ps, 1);
}

static uint32_t count_devices(const Summarizer *summarizer)
{
    uint32_t count = 1;
    VEC_EACH(run, &summarizer->grouping->runs)
        count = MAX(count, run->device + 1);
    return count;
}

void summarize_ledger(Summarizer *summarizer)
{
    const Trace *trace = summarizer->trace;
    g_auto(LedgerWriter) writer = ledger_writer_new(summarizer->arena, choose_grain_ps(summarizer));
    Podprof__Ledger *ledger = summarizer->profile->ledger = writer.ledger;
    ledger->end_ns = MIN(trace->window_ps, trace->requested_ps ?: INT64_MAX) / PS_PER_NS;
    ledger->events_dropped = events_were_dropped(trace);
    ledger->cut_short = trace->is_cut_short;
    ledger->device_missing = device_is_missing(summarizer);
    ledger->loader_busy_share = loader_busy_share(summarizer);
    bool is_direct = summarizer->grouping->direct_loop, on_host = summarizer->device->runs_on_host;
    ledger->links_are_recorded = is_direct && !on_host;
    HostPieces host = host_pieces_list(summarizer, &writer);
    if (!is_direct || !on_host)
        host_lane_write(summarizer, &writer, &host);
    uint32_t devices = ledger->cut_short ? 0 : count_devices(summarizer);
    VEC_EACH(core, &summarizer->cores) {
        for (uint32_t i = 0; i < devices && !core->out->is_sparse_core && !ledger->device_missing;
             i++)
            core_lane_write(summarizer, &writer, &host, core, i);
    }
    VEC_FREE(&host);
}
