#include "merge/dialect/dialect.h"
#include "merge/dialect/xla.h"

static const NameRule rules[] = {
    {"PjitFunction(", MEANING_JIT_CALL},
    {"PjitFunction::Call::CacheMissPython", MEANING_COMPILE},
    {"trace_to_jaxpr", MEANING_COMPILE},
    {"lower_sharding_computation", MEANING_COMPILE},
    {"lower_parallel_callable", MEANING_COMPILE},
    {"backend_compile", MEANING_COMPILE},
    {"np.asarray(jax.Array)", MEANING_DEVICE_WAIT},
    {"shard_args", MEANING_RUNTIME, MATCH_WHOLE},
    {"ArrayImpl.", MEANING_RUNTIME},
    {"DevicePut", MEANING_DEVICE_PUT},
    {"BatchedDevicePut", MEANING_DEVICE_PUT},
    {"batched_device_put", MEANING_DEVICE_PUT},
    {0},
};

/* The length of a primitive's name, which parameters in brackets may follow; else 0. */
static size_t primitive_length(const char *type)
{
    size_t length =
        g_ascii_isdigit(type[0]) ? 0 : strspn(type, "abcdefghijklmnopqrstuvwxyz0123456789_");
    return !type[length] || (type[length] == '[' && g_str_has_suffix(type, "]")) ? length : 0;
}

/* NAME:PRIMITIVE, or NAME: where the name ends in the primitive, like jit(f)/reduce_sum:. */
static bool parse_op(Arena *arena, char *text, OpName *op)
{
    const char *colon = strchr(text, ':');
    if (!colon)
        return false;
    const char *type = colon[1] ? colon + 1 : xla_type_from_name(arena, text, colon - text);
    size_t length = primitive_length(type);
    if (length)
        *op = (OpName){OP_JAX, arena_copy(arena, text, colon - text),
                       arena_copy(arena, type, length)};
    return length;
}

const Dialect jax_dialect = {.rules = rules, .parse_op = parse_op};
