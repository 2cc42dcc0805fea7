#include "worker/ranks/steps.h"

#include <stddef.h>
#include <unistd.h>

#define RECENT_TIME (5 * SECOND)

/* The oldest beats may be overwritten while they are read. */
enum { SAFE_BEATS = BEAT_COUNT - 64, FEWEST_RECENT_STEPS = 20 };

static int64_t oldest_step(const BeatsHeader *header)
{
    return MAX(MAX(header->first_comparable_step, header->steps - SAFE_BEATS), 0);
}

static Beat beat_of(const RankProcess *process, int64_t step)
{
    Beat beat = {0};
    off_t at = (off_t)(offsetof(Beats, beats) + step % BEAT_COUNT * sizeof beat);
    return pread(process->memory, &beat, sizeof beat, at) == sizeof beat ? beat : (Beat){0};
}

Podprof__StepParts *steps_recent(const RankProcess *process, Arena *arena)
{
    int64_t last = process->header.steps - 1, most = last - oldest_step(&process->header);
    if (most < 1)
        return NULL;
    int64_t count = MIN(FEWEST_RECENT_STEPS, most);
    Beat to = beat_of(process, last), from = beat_of(process, last - count);
    while (count < most && to.at - from.at < RECENT_TIME / 2) {
        count = MIN(2 * count, most);
        from = beat_of(process, last - count);
    }
    double divisor = (double)count * MILLISECOND;
    Podprof__StepParts *parts = MESSAGE_NEW(arena, podprof__step_parts);
    parts->step_ms = (double)(to.at - from.at) / divisor;
    parts->cpu_ms = (double)(to.cpu_ns - from.cpu_ns) / divisor;
    parts->input_ms = (double)(to.input_ns - from.input_ns) / divisor;
    parts->waiting_ms = (double)(to.results_ns - from.results_ns) / divisor;
    parts->compile_ms = (double)(to.compile_ns - from.compile_ns) / divisor;
    parts->gc_ms = (double)(to.gc_ns - from.gc_ns) / divisor;
    return parts;
}

void steps_take_new(const RankProcess *process, StepCursor *cursor, Arena *arena, Digest *digest)
{
    const BeatsHeader *header = &process->header;
    bool is_same_process = cursor->pid == process->pid;
    digest->steps_are_new =
        is_same_process && cursor->first_comparable_step != header->first_comparable_step;
    /* An earlier worker may have sent them. */
    int64_t read = cursor->pid ? (is_same_process ? cursor->steps : 0) : header->steps;
    int64_t step = MAX(read - 1, oldest_step(header));
    for (Beat previous = beat_of(process, step); ++step < header->steps;) {
        Beat beat = beat_of(process, step);
        MESSAGE_APPEND(arena, digest, steps_ms, (float)(beat.at - previous.at) / MILLISECOND);
        previous = beat;
    }
    *cursor = (StepCursor){process->pid, header->first_comparable_step, header->steps};
}
