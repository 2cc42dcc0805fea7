#include "merge/hlo/buffers.h"

#include <inttypes.h>

enum { ASSIGNMENT_BUFFERS = 1, ASSIGNMENT_ALLOCATIONS = 3, ASSIGNMENT_TRACES = 4 };
enum { BUFFER_ID = 1, BUFFER_SIZE, BUFFER_DEFINED_AT };
enum { LOCATION_NAME = 2, LOCATION_SHAPE_INDEX, LOCATION_ID };
enum {
    ALLOCATION_INDEX = 1,
    ALLOCATION_SIZE = 2,
    ALLOCATION_IS_THREAD_LOCAL = 3,
    ALLOCATION_IS_PARAMETER = 5,
    ALLOCATION_IS_OUTPUT = 7,
    ALLOCATION_SPACE = 8,
    ALLOCATION_ASSIGNED = 9,
    ALLOCATION_IS_TUPLE = 11,
    ALLOCATION_IS_CONSTANT = 12,
};
enum { ASSIGNED_BUFFER_ID = 1, TRACE_EVENTS = 1 };
enum { EVENT_KIND = 1, EVENT_BUFFER_ID, EVENT_INSTRUCTION_NAME = 4, EVENT_SHARED_ID };
enum { TUPLE_POINTER_BYTES = 8 };

/* A bound on all sizes added together, so that no later sum overflows. */
#define MAX_TOTAL_BYTES 1e18

typedef struct {
    const HloModule *module;
    HloAssignment *result;
    Index buffer_by_id;
    double total_bytes;
} Reader;

static bool count_size(Reader *reader, double bytes, GError **error)
{
    reader->total_bytes += bytes;
    return (bytes >= 0 && reader->total_bytes < MAX_TOTAL_BYTES) ||
           fail(error, "a buffer has an impossible size");
}

static double unpadded_bytes(const HloShape *shape)
{
    return shape->type == HLO_TUPLE ? (double)shape->member_count * TUPLE_POINTER_BYTES
                                    : shape->bytes;
}

static bool read_buffer(Reader *reader, Wire bytes, GError **error)
{
    const HloModule *module = reader->module;
    Wire location = field_bytes(bytes, BUFFER_DEFINED_AT);
    /* Older compilers name the instruction; newer ones give its id. */
    const char *name = field_text(module->arena, location, LOCATION_NAME);
    HloBuffer buffer = {
        .id = field_int(bytes, BUFFER_ID),
        .size = field_int(bytes, BUFFER_SIZE),
        .instruction =
            *name ? hlo_find(module, name) : hlo_find_id(module, field_int(location, LOCATION_ID)),
        .shape_index = field_ints(module->arena, location, LOCATION_SHAPE_INDEX),
    };
    if (buffer.instruction)
        buffer.shape = hlo_shape_at(buffer.instruction->shape, buffer.shape_index);
    if (!buffer.shape && (buffer.instruction || module->depth == HLO_WHOLE))
        return fail(error, "buffer %" PRId64 " holds a value that the module lacks", buffer.id);
    double unpadded = buffer.shape ? unpadded_bytes(buffer.shape) : buffer.size;
    if (!count_size(reader, buffer.size, error) || !count_size(reader, unpadded, error))
        return false;
    buffer.unpadded_size = unpadded;
    index_add(&reader->buffer_by_id, buffer.id, 0, reader->result->buffer_count);
    reader->result->buffers[reader->result->buffer_count++] = buffer;
    return true;
}

static HloBuffer *find_buffer(const Reader *reader, int64_t id, GError **error)
{
    uint32_t position = index_find(&reader->buffer_by_id, id, 0);
    if (position != INDEX_NONE)
        return &reader->result->buffers[position];
    fail(error, "buffer %" PRId64 " is used but never defined", id);
    return NULL;
}

