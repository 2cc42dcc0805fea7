#include "merge/hlo/identity.h"

#include <xxhash.h>

#include "merge/hlo/schema.h"

Wire hlo_proto_name(Wire proto)
{
    return field_bytes(field_bytes(proto, PROTO_MODULE), MODULE_NAME);
}

uint64_t hlo_proto_id(Wire proto)
{
    return field_int(field_bytes(proto, PROTO_MODULE), MODULE_ID);
}

static bool varies_between_hosts(uint32_t number)
{
    return number == INSTRUCTION_METADATA || number == INSTRUCTION_FRONTEND_ATTRIBUTES ||
           number == INSTRUCTION_BACKEND_CONFIG || number == INSTRUCTION_BACKEND_CONFIG_PAYLOAD;
}

static uint64_t hash_instruction(uint64_t hash, Wire instruction)
{
    WireField field;
    for (const uint8_t *start = instruction.at; wire_next(&instruction, &field);
         start = instruction.at)
        if (!varies_between_hosts(field.tag >> 3))
            hash = XXH3_64bits_withSeed(start, instruction.at - start, hash);
    return hash;
}

uint64_t hlo_proto_fingerprint(Wire proto)
{
    uint64_t hash = 0;
    Wire module = field_bytes(proto, PROTO_MODULE);
    for (Wire computation; field_next(&module, MODULE_COMPUTATIONS, &computation);)
        for (Wire instruction; field_next(&computation, COMPUTATION_INSTRUCTIONS, &instruction);)
            hash = hash_instruction(hash, instruction);
    return hash;
}

uint64_t hlo_outline_hash(const HloModule *module)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < module->instructions.count; i++) {
        const HloInstruction *op = module->instructions.at[i];
        if (op->computation->fusion)
            continue;
        Wire shape = field_bytes(op->bytes, INSTRUCTION_SHAPE);
        hash = XXH3_64bits_withSeed(op->name, strlen(op->name), hash);
        hash = XXH3_64bits_withSeed(shape.at, wire_size(shape), hash);
    }
    return hash ?: 1;
}

bool hlo_protos_equal_but_for_schedule(Wire a, Wire b)
{
    if (wire_size(a) != wire_size(b))
        return false;
    Wire module = field_bytes(a, PROTO_MODULE), schedule = {a.end, a.end};
    field_next(&module, MODULE_SCHEDULE, &schedule);
    size_t before = schedule.at - a.at, after = a.end - schedule.end;
    return (!before || memcmp(a.at, b.at, before) == 0) &&
           (!after || memcmp(a.end - after, b.end - after, after) == 0);
}
