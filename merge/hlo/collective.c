#include "merge/hlo/collective.h"

#include "merge/dialect/xla.h"
#include "merge/hlo/schema.h"

static int64_t listed_group_size(Arena *arena, Wire message, uint32_t number)
{
    Wire group;
    return field_next(&message, number, &group) ? field_ints(arena, group, GROUP_IDS).count : 0;
}

/* A group runs along some of the mesh's axes, or parts of them. */
static int64_t mesh_group_size(Wire list)
{
    double size = 1;
    for (Wire axes = list, axis; field_next(&axes, MESH_LIST_AXES, &axis);) {
        Wire mesh = field_bytes(list, MESH_LIST_MESH), whole = {0};
        int64_t index = field_int(axis, REFERENCE_AXIS);
        while (index >= 0 && field_next(&mesh, MESH_AXES, &whole))
            index--;
        size *= field_present(axis, REFERENCE_PART)
                    ? field_int(field_bytes(axis, REFERENCE_PART), PART_SIZE)
                    : field_int(whole, AXIS_SIZE);
    }
    return size > 1 && size < UINT32_MAX ? (int64_t)size : 0;
}

static uint32_t group_size(Wire instruction)
{
    g_autoptr(Arena) arena = arena_new();
    Wire list = field_bytes(instruction, INSTRUCTION_DEVICE_LIST);
    return listed_group_size(arena, instruction, INSTRUCTION_REPLICA_GROUPS)
               ?: listed_group_size(arena, list, DEVICE_LIST_GROUPS)
               ?: field_int(field_bytes(list, DEVICE_LIST_IOTA), IOTA_GROUP_SIZE)
               ?: field_int(field_bytes(instruction, INSTRUCTION_IOTA_DEVICE_LIST), IOTA_GROUP_SIZE)
               ?: mesh_group_size(field_bytes(instruction, INSTRUCTION_MESH_DEVICE_LIST));
}

HloCollective hlo_collective(const HloInstruction *op)
{
    while (op &&
           (g_str_has_prefix(op->opcode, "async-") || g_str_has_suffix(op->opcode, "-done")) &&
           (op->callees.count || op->operands.count))
        op = op->callees.count ? op->callees.at[0]->root : op->operands.at[0];
    if (!op || !xla_is_collective(op->opcode))
        return (HloCollective){0};
    HloCollective found = {op->opcode, 0, group_size(op->bytes)};
    for (size_t i = 0; i < op->operands.count; i++)
        found.operand_bytes += op->operands.at[i]->shape->bytes;
    return found;
}
