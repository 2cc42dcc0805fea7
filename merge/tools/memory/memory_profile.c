/* Each allocator's use over time, and what it held at its peak. */
#include "merge/tools/memory/memory_events.h"
#include "merge/tools/selection.h"
#include "proto/message.h"

enum { TIMELINE_POINTS = 1000, PROFILE_VERSION = 1 };

typedef Xprof__PerAllocatorMemoryProfile AllocatorProfile;

/* Each point is the highest of its stretch, so no peak is sampled away. */
static void add_timeline(Arena *arena, AllocatorProfile *profile, const Allocator *allocator)
{
    size_t count = allocator->events.count, points = MIN(count, TIMELINE_POINTS);
    for (size_t point = 0; point < points; point++) {
        const MemoryEvent *first = allocator->events.at + point * count / points, *highest = first;
        const MemoryEvent *end = allocator->events.at + (point + 1) * count / points;
        for (const MemoryEvent *event = first; event != end; event++)
            highest = event->bytes_in_use > highest->bytes_in_use ? event : highest;
        MESSAGE_APPEND(arena, profile, sampled_timeline_snapshots,
                       memory_snapshot(arena, allocator, highest));
    }
}

static const MemoryEvent *add_summary(Arena *arena, AllocatorProfile *profile,
                                      const Allocator *allocator)
{
    const MemoryEvent *peak = allocator->events.at;
    VEC_EACH(event, &allocator->events) {
        peak = event->bytes_in_use >= peak->bytes_in_use ? event : peak;
    }
    Xprof__MemoryProfileSnapshot *snapshot = memory_snapshot(arena, allocator, peak);
    Xprof__MemoryProfileSummary *summary = MESSAGE_NEW(arena, xprof__memory_profile_summary);
    summary->peak_bytes_usage_lifetime = allocator->lifetime_peak_bytes;
    summary->peak_stats = snapshot->aggregation_stats;
    summary->peak_stats->peak_bytes_in_use = peak->bytes_in_use;
    summary->peak_stats_time_ps = snapshot->time_offset_ps;
    summary->memory_capacity =
        (uint64_t)peak->bytes_in_use + summary->peak_stats->free_memory_bytes;
    profile->profile_summary = summary;
    return peak;
}

/* A row of the peak's table: a recorded allocation, or else an index into the special ones. */
typedef struct {
    const Xprof__MemoryActivityMetadata *block;
    Xprof__MemoryProfileSnapshot *snapshot;
    int64_t special_index;
} Held;

typedef VEC(Held) HeldList;

static int compare_blocks(const Xprof__MemoryActivityMetadata *a,
                          const Xprof__MemoryActivityMetadata *b)
{
    return COMPARE(b->allocation_bytes, a->allocation_bytes)
               ?: COMPARE(b->requested_bytes, a->requested_bytes)
               ?: strcmp(a->tf_op_name, b->tf_op_name)
               ?: strcmp(a->region_type, b->region_type)
               ?: strcmp(a->data_type, b->data_type)
               ?: strcmp(a->tensor_shape, b->tensor_shape);
}

static int by_falling_size(const void *left, const void *right)
{
    const Held *a = left, *b = right;
    return compare_blocks(a->block, b->block) ?: COMPARE(a->block->address, b->block->address);
}

static void add_special(Arena *arena, AllocatorProfile *profile, HeldList *held, int64_t bytes,
                        char *name, char *region)
{
    if (bytes <= 0)
        return;
    Xprof__MemoryActivityMetadata *block =
        MESSAGE_ADD(arena, profile, special_allocations, xprof__memory_activity_metadata);
    block->memory_activity = XPROF__MEMORY_ACTIVITY__ALLOCATION;
    block->requested_bytes = block->allocation_bytes = bytes;
    block->tf_op_name = name;
    block->step_id = -1;
    block->region_type = region;
    block->data_type = "INVALID";
    block->tensor_shape = "unknown";
    VEC_PUSH(held, (Held){block, NULL, profile->n_special_allocations - 1});
}

