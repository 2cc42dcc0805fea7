#include "merge/tools/memory/memory_events.h"

#include <inttypes.h>

#include "common/text.h"
#include "merge/trace/stats.h"
#include "proto/message.h"

static bool is(Stat stat, const char *name)
{
    return strcmp(stat.name, name) == 0;
}

static void allocator_free(void *item)
{
    Allocator *allocator = item;
    VEC_FREE(&allocator->events);
    g_free(allocator->name);
    g_free(allocator);
}

/* Returns the allocator's name, which the caller owns. A TPU's is its number on the host. */
static char *read_event(const Trace *trace, MemoryEvent *event, int64_t *lifetime_peak)
{
    Stat stat, owner = {0};
    for (StatCursor stats = event_stats(trace, event->plane, event->event);
         stat_next(&stats, &stat);) {
        if (is(stat, "bytes_reserved") || is(stat, "bytes_allocated"))
            event->bytes_in_use += stat.bits;
        else if (is(stat, "peak_bytes_in_use"))
            *lifetime_peak = stat.bits;
        else if (is(stat, "addr"))
            event->address = stat.bits;
        else if (is(stat, "allocator_name") || is(stat, "index_on_host") ||
                 is(stat, "device_ordinal"))
            owner = stat;
    }
    if (owner.kind == XSTAT_INT || owner.kind == XSTAT_UINT)
        return g_strdup_printf("%" PRIu64, owner.bits);
    size_t size = wire_size(owner.text);
    return g_utf8_make_valid(size ? (const char *)owner.text.at : "", size);
}

static void add_event(GPtrArray *allocators, GHashTable *by_name, const Allocator *blank,
                      MemoryEvent event)
{
    int64_t lifetime_peak = 0;
    g_autofree char *name = read_event(blank->trace, &event, &lifetime_peak);
    Allocator *allocator = g_hash_table_lookup(by_name, name);
    if (!allocator) {
        allocator = g_memdup2(blank, sizeof *blank);
        allocator->name = g_steal_pointer(&name);
        g_ptr_array_add(allocators, allocator);
        g_hash_table_insert(by_name, allocator->name, allocator);
    }
    allocator->lifetime_peak_bytes = MAX(allocator->lifetime_peak_bytes, lifetime_peak);
    VEC_PUSH(&allocator->events, event);
}

static int by_time(const void *left, const void *right)
{
    const Event *a = ((const MemoryEvent *)left)->event, *b = ((const MemoryEvent *)right)->event;
    return COMPARE(a->start_ps, b->start_ps) ?: COMPARE(a, b);
}

static int by_name(const void *left, const void *right)
{
    return text_compare_natural((*(Allocator *const *)left)->name,
                                (*(Allocator *const *)right)->name);
}

/* A new allocation at an address also ends the last one, whose release was not recorded. */
static void pair_events(Allocator *allocator)
{
    g_autoptr(GHashTable) live = g_hash_table_new(g_int64_hash, g_int64_equal);
    VEC_EACH(event, &allocator->events) {
        MemoryEvent *allocation = g_hash_table_lookup(live, &event->address);
        if (allocation)
            allocation->partner = event;
        if (event->allocates) {
            g_hash_table_insert(live, &event->address, event);
        } else {
            event->partner = allocation;
            g_hash_table_remove(live, &event->address);
        }
    }
}

GPtrArray *memory_allocators(const Pod *pod, const PodTrace *source, const Trace *trace)
{
    GPtrArray *allocators = g_ptr_array_new_with_free_func(allocator_free);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    const Allocator blank = {.pod = pod, .source = source, .trace = trace};
    VEC_EACH(plane, &trace->planes) {
        if (plane->kind != PLANE_HOST)
            continue;
        VEC_EACH(line, &plane->lines) {
            LINE_EACH(event, trace, line) {
                bool allocates = g_str_equal(event_name(trace, event), "MemoryAllocation");
                if (allocates || g_str_equal(event_name(trace, event), "MemoryDeallocation"))
                    add_event(allocators, named, &blank, (MemoryEvent){plane, event, allocates});
            }
        }
    }
    g_ptr_array_sort(allocators, by_name);
    for (size_t i = 0; i < allocators->len; i++) {
        Allocator *allocator = allocators->pdata[i];
        VEC_SORT(&allocator->events, by_time);
        pair_events(allocator);
    }
    return allocators;
}

