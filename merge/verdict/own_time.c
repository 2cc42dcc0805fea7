#include "merge/verdict/own_time.h"

/* Transfers belong to all who take part. Where cores were not seen to meet, an idle core may be
 * waiting for the others. */
static int64_t counted_ns(const Graph *graph, const Segment *segment, int64_t from_ns,
                          int64_t to_ns)
{
    LabelKind kind = segment_kind(graph, segment);
    if (segment->in_pause || kind == LABEL(MEETING) || kind == LABEL(UNKNOWN) ||
        (kind == LABEL(IDLE) && !graph->is_coupled))
        return 0;
    return overlap_ns(segment->ready_ns, segment->end_ns, from_ns, to_ns);
}

static int64_t time_in(const Graph *graph, LaneRounds rounds, uint32_t segment)
{
    const Point *marks = rounds.lane->marks;
    int64_t taken_ns = rounds.taken_ns ? rounds.taken_ns[segment - rounds.lane->first] : 0;
    return MAX(counted_ns(graph, &graph->segments.at[segment], marks[rounds.first].time_ns,
                          marks[rounds.end].time_ns) -
                   taken_ns,
               0);
}

void own_time_by_round(const Graph *graph, const Lane *lane, double *own_ns)
{
    for (uint32_t round = 0; round < graph->rounds; round++) {
        own_ns[round] = 0;
        for (uint32_t i = lane->marks[round].segment; i <= lane->marks[round + 1].segment; i++)
            own_ns[round] += time_in(graph, (LaneRounds){lane, round, round + 1}, i);
    }
}

/* Time with one label before one collective. A cut gains only before the meeting that it delays. */
typedef struct {
    uint32_t label;
    double own_ns, model_ns;
} Place;

typedef struct {
    Index positions;
    VEC(Place) all;
    VEC(uint32_t) of_segment; /* of the rounds last tallied, from the last back */
} Places;

static void tally(const Graph *graph, LaneRounds rounds, double model_weight, Places *places)
{
    const Point *marks = rounds.lane->marks;
    uint64_t next_meeting = INDEX_NONE;
    places->of_segment.count = 0;
    for (uint32_t i = marks[rounds.end].segment + 1; i-- > marks[rounds.first].segment;) {
        const Segment *segment = &graph->segments.at[i];
        if (segment_kind(graph, segment) == LABEL(MEETING))
            next_meeting = (uint64_t)segment->turn << 32 | segment->label;
        uint32_t position =
            index_add(&places->positions, segment->label, next_meeting, places->all.count);
        if (position == places->all.count)
            VEC_PUSH(&places->all, (Place){segment->label});
        VEC_PUSH(&places->of_segment, position);
        places->all.at[position].model_ns += model_weight * time_in(graph, rounds, i);
        places->all.at[position].own_ns += model_weight ? 0 : time_in(graph, rounds, i);
    }
}

static double excess_ns(const Place *place)
{
    return MAX(place->own_ns - place->model_ns, 0);
}

static Excess largest_excess(const Places *places, uint32_t rounds)
{
    g_auto(Index) firsts = {0};
    g_autofree Place *sums = g_new0(Place, places->all.count + 1);
    VEC_EACH(place, &places->all) {
        Place *sum = &sums[index_add(&firsts, place->label, 0, firsts.count)];
        *sum = (Place){place->label, sum->own_ns + place->own_ns, sum->model_ns + place->model_ns};
    }
    const Place *largest = sums;
    for (const Place *sum = sums; sum < sums + firsts.count; sum++)
        largest = excess_ns(sum) > excess_ns(largest) ? sum : largest;
    return (Excess){largest->label, excess_ns(largest) / rounds, !largest->model_ns};
}

Excess own_time_cut_towards(const Graph *graph, LaneRounds slow, LaneRounds model, double total_ns,
                            Cuts *cuts)
{
    Places places = {0};
    tally(graph, model, (double)(slow.end - slow.first) / (model.end - model.first), &places);
    tally(graph, slow, 0, &places);
    double all_excess_ns = 0;
    VEC_EACH(place, &places.all)
        all_excess_ns += excess_ns(place);
    uint32_t segment = slow.lane->marks[slow.end].segment;
    VEC_EACH(position, &places.of_segment) {
        const Place *place = &places.all.at[*position];
        if (excess_ns(place) > 0)
            VEC_PUSH(cuts, (Cut){segment, total_ns * excess_ns(place) / all_excess_ns *
                                              time_in(graph, slow, segment) / place->own_ns});
        segment--;
    }
    Excess excess = largest_excess(&places, slow.end - slow.first);
    index_clear(&places.positions);
    VEC_FREE(&places.all);
    VEC_FREE(&places.of_segment);
    return excess;
}

void own_time_cut_evenly(const Graph *graph, LaneRounds rounds, double share, Cuts *cuts)
{
    const Point *marks = rounds.lane->marks;
    for (uint32_t i = marks[rounds.first].segment; i <= marks[rounds.end].segment; i++) {
        if (time_in(graph, rounds, i))
            VEC_PUSH(cuts, (Cut){i, share * time_in(graph, rounds, i)});
    }
}
