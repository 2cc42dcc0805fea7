#include "merge/hlo/module.h"

#include <inttypes.h>
#include <xxhash.h>

#include "merge/hlo/schema.h"

enum { SCHEDULE_SEQUENCES = 1, ENTRY_KEY = 1, ENTRY_VALUE = 2, SEQUENCE_IDS = 1 };
enum { FRAMES_FILE_NAMES = 1, FRAMES_FILE_LOCATIONS = 3, FRAMES_STACK_FRAMES = 4 };
enum { LOCATION_FILE = 1, LOCATION_LINE = 3, LOCATION_COLUMN = 4 };
enum { FRAME_LOCATION = 1, FRAME_PARENT = 2 };
enum { PAYLOAD_VALUE = 1, PAYLOAD_ID = 2 };
enum { MAX_STACK_FRAMES = 100, SMALL_INSTRUCTION_BYTES = 32 };

/* by_id keys are (scope, id). A computation's position is the scope of its instructions' local
 * ids. */
#define SCOPE_INSTRUCTIONS UINT64_MAX
#define SCOPE_COMPUTATIONS (UINT64_MAX - 1)

/* Newer compilers keep the computation's id in the upper half of an instruction's id, and refer to
 * the instruction with or without it. */
static uint64_t local_id(int64_t id)
{
    return (uint32_t)id;
}

static HloInstruction *find_in(const HloModule *module, const HloComputation *computation,
                               int64_t id)
{
    uint32_t serial = index_find(&module->by_id, SCOPE_INSTRUCTIONS, id);
    if (serial == INDEX_NONE || module->instructions.at[serial]->computation != computation)
        serial = index_find(&module->by_id, computation->position, local_id(id));
    return serial == INDEX_NONE ? NULL : module->instructions.at[serial];
}

static HloComputation *find_computation(const HloModule *module, int64_t id)
{
    uint32_t position = index_find(&module->by_id, SCOPE_COMPUTATIONS, id);
    return position == INDEX_NONE ? NULL : module->computations.at[position];
}

static bool read_name(HloModule *module, Wire text, const char *what, const char **name,
                      GError **error)
{
    *name = arena_copy(module->arena, text.at, wire_size(text));
    if (!**name)
        return fail(error, "%s is missing", what);
    if (wire_size(text) > HLO_MAX_NAME)
        return fail(error, "%s is longer than %d bytes", what, HLO_MAX_NAME);
    return true;
}

/* What reading needs of an instruction. A list runs from its field's first occurrence to its last.
 */
typedef struct {
    Wire name, opcode, shape, metadata;
    Wire operands, controls, callees;
    int64_t id;
    uint64_t present[HLO_FIELD_WORDS];
} Parts;

static bool split_instruction(Wire bytes, Parts *parts)
{
    *parts = (Parts){0};
    const uint8_t *start = bytes.at;
    for (WireField field; wire_next(&bytes, &field); start = bytes.at) {
        uint32_t number = field.tag >> 3;
        if (number < HLO_FIELD_WORDS * 64)
            parts->present[number / 64] |= UINT64_C(1) << number % 64;
        if (number == INSTRUCTION_NAME)
            parts->name = field.bytes;
        else if (number == INSTRUCTION_OPCODE)
            parts->opcode = field.bytes;
        else if (number == INSTRUCTION_SHAPE)
            parts->shape = field.bytes;
        else if (number == INSTRUCTION_METADATA)
            parts->metadata = field.bytes;
        else if (field.tag == WIRE_TAG(INSTRUCTION_ID, VARINT))
            parts->id = field.value;
        else if (number == INSTRUCTION_OPERAND_IDS)
            parts->operands = (Wire){parts->operands.at ?: start, bytes.at};
        else if (number == INSTRUCTION_CONTROL_IDS)
            parts->controls = (Wire){parts->controls.at ?: start, bytes.at};
        else if (number == INSTRUCTION_CALLED_IDS)
            parts->callees = (Wire){parts->callees.at ?: start, bytes.at};
    }
    return wire_done(&bytes);
}

static bool link_inputs(HloModule *module, const HloInstruction *user, Wire list, uint32_t number,
                        HloInstructions *inputs, GError **error)
{
    Ints ids = field_ints(module->arena, list, number);
    inputs->at = arena_array(module->arena, HloInstruction *, ids.count);
    for (; inputs->count < ids.count; inputs->count++) {
        int64_t id = ids.at[inputs->count];
        if (!(inputs->at[inputs->count] = find_in(module, user->computation, id)))
            return fail(error, "its input %" PRId64 " is missing or part of a cycle", id);
    }
    return true;
}