/* TensorFlow's DataType. */
static char *data_type_name(Arena *arena, uint64_t type)
{
    static char *const names[] = {
        "INVALID",  "float",     "double",  "int32",       "uint8",        "int16",  "int8",
        "string",   "complex64", "int64",   "bool",        "qint8",        "quint8", "qint32",
        "bfloat16", "qint16",    "quint16", "uint16",      "complex128",   "half",   "resource",
        "variant",  "uint32",    "uint64",  "float8_e5m2", "float8_e4m3fn"};
    return type < G_N_ELEMENTS(names) ? names[type] : arena_printf(arena, "type %" PRIu64, type);
}

static void describe_block(Arena *arena, const Trace *trace, const MemoryEvent *event,
                           Xprof__MemoryActivityMetadata *block)
{
    Stat stat;
    for (StatCursor stats = event_stats(trace, event->plane, event->event);
         stat_next(&stats, &stat);) {
        if (is(stat, "requested_bytes"))
            block->requested_bytes = stat.bits;
        else if (is(stat, "allocation_bytes"))
            block->allocation_bytes = stat.bits;
        else if (is(stat, "tf_op"))
            block->tf_op_name = text_from_wire(arena, stat.text);
        else if (is(stat, "region_type"))
            block->region_type = text_from_wire(arena, stat.text);
        else if (is(stat, "data_type"))
            block->data_type = data_type_name(arena, stat.bits);
        else if (is(stat, "shape"))
            block->tensor_shape = text_from_wire(arena, stat.text);
    }
}

/* The exported number of the step that the trace's first core was in, or -1. */
static int64_t step_at(const Allocator *allocator, int64_t time_ps)
{
    const PodTrace *source = allocator->source;
    if (source->first_core == source->end_core)
        return -1;
    const Podprof__Core *core = allocator->pod->cores.at[source->first_core].data;
    size_t low = 0, high = core->n_steps;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (core->steps[middle]->begin_ps <= time_ps)
            low = middle + 1;
        else
            high = middle;
    }
    const Podprof__CoreStep *step = low ? core->steps[low - 1] : NULL;
    if (!step || time_ps > step->begin_ps + step->duration_ps)
        return -1;
    uint32_t position = source->pod_steps[step->step];
    return position == INDEX_NONE ? -1 : (int64_t)allocator->pod->steps.at[position].number;
}

Xprof__MemoryProfileSnapshot *memory_snapshot(Arena *arena, const Allocator *allocator,
                                              const MemoryEvent *event)
{
    StatCursor stats = event_stats(allocator->trace, event->plane, event->event);
    Xprof__MemoryAggregationStats *state = MESSAGE_NEW(arena, xprof__memory_aggregation_stats);
    state->stack_reserved_bytes = stat_find(stats, "bytes_reserved").bits;
    state->heap_allocated_bytes = stat_find(stats, "bytes_allocated").bits;
    state->free_memory_bytes = stat_find(stats, "bytes_available").bits;
    state->fragmentation = stat_number(stat_find(stats, "fragmentation"));
    state->peak_bytes_in_use = stat_find(stats, "peak_bytes_in_use").bits;

    Xprof__MemoryActivityMetadata *block = MESSAGE_NEW(arena, xprof__memory_activity_metadata);
    block->memory_activity = event->allocates ? XPROF__MEMORY_ACTIVITY__ALLOCATION
                                              : XPROF__MEMORY_ACTIVITY__DEALLOCATION;
    block->address = event->address;
    block->step_id = step_at(allocator, event->event->start_ps);
    describe_block(arena, allocator->trace,
                   !event->allocates && event->partner ? event->partner : event, block);

    Xprof__MemoryProfileSnapshot *snapshot = MESSAGE_NEW(arena, xprof__memory_profile_snapshot);
    snapshot->time_offset_ps = event->event->start_ps + allocator->source->shift_ps;
    snapshot->aggregation_stats = state;
    snapshot->activity_metadata = block;
    return snapshot;
}
