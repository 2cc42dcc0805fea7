#include "merge/views/op_tree.h"

#include "common/text.h"
#include "merge/hlo/module.h"
#include "merge/pod/programs.h"
#include "proto/message.h"

enum { MAX_LISTED_OPS = 100, SPACE_HBM = 1 };
/* The order of peak_bws_giga_bytes_per_second and of the arrays in Metrics. */
enum { TRAFFIC_HBM, TRAFFIC_CHIP_READ, TRAFFIC_CHIP_WRITE, TRAFFIC_KINDS };

/* Flops per picosecond are teraflops per second; this turns bytes per picosecond into GB/s. */
#define GIGA_PER_TERA 1e3

typedef struct {
    double time_ps, occurrences;
    bool has_flops, has_traffic;
    double flops, bf16_flops, traffic[TRAFFIC_KINDS];
} Sums;

/* The node comes first, so that a pointer to it is one to the branch. */
typedef struct {
    OpNode node;
    Sums sums;
    bool groups_duplicates;
} Branch;

typedef struct {
    Arena *arena;
    const Pod *pod;
    GHashTable *branches; /* by parent and name */
    double total_ps;
} Builder;

static bool on_devices(const Pod *pod)
{
    return pod->hardware > XPROF__HARDWARE_TYPE__CPU_ONLY;
}

const OpTable *op_tree_table(const Pod *pod)
{
    return on_devices(pod) ? &pod->device_ops : &pod->host_ops;
}

static bool is_idle(const Xprof__OpMetrics *op)
{
    return g_str_equal(op->category, "IDLE");
}

static bool belongs(const Builder *builder, const Xprof__OpMetrics *op)
{
    /* Of a host's ops, those that a module describes. */
    return on_devices(builder->pod) || *op->long_name;
}

/* Traces say 0 for what they do not know: library calls on a GPU, and custom kernels on a TPU. An
 * op around others, such as a loop, repeats their counts. */
static Sums op_sums(const Builder *builder, const Xprof__OpMetrics *op)
{
    Sums sums = {op->self_time_ps, op->occurrences};
    if (!on_devices(builder->pod) || op->time_ps > op->self_time_ps || is_idle(op))
        return sums;
    bool is_tpu = builder->pod->hardware == XPROF__HARDWARE_TYPE__TPU;
    bool is_custom = g_str_equal(op->category, "custom-call");
    sums.has_traffic = op->bytes_accessed > 0 || (is_tpu && !is_custom);
    sums.has_flops = op->flops_v2 > 0 || (sums.has_traffic && !is_custom);
    sums.flops = op->model_flops_v2 ?: op->flops_v2;
    sums.bf16_flops = op->flops_v2;
    for (size_t i = 0; i < op->n_memory_accessed_breakdown; i++) {
        const Xprof__OpMetrics__MemoryAccessed *access = op->memory_accessed_breakdown[i];
        bool reads =
            access->operation_type == XPROF__OP_METRICS__MEMORY_ACCESSED__OPERATION_TYPE__READ;
        if (access->memory_space == SPACE_HBM)
            sums.traffic[TRAFFIC_HBM] += access->bytes_accessed;
        else
            sums.traffic[reads ? TRAFFIC_CHIP_READ : TRAFFIC_CHIP_WRITE] += access->bytes_accessed;
    }
    return sums;
}

static void add_sums(Sums *total, const Sums *part)
{
    total->time_ps += part->time_ps;
    total->occurrences += part->occurrences;
    total->has_flops |= part->has_flops;
    total->has_traffic |= part->has_traffic;
    total->flops += part->flops;
    total->bf16_flops += part->bf16_flops;
    for (int i = 0; i < TRAFFIC_KINDS; i++)
        total->traffic[i] += part->traffic[i];
}

static Branch *add_branch(Builder *builder, Branch *parent, const char *name)
{
    Branch *branch = arena_array(builder->arena, Branch, 1);
    xprof__op_profile__node__init(&branch->node);
    branch->node.name = (char *)name;
    if (parent)
        MESSAGE_APPEND(builder->arena, &parent->node, children, &branch->node);
    return branch;
}

/* Finds or makes the child of that name, and adds to its sums. */
static Branch *descend(Builder *builder, Branch *parent, const char *name, const Sums *sums)
{
    g_autofree char *key = g_strdup_printf("%p %s", (void *)parent, name);
    Branch *branch = g_hash_table_lookup(builder->branches, key);
    if (!branch) {
        branch = add_branch(builder, parent, name);
        g_hash_table_insert(builder->branches, g_steal_pointer(&key), branch);
    }
    add_sums(&branch->sums, sums);
    return branch;
}