static bool link_callees(HloModule *module, HloInstruction *caller, Wire list, GError **error)
{
    Ints ids = field_ints(module->arena, list, INSTRUCTION_CALLED_IDS);
    caller->callees.at = arena_array(module->arena, HloComputation *, ids.count);
    for (size_t i = 0; i < ids.count; i++) {
        HloComputation *callee = find_computation(module, ids.at[i]);
        if (!callee)
            return fail(error,
                        "the computation %" PRId64 " that it calls is missing or part of "
                        "a cycle",
                        ids.at[i]);
        if (callee->call_depth >= HLO_MAX_CALL_DEPTH)
            return fail(error, "its calls are nested more than %d deep", HLO_MAX_CALL_DEPTH);
        caller->callees.at[caller->callees.count++] = callee;
        caller->computation->call_depth =
            MAX(caller->computation->call_depth, callee->call_depth + 1);
        if (!callee->fusion && hlo_is(caller, "fusion"))
            callee->fusion = caller;
    }
    return true;
}

static bool read_instruction(HloModule *module, HloComputation *computation, Wire bytes,
                             GError **error)
{
    Parts parts;
    if (!split_instruction(bytes, &parts))
        return fail(error, "an instruction is cut short or damaged");
    HloInstruction *self = arena_array(module->arena, HloInstruction, 1);
    self->computation = computation;
    self->position = computation->instructions.count;
    self->serial = module->instructions.count;
    self->bytes = bytes;
    self->metadata = parts.metadata;
    memcpy(self->present, parts.present, sizeof self->present);
    if (!read_name(module, parts.name, "an instruction's name", &self->name, error))
        return false;
    if (!read_name(module, parts.opcode, "its opcode", &self->opcode, error) ||
        !(self->shape = hlo_shape_read(module->arena, parts.shape, error)) ||
        !link_inputs(module, self, parts.operands, INSTRUCTION_OPERAND_IDS, &self->operands,
                     error) ||
        !link_inputs(module, self, parts.controls, INSTRUCTION_CONTROL_IDS,
                     &self->control_predecessors, error) ||
        !link_callees(module, self, parts.callees, error)) {
        g_prefix_error(error, "instruction %s: ", self->name);
        return false;
    }
    index_add(&module->by_id, SCOPE_INSTRUCTIONS, parts.id, self->serial);
    index_add(&module->by_id, computation->position, local_id(parts.id), self->serial);
    XXH128_hash_t name = XXH3_128bits(parts.name.at, wire_size(parts.name));
    index_add(&module->by_name, name.low64, name.high64, self->serial);
    module->instructions.at[module->instructions.count++] = self;
    computation->instructions.count++;
    return true;
}

/* A computation before its instructions are read. */
typedef struct {
    Wire bytes, name;
    int64_t id, root_id;
    size_t instructions;
    bool skipped;
} Outline;

static bool outline_computation(Wire bytes, Outline *outline, GError **error)
{
    *outline = (Outline){bytes};
    for (WireField field; wire_next(&bytes, &field);) {
        if (field.tag == WIRE_TAG(COMPUTATION_INSTRUCTIONS, BYTES))
            outline->instructions++;
        else if (field.tag == WIRE_TAG(COMPUTATION_NAME, BYTES))
            outline->name = field.bytes;
        else if (field.tag == WIRE_TAG(COMPUTATION_ID, VARINT))
            outline->id = field.value;
        else if (field.tag == WIRE_TAG(COMPUTATION_ROOT_ID, VARINT))
            outline->root_id = field.value;
    }
    return wire_done(&bytes) || fail(error, "a computation is cut short or damaged");
}

/* Callers come last, so going backwards never looks inside a fusion. */
static void skip_fused_bodies(Arena *arena, Outline *outlines, size_t count)
{
    static const char fusion[] = "fusion";
    g_auto(Index) bodies = {0};
    index_reserve(&bodies, count);
    while (count) {
        Outline *outline = &outlines[--count];
        outline->skipped = index_find(&bodies, outline->id, 0) != INDEX_NONE;
        for (Wire rest = outline->bytes, bytes;
             !outline->skipped && field_next(&rest, COMPUTATION_INSTRUCTIONS, &bytes);) {
            Wire opcode = field_bytes(bytes, INSTRUCTION_OPCODE);
            if (wire_size(opcode) != strlen(fusion) ||
                memcmp(opcode.at, fusion, strlen(fusion)) != 0)
                continue;
            Ints ids = field_ints(arena, bytes, INSTRUCTION_CALLED_IDS);
            if (ids.count)
                index_add(&bodies, ids.at[0], 0, 0);
        }
    }
}

