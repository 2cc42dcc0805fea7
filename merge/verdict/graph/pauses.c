/* A pause is the time between two training programs in which all hosts run another one, such as an
 * evaluation or the barriers of a checkpoint. */
#include "merge/dialect/python.h"
#include "merge/verdict/graph/stages.h"

typedef struct {
    uint32_t lanes, rounds;         /* that have the label */
    uint32_t last_lane, last_round; /* plus one */
} Presence;

static void count_presence(const Graph *graph, const Lane *lane, Presence *presence)
{
    uint32_t round = 0, lane_number = lane - graph->lanes.at + 1;
    LANE_EACH(segment, graph, lane) {
        while (round <= graph->rounds && segment_start_ns(segment) >= lane->marks[round].time_ns)
            round++;
        Presence *own = &presence[segment->label];
        bool is_new_lane = own->last_lane != lane_number;
        own->lanes += is_new_lane;
        own->rounds += (is_new_lane || own->last_round != round) && round && round <= graph->rounds;
        own->last_lane = lane_number;
        own->last_round = round;
    }
}

static bool is_rare(const Graph *graph, const Presence *presence)
{
    return presence->rounds * 3.0 < presence->lanes * 2.0 * graph->rounds;
}

typedef struct {
    int64_t start_ns, other_end_ns, end_ns;
} Pause;

/* After the other program, what the host does in every step is for the next one. */
static void flag_pause(Graph *graph, uint32_t lane, Pause pause, const Presence *presence)
{
    const Lane *own = &graph->lanes.at[lane];
    uint32_t first = MAX(graph_point_at(graph, lane, pause.start_ns).segment, own->first + 1);
    for (uint32_t i = first; i < own->end; i++) {
        Segment *segment = &graph->segments.at[i];
        int64_t middle_ns = segment->end_ns - segment_own_ns(segment) / 2;
        if (middle_ns >= pause.end_ns)
            break;
        segment->in_pause |=
            middle_ns > pause.start_ns &&
            (middle_ns <= pause.other_end_ns ||
             (lane_is_host(own) && (is_rare(graph, &presence[segment->label]) ||
                                    segment_kind(graph, segment) == LABEL(UNTRACED))));
    }
}

static void find_on_core(Graph *graph, const Lane *lane, const Presence *presence)
{
    uint32_t host = graph->traces[lane->trace].host;
    const Segment *last = &graph->segments.at[lane->end - 1];
    Pause pause = {graph->segments.at[lane->first].end_ns, INT64_MIN};
    bool in_other = false;
    LANE_EACH(segment, graph, lane) {
        LabelKind kind = segment_kind(graph, segment);
        if (kind == LABEL(WORK))
            in_other = graph->labels.at[segment->label].is_other_program;
        if (!kind_runs_program(kind))
            continue;
        if (in_other)
            pause.other_end_ns = segment->end_ns;
        if (in_other && segment != last)
            continue;
        if (pause.other_end_ns != INT64_MIN) {
            pause.end_ns = in_other ? INT64_MAX : segment_start_ns(segment);
            flag_pause(graph, lane - graph->lanes.at, pause, presence);
            if (host != INDEX_NONE)
                flag_pause(graph, host, pause, presence);
        }
        pause = (Pause){segment->end_ns, INT64_MIN};
    }
}

void graph_find_pauses(Graph *graph)
{
    g_autofree Presence *presence = g_new0(Presence, graph->labels.count);
    size_t cores = 0;
    VEC_EACH(lane, &graph->lanes) {
        if (lane->marks)
            count_presence(graph, lane, presence);
        cores += lane->marks && !lane_is_host(lane);
    }
    VEC_EACH(entry, &graph->labels) {
        const Presence *own = &presence[entry - graph->labels.at];
        entry->is_other_program = entry->label->kind == LABEL(WORK) && entry->label->name[0] &&
                                  own->lanes * 2 > cores && is_rare(graph, own) &&
                                  !python_name_suggests_training(entry->label->name);
    }
    VEC_EACH(lane, &graph->lanes) {
        if (!lane_is_host(lane))
            find_on_core(graph, lane, presence);
    }
}
