#include "merge/trace/group_stages.h"

/* The first prefix that matches wins. */
static const struct {
    const char *prefix;
    EventMeaning meaning;
} prefixes[] = {
    {"EagerExecute", MEANING_EAGER_EXECUTE},
    {"EagerLocalExecute", MEANING_WRAPPER},
    {"EagerKernelExecute", MEANING_WRAPPER},
    {"FunctionRun", MEANING_FUNCTION_RUN},
    {"SessionRun", MEANING_FUNCTION_RUN},
    {"RunGraph", MEANING_FUNCTION_RUN},
    {"ExecutorState::Process", MEANING_EXECUTOR},
    {"InstantiatedCapturedFunction::Run", MEANING_DATA_FUNCTION},
    {"IteratorGetNext", MEANING_GET_NEXT},
    {"ThreadpoolListener::StartRegion", MEANING_REGION_START},
    {"ThreadpoolListener::StopRegion", MEANING_REGION_STOP},
    {"PjitFunction(", MEANING_JIT_CALL},
    {"DoEnqueueProgram", MEANING_TPU_ENQUEUE},
    {"TFE_", MEANING_RUNTIME},
    {"Wait for ", MEANING_RUNTIME},
    {"np.asarray(jax.Array)", MEANING_RUNTIME},
};

static EventMeaning buffer_meaning(const char *name)
{
    static const char *const stages[] = {"Prefetch",    "ParallelInterleave", "ParallelMap",
                                         "MapAndBatch", "ParseExample",       "ParallelBatch"};
    for (size_t i = 0; i < G_N_ELEMENTS(stages); i++) {
        if (name[0] != stages[i][0] || !g_str_has_prefix(name, stages[i]))
            continue;
        if (g_str_equal(name + strlen(stages[i]), "Produce"))
            return MEANING_BUFFER_PRODUCE;
        if (g_str_equal(name + strlen(stages[i]), "Consume"))
            return MEANING_BUFFER_CONSUME;
    }
    return MEANING_PLAIN;
}

static EventMeaning meaning_of(const char *name, OpName op)
{
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (name[0] == prefixes[i].prefix[0] && g_str_has_prefix(name, prefixes[i].prefix))
            return prefixes[i].meaning;
    }
    if (op.kind == OP_DATASET)
        return MEANING_ITERATOR;
    if (op.kind != OP_NONE)
        return g_str_has_prefix(op.type, "InfeedEnqueue") ? MEANING_INFEED : MEANING_PLAIN;
    if ((g_str_has_prefix(name, "train") || g_str_has_prefix(name, "test") ||
         g_str_has_prefix(name, "TraceContext")) &&
        !strchr(name, '/'))
        return MEANING_STEP_NAME;
    /* Loop is the inside of TensorFlow's ring all-reduce. */
    if (strstr(name, "::") || g_str_equal(name, "Loop"))
        return MEANING_RUNTIME;
    return buffer_meaning(name);
}

void classify_types(Grouping *grouping)
{
    const Trace *trace = grouping->trace;
    grouping->types = arena_array(trace->arena, TypeInfo, trace->types.count);
    grouping->ops = arena_array(trace->arena, OpName, trace->types.count);
    for (size_t i = 0; i < trace->types.count; i++) {
        char *name = trace->types.at[i].name;
        OpName op = grouping->ops[i] = op_name_parse(trace->arena, name);
        grouping->types[i] = (TypeInfo){meaning_of(name, op), op.kind};
    }
}
