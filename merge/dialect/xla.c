/* The compiler and the runtime that TensorFlow and JAX share. */
#include "merge/dialect/xla.h"

#include "merge/dialect/dialect.h"

static const NameRule rules[] = {
    {"ThreadpoolListener::StartRegion", MEANING_REGION_START},
    {"ThreadpoolListener::StopRegion", MEANING_REGION_STOP},
    {"DoEnqueueProgram", MEANING_TPU_ENQUEUE},
    {"end: ", MEANING_OP_END},
    {"HLO passes ", MEANING_COMPILE},
    {"HLO Transforms:", MEANING_COMPILE},
    {"CpuCompiler::", MEANING_COMPILE},
    {"GpuCompiler::", MEANING_COMPILE},
    {"Wait for ", MEANING_RUNTIME},
    {0},
};

bool xla_is_collective(const char *opcode)
{
    static const char *const prefixes[] = {
        "all-reduce",     "all-gather",         "all-to-all",           "ragged-all-to-all",
        "reduce-scatter", "collective-permute", "collective-broadcast", "cross-replica-sum",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (opcode[0] == prefixes[i][0] && g_str_has_prefix(opcode, prefixes[i]))
            return true;
    }
    return false;
}

bool xla_is_command_buffer(const char *name)
{
    return g_str_has_prefix(name, "command_buffer");
}

XlaWork xla_category_work(const char *category)
{
    if (xla_is_collective(category))
        return XLA_COLLECTIVE;
    if (strstr(category, "infeed") || g_str_has_prefix(category, "host recv"))
        return XLA_FROM_HOST;
    if (strstr(category, "outfeed") || g_str_has_prefix(category, "host send"))
        return XLA_TO_HOST;
    if (g_str_has_prefix(category, "send") || g_str_has_prefix(category, "recv"))
        return XLA_BETWEEN_DEVICES;
    return XLA_COMPUTE;
}

bool xla_category_is_host_transfer(const char *category)
{
    return g_str_has_prefix(category, "host send") || g_str_has_prefix(category, "host recv");
}

bool xla_text_awaits_host_transfer(const char *text)
{
    return strstr(text, "send-done") && strstr(text, "is_host_transfer=true");
}

char *xla_type_from_name(Arena *arena, const char *name, size_t size)
{
    const char *slash = memrchr(name, '/', size), *last = slash ? slash + 1 : name;
    char *type = arena_copy(arena, last, name + size - last), *suffix = strrchr(type, '_');
    if (suffix && suffix[1] && !suffix[1 + strspn(suffix + 1, "0123456789")])
        *suffix = '\0';
    return type;
}

/* The runtimes name their own events after C++ functions. */
static EventMeaning infer_meaning(const char *name, const OpName *op)
{
    return op->kind == OP_NONE && strstr(name, "::") ? MEANING_RUNTIME : MEANING_PLAIN;
}

/* NAME: with no type. JAX has taken those that end in a primitive, so the rest are TensorFlow's. */
static bool parse_op(Arena *arena, char *text, OpName *op)
{
    const char *colon = strchr(text, ':');
    if (!colon || colon[1])
        return false;
    *op = (OpName){OP_TENSORFLOW, arena_copy(arena, text, colon - text),
                   xla_type_from_name(arena, text, colon - text)};
    return true;
}

const Dialect xla_dialect = {.rules = rules, .infer_meaning = infer_meaning, .parse_op = parse_op};
