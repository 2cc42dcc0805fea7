#include "merge/dialect/tensorflow.h"

#include "merge/dialect/dialect.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

static const NameRule rules[] = {
    {"TraceContext", MEANING_STEP, MATCH_WHOLE},
    {"EagerExecute", MEANING_EAGER_EXECUTE},
    {"EagerLocalExecute", MEANING_WRAPPER},
    {"EagerKernelExecute", MEANING_WRAPPER},
    {"FunctionRun", MEANING_FUNCTION_RUN},
    {"SessionRun", MEANING_FUNCTION_RUN},
    {"RunGraph", MEANING_FUNCTION_RUN},
    {"ExecutorState::Process", MEANING_EXECUTOR},
    {"tf.function-graph_building", MEANING_COMPILE},
    {"TFE_", MEANING_RUNTIME},
    {"Loop", MEANING_RUNTIME, MATCH_WHOLE}, /* the inside of the ring all-reduce */
    {0},
};

bool tensorflow_type_is_infeed(const char *type)
{
    return g_str_has_prefix(type, "InfeedEnqueue");
}

bool tensorflow_op_is_host_transfer(const char *op)
{
    return g_str_has_suffix(op, ":XlaSendToHost") || g_str_has_suffix(op, ":XlaRecvFromHost");
}

static EventMeaning infer_meaning(const char *name, const OpName *op)
{
    if (op->kind != OP_NONE)
        return tensorflow_type_is_infeed(op->type) ? MEANING_INFEED : MEANING_PLAIN;
    /* Keras and the guides name steps so. A slash shows a scope inside a model. */
    bool like_a_step = g_str_has_prefix(name, "train") || g_str_has_prefix(name, "test") ||
                       g_str_has_prefix(name, "TraceContext");
    return like_a_step && !strchr(name, '/') ? MEANING_STEP_NAME : MEANING_PLAIN;
}

/* NAME:TYPE, like dense/MatMul_1:MatMul. */
static bool parse_op(Arena *arena, char *text, OpName *op)
{
    char *colon = strchr(text, ':');
    if (!colon)
        return false;
    char *type = colon + 1;
    if (!(g_ascii_isupper(type[0]) || type[0] == '_') || type[strspn(type, ALPHANUMERIC "_")] ||
        !(g_ascii_isalnum(text[0]) || text[0] == '.') ||
        text + strspn(text, ALPHANUMERIC "_./>-") != colon)
        return false;
    *op = (OpName){OP_TENSORFLOW, arena_copy(arena, text, colon - text), type};
    return true;
}

const Dialect tensorflow_dialect = {
    .rules = rules,
    .infer_meaning = infer_meaning,
    .parse_op = parse_op,
};