static void add_op(Builder *builder, Branch *root, bool by_program, const Xprof__OpMetrics *op)
{
    Sums sums = op_sums(builder, op);
    Branch *parent = root;
    add_sums(&root->sums, &sums);
    if (!is_idle(op)) {
        if (by_program)
            parent = descend(builder, parent, *op->program ? op->program : "main", &sums);
        parent = descend(builder, parent, op->category, &sums);
        parent = descend(builder, parent, *op->deduplicated_name ? op->deduplicated_name : op->name,
                         &sums);
        parent->groups_duplicates = true;
    }
    Branch *leaf = add_branch(builder, parent, op->name);
    leaf->sums = sums;
    leaf->node.xla = MESSAGE_NEW(builder->arena, xprof__op_profile__instruction);
    leaf->node.xla->program_id = op->hlo_module_id;
    leaf->node.xla->program = op->program;
    leaf->node.xla->expression = op->long_name;
    leaf->node.xla->category = op->category;
    leaf->node.xla->provenance = op->provenance;
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static double peak_flops(const Pod *pod)
{
    return pod->perf_env ? pod->perf_env->peak_tera_flops_per_second : 0;
}

static double peak_bandwidth(const Pod *pod, size_t traffic)
{
    const Xprof__PerfEnv *env = pod->perf_env;
    return env && traffic < env->n_peak_bws_giga_bytes_per_second
               ? env->peak_bws_giga_bytes_per_second[traffic]
               : 0;
}

static void set_flops(const Builder *builder, OpNodeMetrics *metrics, const Sums *sums)
{
    OP_FIGURE_SET(metrics, raw_flops, RAW_FLOPS, sums->flops);
    OP_FIGURE_SET(metrics, bf16_flops, BF16_FLOPS, sums->bf16_flops);
    if (!(peak_flops(builder->pod) > 0))
        return;
    double use = ratio(sums->bf16_flops, sums->time_ps) / peak_flops(builder->pod);
    double time_share = ratio(sums->time_ps, builder->total_ps);
    OP_FIGURE_SET(metrics, flops, FLOPS, MIN(use, 1) * time_share);
    OP_FIGURE_SET(metrics, uncapped_flops, UNCAPPED_FLOPS, use * time_share);
}

static void set_traffic(const Builder *builder, OpNodeMetrics *metrics, const Sums *sums)
{
    size_t kinds = builder->pod->hardware == XPROF__HARDWARE_TYPE__TPU ? TRAFFIC_KINDS : 1;
    for (size_t i = 0; i < kinds; i++) {
        MESSAGE_APPEND(builder->arena, metrics, raw_bytes_accessed_array, sums->traffic[i]);
        double peak = peak_bandwidth(builder->pod, i);
        double use = ratio(ratio(sums->traffic[i], sums->time_ps) * GIGA_PER_TERA, peak);
        if (peak > 0 && metrics->n_bandwidth_utils == i)
            MESSAGE_APPEND(builder->arena, metrics, bandwidth_utils, MIN(use, 1));
    }
}

static OpNodeMetrics *make_metrics(const Builder *builder, const Sums *sums)
{
    OpNodeMetrics *metrics = MESSAGE_NEW(builder->arena, xprof__op_profile__metrics);
    OP_FIGURE_SET(metrics, raw_time, RAW_TIME, sums->time_ps);
    OP_FIGURE_SET(metrics, occurrences, OCCURRENCES, MIN(sums->occurrences, UINT32_MAX));
    OP_FIGURE_SET(metrics, avg_time_ps, AVG_TIME_PS, ratio(sums->time_ps, sums->occurrences));
    if (sums->has_flops)
        set_flops(builder, metrics, sums);
    if (sums->has_traffic)
        set_traffic(builder, metrics, sums);
    return metrics;
}

static int compare_times(const void *left, const void *right)
{
    const OpNode *a = *(OpNode *const *)left, *b = *(OpNode *const *)right;
    return COMPARE(b->metrics->raw_time, a->metrics->raw_time)
               ?: text_compare_natural(a->name, b->name);
}

/* Returns what stands for the branch: a group of one op is that op. The top `whole_levels` levels
 * keep all their children. */
static OpNode *finish(const Builder *builder, Branch *branch, int whole_levels)
{
    OpNode *node = &branch->node;
    for (size_t i = 0; i < node->n_children; i++)
        node->children[i] = finish(builder, (Branch *)node->children[i], whole_levels - 1);
    if (branch->groups_duplicates && node->n_children == 1)
        return node->children[0];
    SORT(node->children, node->n_children, compare_times);
    node->metrics = make_metrics(builder, &branch->sums);
    node->num_children = node->n_children;
    if (whole_levels <= 0)
        node->n_children = MIN(node->n_children, MAX_LISTED_OPS);
    if (branch->groups_duplicates) {
        node->name =
            arena_printf(builder->arena, "%s and its duplicate(s)", node->children[0]->name);
        node->xla = node->children[0]->xla;
    }
    return node;
}

static OpNode *build_tree(Builder *builder, bool by_program, bool with_idle)
{
    Branch *root = add_branch(builder, NULL, by_program ? "by_program" : "by_category");
    VEC_EACH(op, &op_tree_table(builder->pod)->ops)
        if (belongs(builder, op->metrics) && (with_idle || !is_idle(op->metrics)))
            add_op(builder, root, by_program, op->metrics);
    builder->total_ps = root->sums.time_ps;
    return finish(builder, root, by_program ? 2 : 1);
}

static void add_device_notes(const Builder *builder, Xprof__OpProfile__Profile *profile)
{
    const Pod *pod = builder->pod;
    size_t uncounted = 0;
    double uncounted_ps = 0;
    VEC_EACH(op, &pod->device_ops.ops) {
        if (!is_idle(op->metrics) && !op_sums(builder, op->metrics).has_flops) {
            uncounted++;
            uncounted_ps += op->metrics->self_time_ps;
        }
    }
    if (uncounted)
        MESSAGE_APPEND(
            builder->arena, profile, notes,
            arena_printf(
                builder->arena,
                "Flops are left out for %zu op%s (%.1f%% of op time), and the sums lack them: "
                "the trace does not say what work custom kernels, loops and ops outside XLA do.",
                uncounted, plural(uncounted),
                100 * ratio(uncounted_ps, profile->by_category_exclude_idle->metrics->raw_time)));
    char *command_buffers = pod_command_buffer_advice(pod, builder->arena);
    if (command_buffers)
        MESSAGE_APPEND(builder->arena, profile, notes, command_buffers);
    if (!(peak_flops(pod) > 0))
        MESSAGE_APPEND(
            builder->arena, profile, notes,
            "Use of the peak flop rate is left out: the trace does not give this device's peak.");
    if (!(peak_bandwidth(pod, TRAFFIC_HBM) > 0))
        MESSAGE_APPEND(
            builder->arena, profile, notes,
            "Use of the peak bandwidth is left out: the trace does not give this device's peak.");
    if (pod->hardware == XPROF__HARDWARE_TYPE__GPU && profile->by_category->metrics->raw_flops)
        MESSAGE_APPEND(builder->arena, profile, notes,
                       "GPU flops and bytes are worked out from shapes by XLA's cost model, which "
                       "weighs elementwise ops by their cost: 3 for an add, 662 for a sine.");
}

Xprof__OpProfile__Profile *op_tree_build(const Pod *pod, Arena *arena)
{
    g_autoptr(GHashTable) branches = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Builder builder = {arena, pod, branches};
    Xprof__OpProfile__Profile *profile = MESSAGE_NEW(arena, xprof__op_profile__profile);
    profile->device_type = (char *)protobuf_c_enum_descriptor_get_value(
                               &xprof__hardware_type__descriptor, pod->hardware)
                               ->name;
    profile->by_program = build_tree(&builder, true, true);
    profile->by_program_exclude_idle = build_tree(&builder, true, false);
    profile->by_category = build_tree(&builder, false, true);
    profile->by_category_exclude_idle = build_tree(&builder, false, false);
    if (!profile->by_program_exclude_idle->n_children)
        MESSAGE_APPEND(arena, profile, notes,
                       "There are no device ops and no XLA ops with their HLO. " HOW_TO_RECORD_HLO
                       ".");
    else if (on_devices(pod))
        add_device_notes(&builder, profile);
    else
        MESSAGE_APPEND(arena, profile, notes,
                       "Flops, bandwidth and idle time are left out: these ops ran on CPU threads, "
                       "for which a trace has no counts and no peak.");
    return profile;
}
