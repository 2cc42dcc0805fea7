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

XlaTraffic xla_collective_traffic(const char *opcode, double operand_bytes, uint32_t group_size)
{
    double bytes = operand_bytes * (g_str_has_prefix(opcode, "all-gather") ? group_size : 1);
    if (g_str_has_prefix(opcode, "collective-") || g_str_has_prefix(opcode, "send") ||
        g_str_has_prefix(opcode, "recv"))
        return (XlaTraffic){bytes, bytes};
    bool reduces =
        g_str_has_prefix(opcode, "all-reduce") || g_str_equal(opcode, "cross-replica-sum");
    return (XlaTraffic){bytes, bytes * (reduces ? 2 : 1) * (group_size - 1) / group_size};
}

bool xla_tpu_op_is_collective(const char *category, const char *name)
{
    /* An asynchronous wrapper's category does not say what it wraps. */
    if (g_str_has_prefix(category, "async-") || g_str_has_prefix(name, "async-collective"))
        return xla_is_collective(name) || g_str_has_prefix(name, "async-collective");
    /* Slices reach one another through their hosts. */
    return xla_is_collective(category) || g_str_equal(category, "host recv-done") ||
           g_str_equal(category, "recv-done");
}

char *xla_start_of_done(Arena *arena, const char *name)
{
    const char *done = g_strrstr(name, "-done");
    return done ? arena_printf(arena, "%.*s-start%s", (int)(done - name), name,
                               done + strlen("-done"))
                : NULL;
}

bool xla_event_is_core_barrier(const char *name)
{
    return g_str_equal(name, "barrier-cores");
}

bool xla_event_marks_drop(const char *name)
{
    return g_str_equal(name, "Trace Buffers Dropped");
}

bool xla_notes_report_drop(char *const *notes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasestr(notes[i], "dropped"))
            return true;
    }
    return false;
}

char *xla_called_function(Arena *arena, const char *call)
{
    const char *open = strchr(call, '(');
    return open && g_str_has_suffix(call, ")") ? arena_copy(arena, open + 1, strlen(open) - 2)
                                               : arena_strdup(arena, call);
}

bool xla_call_runs_module(const char *call, const char *module)
{
    const char *function = strchr(call, '('), *suffix = strchr(module, '_');
    if (!function || !suffix)
        return false;
    /* A module's name has underscores for the characters that it cannot hold, or lacks them. */
    for (function++, suffix++;; function++, suffix++) {
        while (*function && !g_ascii_isalnum(*function))
            function++;
        while (*suffix && !g_ascii_isalnum(*suffix))
            suffix++;
        if (*function != *suffix || !*function)
            return *function == *suffix;
    }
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
    if (op->kind != OP_NONE || !strstr(name, "::"))
        return MEANING_PLAIN;
    return g_str_has_suffix(name, "::Await") || strstr(name, "::BlockHostUntil")
               ? MEANING_DEVICE_WAIT
               : MEANING_RUNTIME;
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

char *xla_user_scope(Arena *arena, const char *scope)
{
    static const char *const added[] = {"body",      "checkpoint", "closed_call",
                                        "cond",      "pjit",       "rematted_computation",
                                        "shard_map", "while",      NULL};
    g_auto(GStrv) parts = g_strsplit(scope, "/", -1);
    g_autoptr(GString) kept = g_string_new(NULL);
    for (char **part = parts; *part; part++) {
        const char *opening = strrchr(*part, '(');
        bool is_program = opening && opening - *part >= 3 && !strncmp(opening - 3, "jit", 3);
        char *name = opening ? (char *)opening + 1 : *part;
        name[strcspn(name, strstr(name, "::") ? ")" : "):")] = '\0';
        if (name[0] && !is_program && !g_strv_contains(added, name))
            g_string_append_printf(kept, "%s%s", kept->len ? "/" : "", name);
    }
    return arena_strdup(arena, kept->str);
}
