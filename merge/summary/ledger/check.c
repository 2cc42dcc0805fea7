#include "merge/summary/ledger/check.h"

#include "merge/summary/ledger/label.h"

/* Any time that a trace can hold; sums of such times cannot overflow. */
#define MAX_TIME_NS ((uint64_t)INT64_MAX / PS_PER_NS)

static bool sum_fits(const uint64_t *times_ns, size_t count)
{
    uint64_t room_ns = MAX_TIME_NS;
    for (size_t i = 0; i < count; room_ns -= times_ns[i++]) {
        if (times_ns[i] > room_ns)
            return false;
    }
    return true;
}

static bool all_below(const uint32_t *values, size_t count, size_t limit)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] >= limit)
            return false;
    }
    return true;
}

static bool calls_are_whole(const Podprof__Lane *lane, size_t launches, size_t names)
{
    size_t calls = lane->n_call_names;
    for (size_t i = 0; i < lane->n_call_lengths_ns; i++) {
        if (lane->call_lengths_ns[i] > MAX_TIME_NS)
            return false;
    }
    return (!lane->n_call_folded_ns || lane->n_call_folded_ns == calls) &&
           sum_fits(lane->call_folded_ns, lane->n_call_folded_ns) &&
           lane->n_call_launches == calls && lane->n_calls_before == calls &&
           lane->n_calls_after == calls && lane->n_call_end_gaps_ns == calls &&
           lane->n_call_lengths_ns == calls && sum_fits(lane->call_end_gaps_ns, calls) &&
           all_below(lane->call_launches, calls, launches) &&
           all_below(lane->call_names, calls, names) &&
           all_below(lane->segment_calls, lane->n_segment_calls, calls);
}

static bool lane_is_whole(const Podprof__Profile *profile, const Podprof__Lane *lane,
                          size_t launches)
{
    const Podprof__Ledger *ledger = profile->ledger;
    if (lane->n_lengths_ns != lane->n_labels || !sum_fits(lane->lengths_ns, lane->n_labels) ||
        !all_below(lane->labels, lane->n_labels, ledger->n_labels))
        return false;
    size_t meetings = 0, idles = 0;
    for (size_t i = 0; i < lane->n_labels; i++) {
        meetings += ledger->labels[lane->labels[i]]->kind == LABEL(MEETING);
        idles += ledger->labels[lane->labels[i]]->kind == LABEL(IDLE);
    }
    return meetings == lane->n_segment_calls &&
           (!ledger->links_are_recorded || idles == lane->n_launch_leads_ns) &&
           calls_are_whole(lane, launches, profile->n_collective_names);
}

bool ledger_is_whole(const Podprof__Profile *profile)
{
    const Podprof__Ledger *ledger = profile->ledger;
    for (size_t i = 0; i < ledger->n_labels; i++) {
        if ((unsigned)ledger->labels[i]->kind > LABEL(UNTRACED))
            return false;
    }
    for (size_t i = 0; i < ledger->n_cores; i++) {
        const Podprof__Lane *lane = ledger->cores[i];
        if (lane->core >= profile->n_cores ||
            !lane_is_whole(profile, lane, profile->cores[lane->core]->n_launches))
            return false;
    }
    return (!ledger->host || lane_is_whole(profile, ledger->host, 0)) &&
           ledger->n_launch_gaps_ns % 2 == 0 &&
           sum_fits(ledger->launch_gaps_ns, ledger->n_launch_gaps_ns) &&
           ledger->end_ns <= (int64_t)MAX_TIME_NS;
}
