#include "merge/summary/programs.h"

#include "common/parallel.h"
#include "merge/dialect/python.h"
#include "merge/hlo/collective.h"
#include "merge/hlo/op_facts.h"
#include "merge/hlo/schema.h"
#include "merge/trace/stats.h"
#include "proto/message.h"

enum { SPACE_HBM = 1 };

struct Programs {
    const Trace *trace;
    ProgramCache *cache;
    HloDepth depth;
    Program **items; /* as in trace->modules */
    Index by_id;
};

static void read_program(void *context, size_t position)
{
    Programs *programs = context;
    programs->items[position] = program_obtain(
        programs->cache, programs->trace, &programs->trace->modules.at[position], programs->depth);
}

Programs *programs_read(const Trace *trace, ProgramCache *cache, bool with_costs)
{
    Programs *programs = g_new(Programs, 1);
    *programs = (Programs){trace, cache, with_costs ? HLO_WHOLE : HLO_WITHOUT_FUSED_BODIES,
                           g_new0(Program *, trace->modules.count)};
    for (size_t i = 0; i < trace->modules.count; i++)
        index_add(&programs->by_id, trace->modules.at[i].program_id, 0, i);
    parallel_for(trace->modules.count, trace->threads, read_program, programs);
    return programs;
}

void programs_free(Programs *programs)
{
    if (!programs)
        return;
    for (size_t i = 0; i < programs->trace->modules.count; i++)
        program_release(programs->items[i]);
    g_free(programs->items);
    index_clear(&programs->by_id);
    g_free(programs);
}

/* NULL unless it could be read. */
static Program *find_program(Programs *programs, uint64_t program_id)
{
    uint32_t position = index_find(&programs->by_id, program_id, 0);
    return position != INDEX_NONE && programs->items[position]->module ? programs->items[position]
                                                                       : NULL;
}

const char *programs_opcode(Programs *programs, uint64_t program_id, const char *op_name)
{
    const Program *program = find_program(programs, program_id);
    const HloInstruction *op = program ? hlo_find(program->module, op_name) : NULL;
    /* Only async-start is sure to name what it wraps; the later stages lead back to it. */
    while (op && g_str_has_prefix(op->opcode, "async-") &&
           (op->callees.count || op->operands.count))
        op = op->callees.count ? op->callees.at[0]->root : op->operands.at[0];
    return op ? op->opcode : NULL;
}

static char *valid_copy(Arena *arena, const char *text)
{
    return arena_valid_text(arena, text, strlen(text));
}

OpOrigin programs_origin(Programs *programs, Arena *arena, uint64_t program_id, const char *op_name)
{
    const Program *program = find_program(programs, program_id);
    const HloInstruction *op = program ? hlo_find(program->module, op_name) : NULL;
    if (!op)
        return (OpOrigin){"", ""};
    g_autoptr(Arena) scratch = arena_new();
    HloSource source = hlo_source(scratch, program->module, op);
    const char *stack =
        *source.stack ? source.stack : arena_printf(scratch, "%s:%d", source.file, source.line);
    return (OpOrigin){text_from_wire(arena, field_bytes(op->metadata, METADATA_OP_NAME)),
                      python_user_line(arena, wire_of_text(stack))};
}

static uint64_t saturated(double count)
{
    return count < (double)UINT64_MAX ? (uint64_t)count : UINT64_MAX;
}

static void add_traffic(Arena *arena, Xprof__OpMetrics *op,
                        Xprof__OpMetrics__MemoryAccessed__OperationType type, double bytes)
{
    Xprof__OpMetrics__MemoryAccessed *access =
        MESSAGE_ADD(arena, op, memory_accessed_breakdown, xprof__op_metrics__memory_accessed);
    access->operation_type = type;
    access->memory_space = SPACE_HBM;
    access->bytes_accessed = saturated(bytes);
}

void programs_describe_op(Programs *programs, Arena *arena, Xprof__OpMetrics *op,
                          uint64_t executions)
{
    Program *program = find_program(programs, op->hlo_module_id);
    const HloInstruction *instruction = program ? hlo_find(program->module, op->name) : NULL;
    if (!instruction)
        return;
    g_mutex_lock(&program->lock);
    HloOpFacts facts = hlo_op_facts(program->module, instruction, executions > 0);
    g_mutex_unlock(&program->lock);
    op->category = valid_copy(arena, facts.category);
    op->provenance = valid_copy(arena, facts.provenance);
    op->deduplicated_name = valid_copy(arena, facts.deduplicated_name);
    op->long_name = valid_copy(arena, facts.expression);
    if (!facts.cost_known)
        return;
    op->flops = saturated(op->flops_v2 = facts.bf16_flops * executions);
    op->model_flops = saturated(op->model_flops_v2 = facts.flops * executions);
    op->bytes_accessed = saturated((facts.bytes_read + facts.bytes_written) * executions);
    add_traffic(arena, op, XPROF__OP_METRICS__MEMORY_ACCESSED__OPERATION_TYPE__READ,
                facts.bytes_read * executions);
    add_traffic(arena, op, XPROF__OP_METRICS__MEMORY_ACCESSED__OPERATION_TYPE__WRITE,
                facts.bytes_written * executions);
}

static void describe_collectives(const HloModule *module, Arena *arena, Podprof__Profile *profile)
{
    for (size_t i = 0; i < profile->n_collective_names; i++) {
        HloCollective found = hlo_collective(hlo_find(module, profile->collective_names[i]));
        if (!found.opcode)
            continue;
        Podprof__CollectiveOp *op =
            MESSAGE_ADD(arena, profile, collective_ops, podprof__collective_op);
        op->module = valid_copy(arena, module->name);
        op->name = profile->collective_names[i];
        op->opcode = valid_copy(arena, found.opcode);
        op->operand_bytes = found.operand_bytes;
        op->group_size = found.group_size;
    }
}

void programs_summarize(Programs *programs, Arena *arena, Podprof__Summary *summary)
{
    for (size_t i = 0; i < programs->trace->modules.count; i++) {
        const TraceModule *recorded = &programs->trace->modules.at[i];
        const HloModule *module = programs->items[i]->module;
        const GError *error = programs->items[i]->error;
        if (module) {
            Podprof__Module *entry = MESSAGE_ADD(arena, summary, modules, podprof__module);
            entry->program_id = recorded->program_id;
            entry->name = valid_copy(arena, module->name);
            entry->outline_hash = programs->items[i]->outline_hash;
            entry->peak_memory_bytes = programs->items[i]->peak_bytes;
            describe_collectives(module, arena, summary->profile);
        }
        if (error) {
            /* Without the id, which differs between hosts, the pod says this once for all. */
            g_autofree char *warning = g_strdup_printf(
                "the HLO of %.*s is damaged, so its %s unknown: %s",
                (int)strcspn(recorded->label, "("), recorded->label,
                module ? "memory peak is" : "ops' kinds and flops are", error->message);
            MESSAGE_APPEND(arena, summary->profile, warnings, valid_copy(arena, warning));
        }
    }
}
