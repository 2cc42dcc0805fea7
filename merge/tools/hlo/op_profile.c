/* Adds to the tree of op_tree.h what only the raw traces have: fused instructions and source lines.
 */
#include "common/log.h"
#include "common/text.h"
#include "merge/hlo/cost.h"
#include "merge/hlo/memory_view.h"
#include "merge/hlo/op_facts.h"
#include "merge/tools/tool.h"
#include "merge/views/op_tree.h"
#include "proto/message.h"

enum { MAX_FUSED_INSTRUCTIONS = 100 };

typedef struct {
    Arena *arena;
    const Pod *pod;
    GHashTable *modules; /* by the program's label */
    GHashTable *details; /* by instruction: the node of the first tree, which the others copy */
    size_t bare_fusions;
} Expander;

/* `programs` are some of those that the trace ran, so the ids in it are theirs. */
static void load_modules(Expander *expander, const Input *input, const GPtrArray *programs)
{
    g_autoptr(Trace) trace = NULL;
    g_auto(Index) by_id = {0};
    for (size_t i = 0; i < programs->len; i++) {
        const PodProgram *program = programs->pdata[i];
        if (!g_hash_table_contains(expander->modules, program->label))
            index_add(&by_id, program->id, 0, i);
    }
    if (by_id.count && input->trace_path)
        trace = trace_open(input->trace_path, NULL);
    for (size_t i = 0; trace && i < trace->modules.count; i++) {
        const TraceModule *found = &trace->modules.at[i];
        uint32_t position = index_find(&by_id, found->program_id, 0);
        if (position == INDEX_NONE)
            continue;
        size_t size = wire_size(found->proto);
        HloModule *module = hlo_module_read(
            wire_over(arena_copy(expander->arena, found->proto.at, size), size), HLO_WHOLE, NULL);
        if (module)
            g_hash_table_insert(expander->modules, ((PodProgram *)programs->pdata[position])->label,
                                module);
    }
}

/* Hosts run the same programs, so this seldom opens more than one trace. */
static void find_modules(Expander *expander)
{
    const Pod *pod = expander->pod;
    g_autoptr(GPtrArray) by_trace =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (size_t i = 0; i < pod->traces.count; i++)
        g_ptr_array_add(by_trace, g_ptr_array_new());
    g_auto(Index) listed = {0};
    VEC_EACH(op, &op_tree_table(pod)->ops) {
        SHARES_EACH(share, &op->shares) {
            size_t next = listed.count;
            if (op->program && op->program->has_hlo &&
                index_add(&listed, op->program->position, share->trace, next) == next)
                g_ptr_array_add(by_trace->pdata[share->trace], (void *)op->program);
        }
    }
    for (size_t i = 0; i < pod->traces.count; i++)
        load_modules(expander, pod->traces.at[i].input, by_trace->pdata[i]);
}

typedef struct {
    OpNode *node;
    double flops;
    size_t position;
} Fused;

static int compare_flops(const void *left, const void *right)
{
    const Fused *a = left, *b = right;
    return COMPARE(b->flops, a->flops) ?: COMPARE(a->position, b->position);
}

/* `executions` is 0 where flops do not come from our cost model; then it only sets the order. */
static void add_fused(Expander *expander, OpNode *parent, HloModule *module,
                      const HloInstruction *fusion, double executions)
{
    const HloComputation *body = hlo_fused_body(fusion);
    VEC(Fused) fused = {0};
    for (size_t i = 0; body && i < body->instructions.count; i++) {
        const HloInstruction *instruction = body->instructions.at[i];
        if (hlo_is(instruction, "parameter") || hlo_is(instruction, "tuple"))
            continue;
        HloOpFacts facts = hlo_op_facts(module, instruction, true);
        OpNode *node = MESSAGE_NEW(expander->arena, xprof__op_profile__node);
        node->name = (char *)instruction->name;
        node->xla = MESSAGE_NEW(expander->arena, xprof__op_profile__instruction);
        node->xla->program_id = parent->xla->program_id;
        node->xla->program = parent->xla->program;
        node->xla->expression = (char *)facts.expression;
        node->xla->category = (char *)facts.category;
        node->xla->provenance = (char *)facts.provenance;
        if (executions) {
            node->metrics = MESSAGE_NEW(expander->arena, xprof__op_profile__metrics);
            OP_FIGURE_SET(node->metrics, raw_flops, RAW_FLOPS, facts.flops * executions);
        }
        add_fused(expander, node, module, instruction, executions);
        VEC_PUSH(&fused, (Fused){node, facts.flops, i});
    }
    VEC_SORT(&fused, compare_flops);
    parent->num_children = fused.count;
    for (size_t i = 0; i < MIN(fused.count, MAX_FUSED_INSTRUCTIONS); i++)
        MESSAGE_APPEND(expander->arena, parent, children, fused.at[i].node);
    VEC_FREE(&fused);
}

static void expand_op(Expander *expander, OpNode *op)
{
    HloModule *module = g_hash_table_lookup(expander->modules, op->xla->program);
    const HloInstruction *instruction = module ? hlo_find(module, op->name) : NULL;
    if (!instruction) {
        expander->bare_fusions += g_str_has_suffix(op->xla->category, " fusion");
        return;
    }
    const OpNode *twin = g_hash_table_lookup(expander->details, instruction);
    if (twin) {
        op->xla->source_info = twin->xla->source_info;
        op->children = twin->children;
        op->n_children = twin->n_children;
        op->num_children = twin->num_children;
        return;
    }
    double flops_each = expander->pod->hardware == XPROF__HARDWARE_TYPE__GPU
                            ? hlo_cost(module, instruction)->flops
                            : 0;
    op->xla->source_info = hlo_source_info(expander->arena, module, instruction);
    add_fused(expander, op, module, instruction,
              flops_each ? op->metrics->raw_flops / flops_each : 0);
    g_hash_table_insert(expander->details, (void *)instruction, op);
}

static void expand(Expander *expander, OpNode *node)
{
    for (size_t i = 0; i < node->n_children; i++)
        expand(expander, node->children[i]);
    if (node->xla && !node->n_children)
        expand_op(expander, node);
}

static bool run(ToolCall *call, G_GNUC_UNUSED GError **error)
{
    Xprof__OpProfile__Profile *profile = op_tree_build(call->pod, call->arena);
    g_autoptr(GHashTable) modules =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)hlo_module_free);
    g_autoptr(GHashTable) details = g_hash_table_new(NULL, NULL);
    Expander expander = {call->arena, call->pod, modules, details};
    find_modules(&expander);
    expand(&expander, profile->by_program);
    if (expander.bare_fusions)
        MESSAGE_APPEND(
            call->arena, profile, notes,
            arena_printf(call->arena,
                         "The instructions inside %zu fusion%s are left out: they are in the HLO "
                         "of the raw traces, which is not here.",
                         expander.bare_fusions, plural(expander.bare_fusions)));
    expand(&expander, profile->by_program_exclude_idle);
    expand(&expander, profile->by_category);
    expand(&expander, profile->by_category_exclude_idle);
    for (size_t i = 0; i < profile->n_notes; i++)
        log_info("%s", profile->notes[i]);
    return tool_print(call, profile);
}

const Tool op_profile_tool = {
    .name = "op_profile",
    .summary = "Time, flops and bandwidth by program, category, op and fused instruction",
    .needs_pod = true,
    .run = run,
};