static bool read_computation(HloModule *module, const Outline *outline, GError **error)
{
    HloComputation *self = arena_array(module->arena, HloComputation, 1);
    self->position = module->computations.count;
    self->instructions.at = module->instructions.at + module->instructions.count;
    if (!read_name(module, outline->name, "a computation's name", &self->name, error))
        return false;
    for (Wire rest = outline->bytes, value;
         !outline->skipped && field_next(&rest, COMPUTATION_INSTRUCTIONS, &value);)
        if (!read_instruction(module, self, value, error))
            return false;
    if (!outline->skipped && !(self->root = find_in(module, self, outline->root_id)))
        return fail(error, "computation %s has no root instruction", self->name);
    index_add(&module->by_id, SCOPE_COMPUTATIONS, outline->id, self->position);
    module->computations.at[module->computations.count++] = self;
    return true;
}

/* A sequence counts only if it names each of the computation's instructions once. */
static void read_sequence(HloModule *module, HloComputation *computation, Ints ids)
{
    if (ids.count != computation->instructions.count)
        return;
    g_autofree bool *seen = g_new0(bool, ids.count);
    for (size_t i = 0; i < ids.count; i++) {
        const HloInstruction *instruction = find_in(module, computation, ids.at[i]);
        if (!instruction || seen[instruction->position])
            return;
        seen[instruction->position] = true;
        ids.at[i] = instruction->position;
    }
    computation->schedule = ids;
}

static void read_schedule(HloModule *module, Wire schedule)
{
    for (Wire entry; field_next(&schedule, SCHEDULE_SEQUENCES, &entry);) {
        HloComputation *computation = find_computation(module, field_int(entry, ENTRY_KEY));
        if (computation)
            read_sequence(module, computation,
                          field_ints(module->arena, field_bytes(entry, ENTRY_VALUE), SEQUENCE_IDS));
    }
}

static Wires read_table(Arena *arena, Wire message, uint32_t number)
{
    Wires table = {arena_array(arena, Wire, field_count(message, number))};
    for (Wire value; field_next(&message, number, &value);)
        table.at[table.count++] = value;
    return table;
}

static bool read_computations(HloModule *module, Wire bytes, GError **error)
{
    size_t count = field_count(bytes, MODULE_COMPUTATIONS), instructions = 0;
    g_autofree Outline *outlines = g_new0(Outline, count + 1);
    Outline *next = outlines;
    for (Wire rest = bytes, value; field_next(&rest, MODULE_COMPUTATIONS, &value);)
        if (!outline_computation(value, next++, error))
            return false;
    if (module->depth == HLO_WITHOUT_FUSED_BODIES)
        skip_fused_bodies(module->arena, outlines, count);
    for (size_t i = 0; i < count; i++)
        instructions += outlines[i].skipped ? 0 : outlines[i].instructions;
    module->computations.at = arena_array(module->arena, HloComputation *, count);
    module->instructions.at = arena_array(module->arena, HloInstruction *, instructions);
    /* A count of empty instructions must not claim memory that real ones would not. */
    size_t expected = MIN(instructions, wire_size(bytes) / SMALL_INSTRUCTION_BYTES);
    index_reserve(&module->by_id, count + 2 * expected);
    index_reserve(&module->by_name, expected);
    for (size_t i = 0; i < count; i++)
        if (!read_computation(module, &outlines[i], error))
            return false;
    module->entry = find_computation(module, field_int(bytes, MODULE_ENTRY_ID));
    return module->entry || fail(error, "the entry computation is missing");
}

