#include "merge/hlo/memory_view.h"

#include "common/vec.h"
#include "merge/hlo/schema.h"
#include "proto/message.h"

enum { SMALL_BUFFER_BYTES = 16 << 10, SHAPE_TEXT_LIMIT = 2000, TPU_VMEM = 1 };

typedef struct {
    Arena *arena;
    const HloModule *module;
    Xprof__PreprocessResult *result;
    HloUsage small; /* of the small buffers that are live at the peak */
} View;

static double mib(int64_t bytes)
{
    return (double)bytes / (1 << 20);
}

Xprof__SourceInfo *hlo_source_info(Arena *arena, const HloModule *module,
                                   const HloInstruction *instruction)
{
    HloSource source = hlo_source(arena, module, instruction);
    if (!*source.file)
        return NULL;
    Xprof__SourceInfo *info = MESSAGE_NEW(arena, xprof__source_info);
    info->file_name = (char *)source.file;
    info->line_number = source.line;
    info->stack_frame = (char *)source.stack;
    return info;
}

static char *shape_text(Arena *arena, const HloBuffer *buffer)
{
    g_autoptr(GString) text = g_string_new("");
    hlo_shape_print(text, buffer->shape, HLO_SHAPE_WITH_LAYOUT, SHAPE_TEXT_LIMIT);
    return arena_strdup(arena, text->str);
}

static char *value_name(Arena *arena, const HloBuffer *buffer)
{
    g_autoptr(GString) text = g_string_new(buffer->instruction->name);
    if (buffer->shape_index.count) {
        hlo_print_ints(g_string_append_c(text, '{'), buffer->shape_index);
        g_string_append_c(text, '}');
    }
    return arena_strdup(arena, text->str);
}

static char *group_name(const HloAllocation *allocation)
{
    if (!allocation || !hlo_allocation_is_permanent(allocation))
        return "Temporary";
    if (allocation->is_parameter)
        return "Parameter";
    return allocation->is_output ? "Output" : "Constant";
}

static Xprof__HeapObject *add_object(View *view, int64_t id, HloUsage usage)
{
    Xprof__HeapObject *object =
        MESSAGE_ADD(view->arena, view->result, max_heap, xprof__heap_object);
    object->numbered = view->result->n_max_heap - 1;
    object->logical_buffer_id = id;
    object->logical_buffer_size_mib = mib(usage.padded);
    object->unpadded_shape_mib = mib(usage.unpadded);
    return object;
}

static void add_live_buffer(View *view, const HloBuffer *buffer)
{
    if (buffer->size < SMALL_BUFFER_BYTES) {
        view->small.padded += buffer->size;
        view->small.unpadded += buffer->unpadded_size;
        return;
    }
    const HloInstruction *instruction = buffer->instruction;
    Xprof__HeapObject *object =
        add_object(view, buffer->id, (HloUsage){buffer->size, buffer->unpadded_size});
    object->instruction_name = value_name(view->arena, buffer);
    object->shape_string = shape_text(view->arena, buffer);
    object->tf_op_name = (char *)field_text(view->arena, instruction->metadata, METADATA_OP_NAME);
    object->group_name = group_name(buffer->allocation);
    object->op_code = (char *)instruction->opcode;
    object->source_info = hlo_source_info(view->arena, view->module, instruction);
    object->label = arena_printf(view->arena, "%s: %s # %s", instruction->name,
                                 object->shape_string, object->tf_op_name);
}

static int compare_sizes(const void *left, const void *right)
{
    const Xprof__HeapObject *a = *(Xprof__HeapObject *const *)left;
    const Xprof__HeapObject *b = *(Xprof__HeapObject *const *)right;
    return COMPARE(b->logical_buffer_size_mib, a->logical_buffer_size_mib)
               ?: COMPARE(a->numbered, b->numbered);
}

static void sort_by_size(Arena *arena, Xprof__PreprocessResult *result)
{
    size_t count = result->n_max_heap;
    result->n_max_heap_by_size = result->n_max_heap_to_by_size = count;
    result->n_by_size_to_max_heap = count;
    result->max_heap_by_size =
        arena_copy(arena, result->max_heap, count * sizeof *result->max_heap);
    result->max_heap_to_by_size = arena_array(arena, int32_t, count);
    result->by_size_to_max_heap = arena_array(arena, int32_t, count);
    SORT(result->max_heap_by_size, count, compare_sizes);
    for (size_t i = 0; i < count; i++) {
        result->by_size_to_max_heap[i] = result->max_heap_by_size[i]->numbered;
        result->max_heap_to_by_size[result->max_heap_by_size[i]->numbered] = i;
    }
}

static void add_peak(View *view, const HloMemory *memory, int64_t space)
{
    view->result->peak_heap_mib = mib(memory->peak.padded);
    view->result->peak_unpadded_heap_mib = mib(memory->peak.unpadded);
    view->result->peak_heap_size_position = memory->peak_position;
    for (size_t i = 0; i < memory->assignment.allocation_count; i++) {
        const HloBuffer *buffer = hlo_permanent_buffer(&memory->assignment.allocations[i], space);
        if (buffer)
            add_live_buffer(view, buffer);
    }
    for (size_t i = 0; i < memory->lifetime_count; i++) {
        const HloLifetime *lifetime = &memory->lifetimes[i];
        if (lifetime->start <= memory->peak_position && memory->peak_position < lifetime->end)
            add_live_buffer(view, lifetime->buffer);
    }
    if (view->small.padded)
        add_object(view, -1, view->small)->label =
            arena_printf(view->arena, "small (<%d bytes)", SMALL_BUFFER_BYTES);
    sort_by_size(view->arena, view->result);
}

