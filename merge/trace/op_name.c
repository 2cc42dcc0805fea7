#include "merge/trace/op_name.h"

#include <stdbool.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static OpName parse_copy(char *text)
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
    for (size_t i = 0; g_ascii_tolower(text[0]) == 'm' && i < G_N_ELEMENTS(copies); i++) {
        if (g_ascii_strncasecmp(text, copies[i].type, strlen(copies[i].type)) == 0 ||
            g_str_has_prefix(text, copies[i].short_spelling))
            return (OpName){copies[i].kind, text, copies[i].type};
    }
    return (OpName){OP_NONE, text, ""};
}

static bool is_tensorflow_op(const char *name, const char *type)
{
    return (g_ascii_isalnum(name[0]) || name[0] == '.') &&
           !name[strspn(name, LOWER UPPER DIGITS "_./>-")] &&
           (g_ascii_isupper(type[0]) || type[0] == '_') &&
           !type[strspn(type, LOWER UPPER DIGITS "_")];
}

/* The length of a JAX primitive's name, which parameters in brackets may follow; else 0. */
static size_t jax_type_length(const char *type)
{
    size_t length = g_ascii_isdigit(type[0]) ? 0 : strspn(type, LOWER DIGITS "_");
    return !type[length] || (type[length] == '[' && g_str_has_suffix(type, "]")) ? length : 0;
}

/* model/dense/MatMul_1 is a MatMul. */
static char *type_from_name(Arena *arena, const char *name)
{
    const char *slash = strrchr(name, '/');
    char *type = arena_strdup(arena, slash ? slash + 1 : name), *suffix = strrchr(type, '_');
    if (suffix && suffix[1] && !suffix[1 + strspn(suffix + 1, DIGITS)])
        *suffix = '\0';
    return type;
}

OpName op_name_parse(Arena *arena, char *text)
{
    char *colon = strchr(text, ':');
    if (!colon)
        return parse_copy(text);
    if (g_str_has_prefix(text, "Iterator:"))
        return (OpName){OP_DATASET, text, "Dataset"};
    char *name = arena_copy(arena, text, colon - text);
    if (is_tensorflow_op(name, colon + 1))
        return (OpName){OP_TENSORFLOW, name, colon + 1};
    char *type = colon[1] ? colon + 1 : type_from_name(arena, name);
    size_t length = jax_type_length(type);
    if (length)
        return (OpName){OP_JAX, name, arena_copy(arena, type, length)};
    return colon[1] ? (OpName){OP_NONE, text, ""} : (OpName){OP_TENSORFLOW, name, type};
}
