/* The names that CUDA, ROCm and their collective libraries give, under any framework. */
#include "merge/dialect/dialect.h"

static bool parse_op(G_GNUC_UNUSED Arena *arena, char *text, OpName *op)
{
    /* The short spellings are the ones that CUPTI and ROCm give to the copies on a stream. */
    static const struct {
        char *type;
        const char *short_spelling;
        OpKind kind;
    } copies[] = {
        {"MemcpyHToD", "MemcpyH2D", OP_COPY_TO_DEVICE},
        {"MemcpyDToH", "MemcpyD2H", OP_COPY_TO_HOST},
        {"MemcpyDToD", "MemcpyD2D", OP_COPY_ON_DEVICE},
        {"MemcpyDToD", "MemcpyP2P", OP_COPY_ON_DEVICE},
        {"MemcpyHToH", "MemcpyHToH", OP_COPY_ON_HOST},
    };
    if ((text[0] != 'M' && text[0] != 'm') || strchr(text, ':'))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(copies); i++) {
        if (g_ascii_strncasecmp(text, copies[i].type, strlen(copies[i].type)) == 0 ||
            g_str_has_prefix(text, copies[i].short_spelling)) {
            *op = (OpName){copies[i].kind, text, copies[i].type};
            return true;
        }
    }
    return false;
}

/* ncclKernel_..., ncclDevKernel_..., rccl..., the same as demangled C++ names, and XLA's barrier.
 */
static bool is_collective_kernel(const char *name)
{
    if (g_str_has_prefix(name, "void "))
        name += strlen("void ");
    return g_ascii_strncasecmp(name, "nccl", 4) == 0 || g_ascii_strncasecmp(name, "rccl", 4) == 0 ||
           g_str_has_prefix(name, "mscclKernel") || strstr(name, "MultiGpuBarrier");
}

/* cuStreamSynchronize, hipEventSynchronize and their like. */
static EventMeaning infer_meaning(const char *name, G_GNUC_UNUSED const OpName *op)
{
    bool is_api = g_str_has_prefix(name, "cu") || g_str_has_prefix(name, "hip");
    return is_api && g_str_has_suffix(name, "Synchronize") ? MEANING_DEVICE_WAIT : MEANING_PLAIN;
}

const Dialect gpu_libraries_dialect = {
    .infer_meaning = infer_meaning,
    .parse_op = parse_op,
    .is_collective_kernel = is_collective_kernel,
};
