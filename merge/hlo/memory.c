#include "merge/hlo/memory.h"

#include <inttypes.h>

/* Buffers that share memory count their references on the one that first took it, the owner. */
typedef struct Holding Holding;
struct Holding {
    Holding *owner;
    const HloBuffer *buffer;
    size_t references;
    HloLifetime *lifetime;
};

const HloBuffer *hlo_permanent_buffer(const HloAllocation *allocation, int64_t space)
{
    const HloBuffer *largest = NULL;
    if (allocation->space == space && hlo_allocation_is_permanent(allocation) &&
        !allocation->is_thread_local)
        for (size_t i = 0; i < allocation->buffer_count; i++)
            if (allocation->buffers[i]->size > (largest ? largest->size : 0))
                largest = allocation->buffers[i];
    return largest;
}

/* Traces do not reliably state their allocation, so it is taken from the first buffer. */
static const HloAllocation *allocation_of(const HloHeapTrace *trace)
{
    return trace->event_count ? trace->events[0].buffer->allocation : NULL;
}

/* Traces share no time line, so one is replayed: that of the largest temporary allocation. */
static HloHeapTrace choose_trace(const HloAssignment *assignment, int64_t space)
{
    HloHeapTrace chosen = {0};
    for (size_t i = 0; i < assignment->trace_count; i++) {
        const HloAllocation *allocation = allocation_of(&assignment->traces[i]);
        if (allocation && allocation->space == space && !hlo_allocation_is_permanent(allocation) &&
            (!chosen.event_count || allocation->size >= allocation_of(&chosen)->size))
            chosen = assignment->traces[i];
    }
    return chosen;
}

static Holding *owner_of(const HloMemory *memory, Holding *holdings, const HloBuffer *buffer)
{
    Holding *holding = &holdings[buffer - memory->assignment.buffers];
    holding->buffer = buffer;
    return holding->owner ? holding->owner : holding;
}

static bool apply_event(HloMemory *memory, Holding *holdings, size_t position, GError **error)
{
    const HloHeapEvent *event = &memory->trace.events[position];
    Holding *owner = owner_of(memory, holdings, event->shared ? event->shared : event->buffer);
    holdings[event->buffer - memory->assignment.buffers].owner = owner;
    HloUsage usage = memory->curve[position];
    if (event->action == HLO_HEAP_FREE) {
        if (!owner->references)
            return fail(error, "buffer %" PRId64 " is freed while not in use", event->buffer->id);
        if (--owner->references == 0) {
            owner->lifetime->end = position;
            usage.padded -= owner->buffer->size;
            usage.unpadded -= owner->buffer->unpadded_size;
        }
    } else if (owner->references++ == 0) {
        owner->lifetime = &memory->lifetimes[memory->lifetime_count++];
        *owner->lifetime = (HloLifetime){event->buffer, position, memory->trace.event_count};
        usage.padded += owner->buffer->size;
        usage.unpadded += owner->buffer->unpadded_size;
    }
    memory->curve[position + 1] = usage;
    if (usage.padded > memory->peak.padded) {
        memory->peak = usage;
        memory->peak_position = position;
    }
    return true;
}

bool hlo_memory_replay(const HloModule *module, int64_t space, HloMemory *memory, GError **error)
{
    *memory = (HloMemory){0};
    if (!hlo_assignment_read(module, &memory->assignment, error))
        return false;
    memory->trace = choose_trace(&memory->assignment, space);
    int64_t permanent = 0;
    for (size_t i = 0; i < memory->assignment.allocation_count; i++) {
        const HloAllocation *allocation = &memory->assignment.allocations[i];
        if (hlo_permanent_buffer(allocation, space))
            permanent += allocation->size;
        else if (allocation->space == space && !hlo_allocation_is_permanent(allocation) &&
                 allocation != allocation_of(&memory->trace))
            memory->unreplayed += allocation->size;
    }
    size_t events = memory->trace.event_count;
    memory->lifetimes = arena_array(module->arena, HloLifetime, events);
    memory->curve = arena_array(module->arena, HloUsage, events + 1);
    memory->curve[0] = memory->peak = (HloUsage){permanent, permanent};
    Holding *holdings = arena_array(module->arena, Holding, memory->assignment.buffer_count);
    for (size_t position = 0; position < events; position++)
        if (!apply_event(memory, holdings, position, error))
            return false;
    return true;
}

bool hlo_memory_peak(const HloModule *module, int64_t *bytes, GError **error)
{
    HloMemory memory;
    if (!hlo_memory_replay(module, HLO_MAIN_MEMORY, &memory, error))
        return false;
    *bytes = memory.peak.padded;
    return true;
}
