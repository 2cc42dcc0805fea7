#include "merge/import/kineto/memory.h"

typedef struct {
    int64_t time_ns;
    MemoryChange *change;
} TimedChange;

static int compare_changes(const void *left, const void *right)
{
    const TimedChange *a = left, *b = right;
    return COMPARE(a->change->device, b->change->device) ?: COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->change, b->change);
}

void recording_total_memory(Recording *recording)
{
    VEC(TimedChange) changes = {0};
    VEC_EACH(track, &recording->tracks) {
        VEC_EACH(event, &track->events) {
            if (event->category == CATEGORY_MEMORY &&
                recording->memory_changes.at[event->detail].allocated < 0)
                VEC_PUSH(&changes, (TimedChange){event->start_ns,
                                                 &recording->memory_changes.at[event->detail]});
        }
    }
    VEC_SORT(&changes, compare_changes);
    for (size_t first = 0, end = 0; first < changes.count; first = end) {
        int64_t device = changes.at[first].change->device, total = 0, lowest = 0;
        for (; end < changes.count && changes.at[end].change->device == device; end++) {
            total += changes.at[end].change->bytes;
            changes.at[end].change->allocated = total;
            lowest = MIN(lowest, total);
        }
        for (size_t i = first; i < end; i++)
            changes.at[i].change->allocated -= lowest;
    }
    VEC_FREE(&changes);
}
