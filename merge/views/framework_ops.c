#include "merge/views/framework_ops.h"

#include "merge/dialect/dialect.h"

static int by_falling_self_time(const void *left, const void *right)
{
    const FrameworkOp *a = left, *b = right;
    return COMPARE(b->self_time_ps, a->self_time_ps) ?: strcmp(a->name, b->name) ?: strcmp(a->program, b->program);
}

/* Both lists are in the order of traces. */
static void add_shares(Shares *sum, const Shares *part)
{
    Shares merged = {0};
    ShareCursor before = {0};
    bool has_more = shares_next(sum, &before);
    SHARES_EACH(share, part) {
        for (; has_more && before.share.trace < share->trace; has_more = shares_next(sum, &before))
            shares_add(&merged, before.share);
        Share both = *share;
        if (has_more && before.share.trace == share->trace) {
            both.occurrences = MAX(both.occurrences, before.share.occurrences);
            both.self_time_ps += before.share.self_time_ps;
            has_more = shares_next(sum, &before);
        }
        shares_add(&merged, both);
    }
    for (; has_more; has_more = shares_next(sum, &before))
        shares_add(&merged, before.share);
    shares_clear(sum);
    *sum = merged;
}

/* One call of an op runs each of its parts once, so their counts do not add up. */
static void add_part(FrameworkOp *op, const PodOp *part)
{
    const Xprof__OpMetrics *metrics = part->metrics;
    op->occurrences = MAX(op->occurrences, metrics->occurrences);
    op->time_ps += metrics->time_ps;
    op->self_time_ps += metrics->self_time_ps;
    op->upstream_wait_ps += metrics->upstream_wait_ps;
    op->flops += metrics->flops_v2;
    op->model_flops += metrics->model_flops_v2;
    op->bytes_accessed += metrics->bytes_accessed;
    op->is_eager |= metrics->is_eager;
    op->is_idle = g_str_equal(metrics->category, "IDLE");
    add_shares(&op->shares, &part->shares);
}

static OpName origin_of(const Xprof__OpMetrics *metrics, Arena *arena)
{
    if (g_str_equal(metrics->category, "IDLE"))
        return (OpName){.name = metrics->name, .type = metrics->category};
    OpName origin = dialects_parse_op(arena, metrics->provenance);
    if (!*origin.name)
        origin.name = metrics->name;
    if (!*origin.type)
        origin.type = "Unknown";
    return origin;
}

char *op_scope(const PodOp *op, Arena *arena)
{
    const char *origin = op->metrics->provenance, *colon = strrchr(origin, ':');
    return op->program && colon ? arena_copy(arena, origin, colon - origin) : "";
}

/* A function that is compiled for many shapes has a program for each. */
static void add_program(FrameworkOp *op, const char *program, Arena *arena)
{
    enum { LONG_LIST_BYTES = 200 };
    if (strstr(op->program, program) || g_str_has_suffix(op->program, "..."))
        return;
    op->program = arena_join(arena, op->program, *op->program ? ", " : "",
                             strlen(op->program) < LONG_LIST_BYTES ? program : "...");
}

FrameworkOps framework_ops_on_devices(const Pod *pod, Arena *arena)
{
    FrameworkOps ops = {0};
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal); /* from 1 */
    VEC_EACH(part, &pod->device_ops.ops) {
        OpName origin = origin_of(part->metrics, arena);
        /* Without a framework's op, a name like fusion.3 means something else in each program. */
        char *key = part->program && !*part->metrics->provenance
                        ? arena_join(arena, part->program->label, ":", origin.name)
                        : origin.name;
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, key));
        if (!number) {
            VEC_PUSH(&ops, (FrameworkOp){origin.name, origin.type, "", op_scope(part, arena)});
            number = ops.count;
            g_hash_table_insert(numbers, key, GSIZE_TO_POINTER(number));
        }
        add_part(&ops.at[number - 1], part);
        add_program(&ops.at[number - 1], part->metrics->program, arena);
    }
    VEC_EACH(kernel, &pod->kernels) {
        const Xprof__KernelReport *report = kernel->report;
        size_t number = GPOINTER_TO_SIZE(g_hash_table_lookup(numbers, report->op_name));
        if (!number || !ops.at)
            continue;
        FrameworkOp *op = &ops.at[number - 1];
        op->kernel_ns += report->total_duration_ns;
        op->tensor_core_ns += report->is_kernel_using_tensor_core ? report->total_duration_ns : 0;
        op->tensor_core_eligible |= report->is_op_tensor_core_eligible;
    }
    VEC_SORT(&ops, by_falling_self_time);
    return ops;
}

FrameworkOps framework_ops_on_hosts(const Pod *pod, Arena *arena)
{
    FrameworkOps ops = {0};
    VEC_EACH(part, &pod->host_ops.ops) {
        VEC_PUSH(&ops, (FrameworkOp){part->metrics->name, part->metrics->category,
                                     part->metrics->program, op_scope(part, arena)});
        add_part(&VEC_LAST(&ops), part);
    }
    VEC_SORT(&ops, by_falling_self_time);
    return ops;
}

void framework_ops_clear(FrameworkOps *ops)
{
    VEC_EACH(op, ops) {
        shares_clear(&op->shares);
    }
    VEC_FREE(ops);
}