static bool read_allocation(Reader *reader, Wire bytes, GError **error)
{
    HloAllocation *allocation = &reader->result->allocations[reader->result->allocation_count++];
    *allocation = (HloAllocation){
        .index = field_int(bytes, ALLOCATION_INDEX),
        .size = field_int(bytes, ALLOCATION_SIZE),
        .space = field_int(bytes, ALLOCATION_SPACE),
        .is_parameter = field_int(bytes, ALLOCATION_IS_PARAMETER),
        .is_output = field_int(bytes, ALLOCATION_IS_OUTPUT),
        .is_constant = field_int(bytes, ALLOCATION_IS_CONSTANT),
        .is_thread_local = field_int(bytes, ALLOCATION_IS_THREAD_LOCAL),
        .is_tuple = field_int(bytes, ALLOCATION_IS_TUPLE),
        .buffers = arena_array(reader->module->arena, const HloBuffer *,
                               field_count(bytes, ALLOCATION_ASSIGNED)),
    };
    for (Wire assigned; field_next(&bytes, ALLOCATION_ASSIGNED, &assigned);) {
        HloBuffer *buffer = find_buffer(reader, field_int(assigned, ASSIGNED_BUFFER_ID), error);
        if (!buffer)
            return false;
        buffer->allocation = allocation;
        allocation->buffers[allocation->buffer_count++] = buffer;
    }
    return count_size(reader, allocation->size, error);
}

static bool read_event(Reader *reader, Wire bytes, HloHeapEvent *event, GError **error)
{
    uint64_t kind = field_int(bytes, EVENT_KIND);
    if (kind > HLO_HEAP_SHARE)
        return fail(error, "a heap event is of the unknown kind %" PRIu64, kind);
    event->action = kind;
    event->instruction_name = field_text(reader->module->arena, bytes, EVENT_INSTRUCTION_NAME);
    event->buffer = find_buffer(reader, field_int(bytes, EVENT_BUFFER_ID), error);
    if (!event->buffer || kind != HLO_HEAP_SHARE)
        return event->buffer;
    event->shared = find_buffer(reader, field_int(bytes, EVENT_SHARED_ID), error);
    return event->shared;
}

static bool read_trace(Reader *reader, Wire bytes, GError **error)
{
    HloHeapTrace *trace = &reader->result->traces[reader->result->trace_count++];
    trace->events =
        arena_array(reader->module->arena, HloHeapEvent, field_count(bytes, TRACE_EVENTS));
    for (Wire event; field_next(&bytes, TRACE_EVENTS, &event);)
        if (!read_event(reader, event, &trace->events[trace->event_count++], error))
            return false;
    return true;
}

static bool read_each(Reader *reader, uint32_t number, bool read(Reader *, Wire, GError **),
                      GError **error)
{
    for (Wire rest = reader->module->buffer_assignment, item; field_next(&rest, number, &item);)
        if (!fields_check(item, "the buffer assignment", error) || !read(reader, item, error))
            return false;
    return true;
}

bool hlo_assignment_read(const HloModule *module, HloAssignment *assignment, GError **error)
{
    Wire bytes = module->buffer_assignment;
    if (!wire_size(bytes))
        return fail(error, "it was recorded without its buffer assignment");
    Arena *arena = module->arena;
    *assignment = (HloAssignment){
        .buffers = arena_array(arena, HloBuffer, field_count(bytes, ASSIGNMENT_BUFFERS)),
        .allocations =
            arena_array(arena, HloAllocation, field_count(bytes, ASSIGNMENT_ALLOCATIONS)),
        .traces = arena_array(arena, HloHeapTrace, field_count(bytes, ASSIGNMENT_TRACES)),
    };
    Reader reader = {module, assignment};
    bool ok = fields_check(bytes, "the buffer assignment", error) &&
              read_each(&reader, ASSIGNMENT_BUFFERS, read_buffer, error) &&
              read_each(&reader, ASSIGNMENT_ALLOCATIONS, read_allocation, error) &&
              read_each(&reader, ASSIGNMENT_TRACES, read_trace, error);
    index_clear(&reader.buffer_by_id);
    return ok;
}
