#include "merge/trace/steps/cadence.h"

void cadences_add(Cadences *cadences, const Line *line, const Event *event)
{
    uint32_t position =
        index_add(&cadences->positions, line->first, event->type, cadences->all.count);
    if (position == cadences->all.count)
        VEC_PUSH(&cadences->all, (Cadence){line, event->type, 0, event->start_ps});
    Cadence *cadence = &cadences->all.at[position];
    double gap = event->start_ps - cadence->last_start_ps;
    cadence->count++;
    cadence->last_start_ps = event->start_ps;
    cadence->busy_ps += event->duration_ps;
    cadence->gap_sum += gap;
    cadence->gap_square_sum += gap * gap;
    cadences->most_repeats = MAX(cadences->most_repeats, cadence->count);
}

const Cadence *cadences_best(const Cadences *cadences, double max_irregularity)
{
    const Cadence *best = NULL;
    double best_score = 0;
    VEC_EACH(cadence, &cadences->all) {
        if (cadence->count < MIN_REPEATS || cadence->gap_sum <= 0)
            continue;
        double gaps = cadence->count - 1, mean = cadence->gap_sum / gaps;
        double irregularity = cadence->gap_square_sum / gaps / (mean * mean) - 1;
        /* Small programs that run in bursts within a step add up, but are far from regular. */
        double score = cadence->busy_ps / ((1 + irregularity) * (1 + irregularity));
        if (irregularity <= max_irregularity && score > best_score) {
            best = cadence;
            best_score = score;
        }
    }
    return best;
}

void cadences_clear(Cadences *cadences)
{
    VEC_FREE(&cadences->all);
    index_clear(&cadences->positions);
}
