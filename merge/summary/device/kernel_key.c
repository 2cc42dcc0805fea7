#include "merge/summary/device/kernel_key.h"

#include <xxhash.h>

#include "common/vec.h"
#include "proto/upstream/op_metrics.pb-c.h"

static int compare_dimensions(const uint32_t *a, const uint32_t *b)
{
    return COMPARE(a[0], b[0]) ?: COMPARE(a[1], b[1]) ?: COMPARE(a[2], b[2]);
}

int kernel_key_compare(const void *left, const void *right)
{
    const Xprof__KernelReport *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    order = order ?: compare_dimensions(a->grid_dim, b->grid_dim);
    order = order ?: compare_dimensions(a->block_dim, b->block_dim);
    order = order ?: COMPARE(a->registers_per_thread, b->registers_per_thread);
    order = order ?: COMPARE(a->static_shmem_bytes, b->static_shmem_bytes);
    order = order ?: COMPARE(a->dynamic_shmem_bytes, b->dynamic_shmem_bytes);
    order = order ?: COMPARE(a->is_op_tensor_core_eligible, b->is_op_tensor_core_eligible);
    return order ?: strcmp(a->op_name, b->op_name);
}

gboolean kernel_key_equal(const void *left, const void *right)
{
    return kernel_key_compare(left, right) == 0;
}

guint kernel_key_hash(const void *report)
{
    const Xprof__KernelReport *row = report;
    uint64_t seed = XXH3_64bits_withSeed(row->op_name, strlen(row->op_name), row->grid_dim[0]);
    return XXH3_64bits_withSeed(row->name, strlen(row->name), seed);
}
