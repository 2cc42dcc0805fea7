/* The op profile tree, and the modules that take the most memory. */
#include <inttypes.h>

#include "merge/report/sections.h"
#include "merge/views/op_tree.h"

#define MIN_TIME_SHARE 0.002
#define UNKNOWN_USE (-1)
enum { MAX_CHILDREN = 25, MAX_MODULES = 20 };

static void copy_node(Podprof__Report__Op *out, const OpNode *node, double total_ps, Arena *arena)
{
    const OpNodeMetrics *metrics = node->metrics;
    out->name = report_shorten(node->name, arena);
    if (node->xla && !node->n_children)
        out->expression = report_shorten(node->xla->expression, arena);
    out->time_ms = metrics->raw_time / PS_PER_MS;
    /* The tree weighs the use of the peak by the node's share of the time. */
    out->flops_use = metrics->flops_state_case && metrics->raw_time > 0
                         ? metrics->flops * total_ps / metrics->raw_time
                         : UNKNOWN_USE;
    out->bandwidth_use = metrics->n_bandwidth_utils ? metrics->bandwidth_utils[0] : UNKNOWN_USE;
    for (size_t i = 0; i < MIN(node->n_children, MAX_CHILDREN); i++) {
        if (node->children[i]->metrics->raw_time < MIN_TIME_SHARE * total_ps)
            break;
        copy_node(MESSAGE_ADD(arena, out, children, podprof__report__op), node->children[i],
                  total_ps, arena);
    }
    out->left_out = node->num_children - out->n_children;
}

static int largest_first(const void *left, const void *right)
{
    const Podprof__Report__Module *a = *(void *const *)left, *b = *(void *const *)right;
    return COMPARE(b->peak_bytes, a->peak_bytes) ?: strcmp(a->name, b->name);
}

static void add_modules(Podprof__Report__Programs *out, const Pod *pod, Arena *arena)
{
    VEC_EACH(item, &pod->modules) {
        if ((*item)->peak_memory_bytes <= 0)
            continue;
        Podprof__Report__Module *module = MESSAGE_ADD(arena, out, modules, podprof__report__module);
        module->name = report_shorten(
            arena_printf(arena, "%s(%" PRIu64 ")", (*item)->name, (*item)->program_id), arena);
        module->peak_bytes = (*item)->peak_memory_bytes;
    }
    SORT(out->modules, out->n_modules, largest_first);
    out->modules_left_out = out->n_modules - MIN(out->n_modules, MAX_MODULES);
    out->n_modules -= out->modules_left_out;
}

Podprof__Report__Programs *report_programs(const Pod *pod, Arena *arena)
{
    Podprof__Report__Programs *out = MESSAGE_NEW(arena, podprof__report__programs);
    const Xprof__OpProfile__Profile *profile = op_tree_build(pod, arena);
    const OpNode *root = profile->by_program_exclude_idle;
    if (root->n_children) {
        out->tree = MESSAGE_NEW(arena, podprof__report__op);
        copy_node(out->tree, root, root->metrics->raw_time, arena);
        out->notes = profile->notes;
        out->n_notes = profile->n_notes;
    }
    add_modules(out, pod, arena);
    return out->tree || out->n_modules ? out : NULL;
}