HloModule *hlo_module_read(Wire bytes, HloDepth depth, GError **error)
{
    Arena *arena = arena_new();
    g_autoptr(HloModule) module = arena_array(arena, HloModule, 1);
    module->arena = arena;
    module->depth = depth;
    module->buffer_assignment = field_bytes(bytes, PROTO_BUFFER_ASSIGNMENT);
    Wire body = field_bytes(bytes, PROTO_MODULE);
    if (!fields_check(bytes, "the module", error) || !fields_check(body, "the module", error) ||
        !read_name(module, field_bytes(body, MODULE_NAME), "the module's name", &module->name,
                   error) ||
        !read_computations(module, body, error))
        return NULL;
    read_schedule(module, field_bytes(body, MODULE_SCHEDULE));
    module->payloads = read_table(arena, body, MODULE_PAYLOADS);
    Wire frames = field_bytes(body, MODULE_STACK_FRAMES);
    module->file_names = read_table(arena, frames, FRAMES_FILE_NAMES);
    module->file_locations = read_table(arena, frames, FRAMES_FILE_LOCATIONS);
    module->stack_frames = read_table(arena, frames, FRAMES_STACK_FRAMES);
    return g_steal_pointer(&module);
}

void hlo_module_free(HloModule *module)
{
    if (!module)
        return;
    index_clear(&module->by_name);
    index_clear(&module->by_id);
    arena_free(module->arena);
}

const HloInstruction *hlo_find(const HloModule *module, const char *name)
{
    name += *name == '%';
    XXH128_hash_t key = XXH3_128bits(name, strlen(name));
    uint32_t serial = index_find(&module->by_name, key.low64, key.high64);
    return serial == INDEX_NONE ? NULL : module->instructions.at[serial];
}

const HloInstruction *hlo_find_id(const HloModule *module, int64_t id)
{
    uint32_t serial = index_find(&module->by_id, SCOPE_INSTRUCTIONS, id);
    return serial == INDEX_NONE ? NULL : module->instructions.at[serial];
}

const HloComputation *hlo_fused_body(const HloInstruction *instruction)
{
    bool owns_body =
        instruction->callees.count && instruction->callees.at[0]->fusion == instruction;
    return owns_body ? instruction->callees.at[0] : NULL;
}

static Wire table_row(Wires table, uint64_t position)
{
    return position < table.count ? table.at[position] : wire_over("", 0);
}

Wire hlo_backend_config(const HloModule *module, const HloInstruction *instruction)
{
    Wire payload = field_bytes(instruction->bytes, INSTRUCTION_BACKEND_CONFIG_PAYLOAD);
    if (field_present(payload, PAYLOAD_ID))
        return table_row(module->payloads, field_int(payload, PAYLOAD_ID));
    return wire_size(payload) ? field_bytes(payload, PAYLOAD_VALUE)
                              : field_bytes(instruction->bytes, INSTRUCTION_BACKEND_CONFIG);
}

json_t *hlo_backend_settings(const HloModule *module, const HloInstruction *instruction)
{
    Wire text = hlo_backend_config(module, instruction);
    return json_loadb((const char *)text.at, wire_size(text), 0, NULL);
}

int64_t hlo_setting_int(const json_t *value)
{
    return json_is_string(value) ? g_ascii_strtoll(json_string_value(value), NULL, 10)
                                 : json_integer_value(value);
}

/* The stack frame tables number their rows from 1. */
static Wire referenced_row(Wires table, Wire message, uint32_t number)
{
    return table_row(table, (uint64_t)field_int(message, number) - 1);
}

HloSource hlo_source(Arena *arena, const HloModule *module, const HloInstruction *instruction)
{
    HloSource source = {
        .file = field_text(arena, instruction->metadata, METADATA_SOURCE_FILE),
        .line = field_int(instruction->metadata, METADATA_SOURCE_LINE),
    };
    g_autoptr(GString) stack = g_string_new("");
    Wire frame = referenced_row(module->stack_frames, instruction->metadata, METADATA_STACK_FRAME);
    for (int depth = 0; wire_size(frame) && depth < MAX_STACK_FRAMES; depth++) {
        Wire location = referenced_row(module->file_locations, frame, FRAME_LOCATION);
        Wire file = referenced_row(module->file_names, location, LOCATION_FILE);
        int size = MIN(wire_size(file), HLO_MAX_NAME), line = field_int(location, LOCATION_LINE);
        if (!depth && !*source.file)
            source = (HloSource){arena_copy(arena, file.at, size), line};
        g_string_append_printf(stack, "%s%.*s:%d:%d", depth ? "\n" : "", size, file.at, line,
                               (int)field_int(location, LOCATION_COLUMN));
        frame = referenced_row(module->stack_frames, frame, FRAME_PARENT);
    }
    source.stack = arena_strdup(arena, stack->str);
    return source;
}