static void add_curve(View *view, const HloMemory *memory)
{
    size_t events = memory->trace.event_count;
    for (size_t i = 0; events && i <= events; i++) {
        const char *name = i < events ? memory->trace.events[i].instruction_name : "";
        MESSAGE_APPEND(view->arena, view->result, heap_sizes, mib(memory->curve[i].padded));
        MESSAGE_APPEND(view->arena, view->result, unpadded_heap_sizes,
                       mib(memory->curve[i].unpadded));
        MESSAGE_APPEND(view->arena, view->result, hlo_instruction_names, (char *)name);
    }
    for (size_t i = 0; i < memory->lifetime_count; i++) {
        Xprof__BufferSpanEntry *entry =
            MESSAGE_ADD(view->arena, view->result, logical_buffer_spans, xprof__buffer_span_entry);
        entry->key = memory->lifetimes[i].buffer->id;
        entry->value = MESSAGE_NEW(view->arena, xprof__buffer_span);
        entry->value->start = memory->lifetimes[i].start;
        entry->value->limit = MIN(memory->lifetimes[i].end, events - 1);
    }
}

static bool is_reusable(const HloAllocation *allocation)
{
    return !allocation->is_thread_local && !allocation->is_tuple;
}

static void add_permanent(View *view, const HloAllocation *allocation)
{
    Arena *arena = view->arena;
    Xprof__BufferAllocation *out =
        MESSAGE_ADD(arena, view->result, indefinite_lifetimes, xprof__buffer_allocation);
    out->id = allocation->index;
    out->size_mib = mib(allocation->size);
    if (allocation->is_parameter)
        MESSAGE_APPEND(arena, out, attributes, "entry computation parameter");
    if (allocation->is_output)
        MESSAGE_APPEND(arena, out, attributes, "may-be live out");
    if (is_reusable(allocation))
        MESSAGE_APPEND(arena, out, attributes, "reusable");
    for (size_t i = 0; i < allocation->buffer_count; i++) {
        const HloBuffer *buffer = allocation->buffers[i];
        Xprof__LogicalBuffer *item =
            MESSAGE_ADD(arena, out, logical_buffers, xprof__logical_buffer);
        item->id = buffer->id;
        item->shape = shape_text(arena, buffer);
        item->size_mib = mib(buffer->size);
        item->hlo_name = (char *)buffer->instruction->name;
        item->shape_index = buffer->shape_index.at;
        item->n_shape_index = buffer->shape_index.count;
        out->common_shape = !i || g_str_equal(out->common_shape, item->shape) ? item->shape : "";
    }
}

static void add_allocations(View *view, const HloAssignment *assignment, int64_t space)
{
    Xprof__PreprocessResult *result = view->result;
    for (size_t i = 0; i < assignment->allocation_count; i++) {
        const HloAllocation *allocation = &assignment->allocations[i];
        if (allocation->space != space)
            continue;
        double size = mib(allocation->size);
        result->total_buffer_allocation_mib += size;
        result->entry_computation_parameters_mib += allocation->is_parameter ? size : 0;
        result->maybe_live_out_mib += allocation->is_output ? size : 0;
        result->non_reusable_mib += is_reusable(allocation) ? 0 : size;
        if (hlo_allocation_is_permanent(allocation)) {
            result->indefinite_buffer_allocation_mib += size;
            add_permanent(view, allocation);
        }
    }
}

static void add_scoped_vmem(View *view, const HloInstruction *instruction)
{
    json_auto_t *config = hlo_backend_settings(view->module, instruction);
    json_t *uses = json_object_get(config, "used_scoped_memory_configs");
    for (size_t i = 0; i < json_array_size(uses); i++) {
        json_t *use = json_array_get(uses, i);
        double size = mib(hlo_setting_int(json_object_get(use, "size")));
        if (hlo_setting_int(json_object_get(use, "memory_space")) == TPU_VMEM &&
            size > view->result->max_scoped_vmem_allocation_mib) {
            view->result->max_scoped_vmem_allocation_mib = size;
            view->result->max_scoped_vmem_instruction_name = (char *)instruction->name;
        }
    }
}

Xprof__PreprocessResult *hlo_memory_view(const HloModule *module, const HloMemory *memory,
                                         int64_t space)
{
    View view = {module->arena, module, MESSAGE_NEW(module->arena, xprof__preprocess_result)};
    view.result->module_name = (char *)module->name;
    view.result->entry_computation_name = (char *)module->entry->name;
    add_curve(&view, memory);
    add_peak(&view, memory, space);
    add_allocations(&view, &memory->assignment, space);
    for (size_t i = 0; space == TPU_VMEM && i < module->instructions.count; i++)
        add_scoped_vmem(&view, module->instructions.at[i]);
    return view.result;
}
