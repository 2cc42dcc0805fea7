#include "merge/import/kineto/calls.h"

#include <inttypes.h>

#include "merge/dialect/dialect.h"

typedef struct {
    const char *word; /* in a name, once that is in lower case and without underscores */
    const char *name, *opcode;
    bool has_one_size; /* on all ranks */
} CallKind;

static const CallKind kinds[] = {
    {"barrier", "barrier", "barrier"},
    {"allreduce", "all_reduce", "all-reduce", true},
    {"crossdevicereduce", "all_reduce", "all-reduce", true},
    {"allgather", "all_gather", "all-gather", true},
    {"reducescatter", "reduce_scatter", "reduce-scatter", true},
    {"alltoall", "all_to_all", "all-to-all"},
    {"broadcast", "broadcast", "collective-broadcast", true},
    {"reduce", "reduce", "collective-reduce", true},
    {"gather", "gather", "collective-gather"},
    {"scatter", "scatter", "collective-scatter"},
    {"sendrecv", "send_recv", "send-recv"},
    {"send", "send", "send"},
    {"recv", "recv", "recv"},
};

static const CallKind *find_kind(const char *name)
{
    char plain[128];
    size_t size = 0;
    for (; *name && size + 1 < sizeof plain; name++) {
        if (*name != '_')
            plain[size++] = g_ascii_tolower(*name);
    }
    plain[size] = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (strstr(plain, kinds[i].word))
            return &kinds[i];
    }
    return NULL;
}

/* A message's `dtype` and a tensor's type are spelled differently. 0 bytes for an unknown one. */
static int element_bytes(const char *type, const char **name)
{
    static const struct {
        const char *name, *dtype, *tensor_type;
        int bytes;
    } types[] = {
        {"float32", "Float", "float", 4},
        {"bfloat16", "BFloat16", "c10::BFloat16", 2},
        {"float16", "Half", "c10::Half", 2},
        {"float64", "Double", "double", 8},
        {"int64", "Long", "long int", 8},
        {"int32", "Int", "int", 4},
        {"uint8", "Byte", "unsigned char", 1},
        {"int8", "Char", "signed char", 1},
        {"bool", "Bool", "bool", 1},
        {"float8", "Float8_e4m3fn", "c10::Float8_e4m3fn", 1},
        {"float8", "Float8_e5m2", "c10::Float8_e5m2", 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        if (g_str_equal(type, types[i].dtype) || g_str_equal(type, types[i].tensor_type)) {
            *name = types[i].name;
            return types[i].bytes;
        }
    }
    return 0;
}

static void describe_group(const Recording *recording, const Message *message, CallFacts *facts)
{
    const char *description = recording_text(recording, message->group_description);
    if (message->group == NO_TEXT)
        return;
    facts->group_kind =
        description[0] && !g_str_equal(description, "undefined") ? description : "group";
    facts->group = arena_join(recording->arena, facts->group_kind, " ",
                              recording_text(recording, message->group));
    facts->group_size = CLAMP(message->group_size, 0, UINT32_MAX);
}

bool describe_call(const Recording *recording, const RecordedEvent *event, CallFacts *facts)
{
    const char *name = recording_text(recording, event->name), *type = NULL;
    const Message *message =
        event->message ? &recording->messages.at[event->message - 1] : &(Message){0};
    if (event->category == CATEGORY_KERNEL ? !dialects_is_collective_kernel(name)
                                           : !event->message || !g_str_has_prefix(name, "gloo:"))
        return false;
    /* Kernels' names mislead: an all-to-all runs as SendRecv, and on AMD all are Generic. */
    const CallKind *kind = find_kind(recording_text(recording, message->call)) ?: find_kind(name);
    *facts = (CallFacts){kind ? kind->name : "collective", kind ? kind->opcode : "", "", ""};
    /* One kernel may do a batch of both, and is named after any of them. */
    if (event->category == CATEGORY_KERNEL &&
        (g_str_equal(facts->opcode, "send") || g_str_equal(facts->opcode, "recv")))
        facts->opcode = "send-recv";
    describe_group(recording, message, facts);
    if (message->elements > 0)
        facts->operand_bytes =
            message->elements *
            element_bytes(recording_text(recording, message->element_type), &type);
    if (type && kind && kind->has_one_size)
        facts->name = arena_printf(recording->arena, "%s %s[%" PRId64 "]", kind->name, type,
                                   message->elements);
    return true;
}
