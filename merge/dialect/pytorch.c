/* PyTorch without XLA. An op or an annotation can have any name, so its recorder's word for the
 * kind of event comes first, and no other dialect is asked. */
#include "merge/dialect/pytorch.h"

#include "merge/dialect/dialect.h"

#define STEP_PREFIX "ProfilerStep#"

bool pytorch_step_number(const char *name, int64_t *number)
{
    return name[0] == STEP_PREFIX[0] && g_str_has_prefix(name, STEP_PREFIX) &&
           g_ascii_string_to_signed(name + strlen(STEP_PREFIX), 10, 0, INT64_MAX, number, NULL);
}

/* Until 2022 annotations were recorded as ops, so these hold for both. */
static const NameRule annotations[] = {
    {STEP_PREFIX, MEANING_STEP},
    {"Optimizer.step#", MEANING_STEP_END},
    {"Optimizer.zero_grad#", MEANING_PLAIN},
    {"enumerate(DataLoader)#", MEANING_INPUT_WAIT},
    {"enumerate(DataPipe)#", MEANING_INPUT_WAIT},
    {"Python GC", MEANING_GARBAGE_COLLECTION, MATCH_WHOLE},
    {"gloo:", MEANING_COLLECTIVE},
    {"nccl:", MEANING_RUNTIME},
    {0},
};

static const NameRule ops[] = {
    {"autograd::engine::evaluate_function", MEANING_BACKWARD},
    {"c10d::", MEANING_COLLECTIVE_LAUNCH},
    {"_c10d_functional::wait_tensor", MEANING_DEVICE_WAIT},
    {0},
};

static EventMeaning classify_copy(char *name, OpName *op)
{
    if (strstr(name, "HtoD"))
        *op = (OpName){OP_COPY_TO_DEVICE, name, "MemcpyHToD"};
    else if (strstr(name, "DtoH"))
        *op = (OpName){OP_COPY_TO_HOST, name, "MemcpyDToH"};
    else
        *op = (OpName){OP_COPY_ON_DEVICE, name, strstr(name, "Memset") ? "Memset" : "MemcpyDToD"};
    return MEANING_PLAIN;
}

static EventMeaning classify_host_event(char *name, bool is_op, OpName *op)
{
    const NameRule *rule = name_rule_find(annotations, name);
    if (rule && rule->meaning == MEANING_INPUT_WAIT)
        *op = (OpName){OP_DATASET, name, PYTORCH_LOADER_TYPE};
    if (rule)
        return rule->meaning;
    if (g_str_has_suffix(name, "(dynamo_timed)"))
        return MEANING_COMPILE;
    if (!is_op)
        return MEANING_PLAIN;
    *op = (OpName){OP_PYTORCH, name, name};
    rule = name_rule_find(ops, name);
    return rule ? rule->meaning : MEANING_DIRECT_OP;
}

static EventMeaning classify(char *name, const char *activity, OpName *op)
{
    if (g_str_equal(activity, PYTORCH_OP) || g_str_equal(activity, PYTORCH_ANNOTATION))
        return classify_host_event(name, g_str_equal(activity, PYTORCH_OP), op);
    if (g_str_equal(activity, PYTORCH_COPY) || g_str_equal(activity, PYTORCH_MEMSET))
        return classify_copy(name, op);
    if (g_str_equal(activity, PYTORCH_KERNEL))
        return MEANING_PLAIN;
    if (g_str_equal(name, "Python GC") || g_str_equal(name, "<built-in function collect>"))
        return MEANING_GARBAGE_COLLECTION;
    if (g_str_equal(activity, PYTORCH_PYTHON))
        return MEANING_PYTHON_FRAME;
    if (g_str_equal(activity, PYTORCH_BLOCKED))
        return MEANING_DEVICE_WAIT;
    if (!g_str_equal(activity, PYTORCH_RUNTIME))
        return MEANING_WRAPPER;
    return g_str_has_suffix(name, "Synchronize") ? MEANING_DEVICE_WAIT
           : strstr(name, "Launch") || strstr(name, "Memcpy") || strstr(name, "Memset")
               ? MEANING_PLAIN
               : MEANING_RUNTIME;
}

static bool parse_op(Arena *arena, char *text, OpName *op)
{
    if (!g_str_has_suffix(text, PYTORCH_OP_MARK))
        return false;
    char *name = arena_copy(arena, text, strlen(text) - strlen(PYTORCH_OP_MARK));
    *op = (OpName){OP_PYTORCH, name, name};
    return true;
}

/* Those of symmetric memory and of vLLM, which bypass NCCL. */
static bool is_collective_kernel(const char *name)
{
    static const char *const parts[] = {"multimem_all_", "multimem_one_shot", "_shot_all_reduce",
                                        "cross_device_reduce"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (strstr(name, parts[i]))
            return true;
    }
    return false;
}

const Dialect pytorch_dialect = {
    .activity_stat = PYTORCH_ACTIVITY_STAT,
    .classify = classify,
    .parse_op = parse_op,
    .is_collective_kernel = is_collective_kernel,
};