static void add_peak_table(Arena *arena, AllocatorProfile *profile, const Allocator *allocator,
                           const MemoryEvent *peak)
{
    const Xprof__MemoryAggregationStats *stats = profile->profile_summary->peak_stats;
    uint64_t unexplained = stats->heap_allocated_bytes;
    HeldList held = {0};
    for (const MemoryEvent *event = allocator->events.at; event <= peak; event++) {
        if (!event->allocates || (event->partner && event->partner <= peak))
            continue;
        Xprof__MemoryProfileSnapshot *snapshot = memory_snapshot(arena, allocator, event);
        VEC_PUSH(&held, (Held){snapshot->activity_metadata, snapshot, -1});
        unexplained -= snapshot->activity_metadata->allocation_bytes;
    }
    add_special(arena, profile, &held, unexplained, "allocated before the capture",
                "persist/dynamic");
    add_special(arena, profile, &held, stats->stack_reserved_bytes, "stack", "stack");
    VEC_SORT(&held, by_falling_size);
    Xprof__ActiveAllocation *row = NULL;
    VEC_EACH(item, &held) {
        if (!row || compare_blocks(item[-1].block, item->block) != 0) {
            row = MESSAGE_ADD(arena, profile, active_allocations, xprof__active_allocation);
            row->special_index = item->special_index;
            row->snapshot_index = -1 - item->special_index;
            if (item->snapshot) {
                row->snapshot_index = profile->n_memory_profile_snapshots;
                MESSAGE_APPEND(arena, profile, memory_profile_snapshots, item->snapshot);
            }
        }
        row->num_occurrences++;
    }
    VEC_FREE(&held);
}

static Xprof__MemoryPeak *add_allocator(const ToolCall *call, Xprof__MemoryProfile *pod_profile,
                                        const PodTrace *trace, const Allocator *allocator)
{
    Arena *arena = call->arena;
    Xprof__MemoryProfile__MemoryProfilePerAllocatorEntry *entry =
        MESSAGE_ADD(arena, pod_profile, memory_profile_per_allocator,
                    xprof__memory_profile__memory_profile_per_allocator_entry);
    entry->key = call->pod->traces.count > 1
                     ? arena_printf(arena, "%s/%s", trace->name, allocator->name)
                     : arena_strdup(arena, allocator->name);
    MESSAGE_APPEND(arena, pod_profile, memory_ids, entry->key);
    AllocatorProfile *profile = MESSAGE_NEW(arena, xprof__per_allocator_memory_profile);
    entry->value = profile;
    add_timeline(arena, profile, allocator);
    add_peak_table(arena, profile, allocator, add_summary(arena, profile, allocator));

    Xprof__MemoryPeak *peak = MESSAGE_NEW(arena, xprof__memory_peak);
    peak->trace = trace->name;
    peak->memory_id = entry->key;
    peak->peak_bytes = profile->profile_summary->peak_stats->peak_bytes_in_use;
    peak->capacity_bytes = profile->profile_summary->memory_capacity;
    return peak;
}

static Xprof__MemoryPeak *higher(Xprof__MemoryPeak *so_far, Xprof__MemoryPeak *peak)
{
    return !so_far || peak->peak_bytes > so_far->peak_bytes ? peak : so_far;
}

static void add_trace(ToolCall *call, Xprof__MemoryProfile *profile, const PodTrace *source)
{
    g_autoptr(Trace) trace = tool_open_trace(call, source->input);
    if (!trace)
        return;
    profile->num_hosts++;
    g_autoptr(GPtrArray) allocators = memory_allocators(call->pod, source, trace);
    Xprof__MemoryPeak *peak = NULL;
    for (size_t i = 0; i < allocators->len; i++)
        peak = higher(peak, add_allocator(call, profile, source, allocators->pdata[i]));
    if (peak) {
        MESSAGE_APPEND(call->arena, profile, peaks, peak);
        profile->highest_peak = higher(profile->highest_peak, peak);
    } else {
        MESSAGE_APPEND(call->arena, profile, traces_without_events, source->name);
    }
}

static bool run(ToolCall *call, GError **error)
{
    const bool *chosen = select_traces(call, error);
    if (!chosen)
        return false;
    Xprof__MemoryProfile *profile = MESSAGE_NEW(call->arena, xprof__memory_profile);
    profile->version = PROFILE_VERSION;
    for (size_t i = 0; i < call->pod->traces.count; i++)
        if (chosen[i])
            add_trace(call, profile, &call->pod->traces.at[i]);
    if (!profile->num_hosts)
        return fail(error, "none of the raw traces could be read");
    return tool_print(call, profile);
}

const Tool memory_profile_tool = {
    .name = "memory_profile",
    .summary = "Each allocator's use over time and at its peak, and the pod's highest peak",
    .options = (const char *const[]){"hosts", NULL},
    .needs_pod = true,
    .run = run,
};
