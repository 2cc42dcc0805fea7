/* GPU kernels, one row for each name, launch shape and op. */

#include <xxhash.h>

#include "merge/summary/device/gpu.h"
#include "merge/summary/device/kernel_key.h"

static bool contains_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

/* Libraries put the matrix instruction in the kernel's name. */
static bool uses_tensor_cores(const char *kernel)
{
    static const char *const parts[] = {"hmma",
                                        "h884",
                                        "s884",
                                        "h1688",
                                        "s1688",
                                        "c1688",
                                        "16816",
                                        "i8816",
                                        "i16832",
                                        "xmma_gemm",
                                        "xmma_implicit_gemm",
                                        "xmma_sparse_",
                                        "xmma_warp_specialized_implicit_gemm",
                                        "conv1x1",
                                        "conv2d_c1_k1",
                                        "dgrad_1x1_stride_2x2",
                                        "direct_group",
                                        "first_layer_wgrad_kernel",
                                        "wgmma",
                                        "nvjet_",
                                        NULL};
    return contains_any(kernel, parts);
}

static bool could_use_tensor_cores(const char *op, Wire equation)
{
    static const char *const parts[] = {"BatchMatMul", "CudnnRNNV", "CudnnRNNForward",
                                        "CudnnRNNBackprop", NULL};
    static const char *const endings[] = {"/MatMul",
                                          "FusedMatMul",
                                          "XlaDot",
                                          "XlaDotV2",
                                          "/CudnnRNN",
                                          "Conv3D",
                                          "Conv2D",
                                          "Conv2DBackpropFilter",
                                          "Conv2DBackpropInput",
                                          "DepthwiseConv2dNative",
                                          "DepthwiseConv2dNativeBackpropFilter",
                                          "DepthwiseConv2dNativeBackpropInput"};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        if (g_str_has_suffix(op, endings[i]))
            return true;
    }
    /* An einsum of two operands is a matrix product. */
    size_t commas = 0;
    for (const uint8_t *c = equation.at; c != equation.end; c++)
        commas += *c == ',';
    return commas == 1 || contains_any(op, parts);
}

static uint32_t *parse_dimensions(Arena *arena, const char *text)
{
    uint32_t *dimensions = arena_array(arena, uint32_t, 3);
    for (int i = 0; i < 3; i++) {
        char *end = NULL;
        dimensions[i] = text ? g_ascii_strtoull(text, &end, 10) : 1;
        text = end && *end == ',' ? end + 1 : NULL;
    }
    return dimensions;
}

/* The text after `key` among blank-separated KEY:VALUE words, or NULL. */
static const char *detail(const char *details, const char *key)
{
    for (const char *at = details; (at = strstr(at, key)); at++) {
        if (at == details || g_ascii_isspace(at[-1]))
            return at + strlen(key);
    }
    return NULL;
}

static uint32_t detail_count(const char *details, const char *key)
{
    return g_ascii_strtoull(detail(details, key) ?: "0", NULL, 10);
}

static Xprof__KernelReport *describe(Arena *arena, char *name, const char *details, char *op,
                                     const KnownStats *stats)
{
    Xprof__KernelReport *row = MESSAGE_NEW(arena, xprof__kernel_report);
    row->name = name;
    row->op_name = stats_have(stats, STAT_HLO_OP) ? op : dialects_parse_op(arena, op).name;
    row->registers_per_thread = detail_count(details, "regs:");
    row->static_shmem_bytes = detail_count(details, "static_shared:");
    row->dynamic_shmem_bytes = detail_count(details, "dynamic_shared:");
    row->n_block_dim = row->n_grid_dim = 3;
    row->block_dim = parse_dimensions(arena, detail(details, "block:"));
    row->grid_dim = parse_dimensions(arena, detail(details, "grid:"));
    row->occupancy_pct = CLAMP(g_ascii_strtod(detail(details, "occ_pct:") ?: "0", NULL), 0, 1e6);
    row->is_kernel_using_tensor_core = uses_tensor_cores(name);
    row->is_op_tensor_core_eligible =
        row->is_kernel_using_tensor_core ||
        could_use_tensor_cores(row->op_name, stats_text(stats, STAT_EQUATION));
    return row;
}

/* XLA's kernels all give "XlaModule" as their op; the scope or the instruction tells them apart. */
static Wire op_of(const KnownStats *stats)
{
    if (!stats_have(stats, STAT_HLO_OP))
        return framework_op(stats);
    Wire scope = stats_text(stats, STAT_NAME);
    return wire_done(&scope) ? innermost_hlo_op(stats) : scope;
}

typedef struct {
    Summarizer *summarizer;
    GHashTable *rows;
    /* Every GPU runs the same kernels, so what is made of their texts is remembered. */
    Index texts;
    VEC(Xprof__KernelReport *) row_of_texts;
} Kernels;

static XXH128_hash_t hash_texts(const char *name, const KnownStats *stats)
{
    const Wire texts[] = {stats_text(stats, STAT_KERNEL_DETAILS), op_of(stats),
                          stats_text(stats, STAT_EQUATION), wire_over(name, strlen(name))};
    XXH128_hash_t hashes[G_N_ELEMENTS(texts)];
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        hashes[i] = XXH3_128bits(texts[i].at, wire_size(texts[i]));
    return XXH3_128bits_withSeed(hashes, sizeof hashes, stats_have(stats, STAT_HLO_OP));
}

static Xprof__KernelReport *find_row(Kernels *kernels, char *name, const KnownStats *stats)
{
    XXH128_hash_t key = hash_texts(name, stats);
    uint32_t position =
        index_add(&kernels->texts, key.low64, key.high64, kernels->row_of_texts.count);
    if (position < kernels->row_of_texts.count)
        return kernels->row_of_texts.at[position];
    Arena *arena = kernels->summarizer->arena;
    Xprof__KernelReport *like =
        describe(arena, name, text_from_wire(arena, stats_text(stats, STAT_KERNEL_DETAILS)),
                 text_from_wire(arena, op_of(stats)), stats);
    Xprof__KernelReport *row = g_hash_table_lookup(kernels->rows, like);
    if (!row) {
        row = MESSAGE_APPEND(arena, kernels->summarizer->summary, kernels, like);
        row->min_duration_ns = UINT64_MAX;
        g_hash_table_add(kernels->rows, row);
    }
    VEC_PUSH(&kernels->row_of_texts, row);
    return row;
}

static void count_use(Kernels *kernels, const Plane *plane, const GpuUse *use)
{
    const Trace *trace = kernels->summarizer->trace;
    KnownStats stats;
    event_known_stats(trace, plane, use->example, &stats);
    if (!use->timed_launches || !wire_size(stats_text(&stats, STAT_KERNEL_DETAILS)))
        return;
    Xprof__KernelReport *row = find_row(kernels, trace->types.at[use->example->type].name, &stats);
    row->occurrences += use->timed_launches;
    row->total_duration_ns += use->total_ns;
    row->min_duration_ns = MIN(row->min_duration_ns, use->min_ns);
    row->max_duration_ns = MAX(row->max_duration_ns, use->max_ns);
}

void gpu_count_kernels(Summarizer *summarizer)
{
    g_autoptr(GHashTable) rows = g_hash_table_new(kernel_key_hash, kernel_key_equal);
    Kernels kernels = {summarizer, rows};
    VEC_EACH(core, &summarizer->cores) {
        VEC_EACH(use, &core->gpu_uses.all)
            count_use(&kernels, core->plane, use);
    }
    index_clear(&kernels.texts);
    VEC_FREE(&kernels.row_of_texts);
}
