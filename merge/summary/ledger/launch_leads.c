#include "merge/summary/ledger/launch_leads.h"

/* The first on any stream that starts then or later, or NULL. `next` has a position for each. */
static const Event *next_kernel(const Trace *trace, const Plane *plane, uint32_t *next,
                                int64_t time_ps)
{
    const Event *first = NULL;
    VEC_EACH(line, &plane->lines) {
        uint32_t *i = &next[line - plane->lines.at];
        for (*i = MAX(*i, line->first); *i < line->end && trace->events[*i].start_ps < time_ps;)
            ++*i;
        if (*i < line->end && (!first || trace->events[*i].start_ps < first->start_ps))
            first = &trace->events[*i];
    }
    return first;
}

void lane_add_launch_leads(const Summarizer *summarizer, const LedgerWriter *writer,
                           const Plane *plane, Podprof__Lane *lane)
{
    g_autofree uint32_t *next = g_new0(uint32_t, plane->lines.count + 1);
    int64_t end_ns = 0;
    for (size_t i = 0; i < lane->n_labels; i++) {
        end_ns += lane->lengths_ns[i];
        if (ledger_kind(writer, lane->labels[i]) != LABEL(IDLE))
            continue;
        const Event *kernel = next_kernel(summarizer->trace, plane, next, end_ns * PS_PER_NS);
        Stat queued = kernel ? stat_find(event_stats(summarizer->trace, plane, kernel), "queued_ns")
                             : (Stat){0};
        /* What was launched before the window was launched at its start, at the latest. */
        int64_t launch_ns = queued.kind ? kernel->start_ps / PS_PER_NS - (int64_t)queued.bits : 0;
        MESSAGE_APPEND(writer->arena, lane, launch_leads_ns, CLAMP(end_ns - launch_ns, 0, end_ns));
    }
}
