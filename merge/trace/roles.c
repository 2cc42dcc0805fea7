#include "merge/trace/group_stages.h"

/* The first prefix that matches wins. */
static const struct {
    const char *prefix;
    Role role;
} prefixes[] = {
    {"EagerExecute", ROLE_EAGER_EXECUTE},
    {"EagerLocalExecute", ROLE_WRAPPER},
    {"EagerKernelExecute", ROLE_WRAPPER},
    {"FunctionRun", ROLE_FUNCTION_RUN},
    {"SessionRun", ROLE_FUNCTION_RUN},
    {"RunGraph", ROLE_FUNCTION_RUN},
    {"ExecutorState::Process", ROLE_EXECUTOR},
    {"InstantiatedCapturedFunction::Run", ROLE_DATA_FUNCTION},
    {"IteratorGetNext", ROLE_GET_NEXT},
    {"ThreadpoolListener::StartRegion", ROLE_REGION_START},
    {"ThreadpoolListener::StopRegion", ROLE_REGION_STOP},
    {"PjitFunction(", ROLE_JIT_CALL},
    {"DoEnqueueProgram", ROLE_TPU_ENQUEUE},
    {"TFE_", ROLE_RUNTIME},
    {"Wait for ", ROLE_RUNTIME},
    {"np.asarray(jax.Array)", ROLE_RUNTIME},
};

static Role buffer_role(const char *name)
{
    static const char *const stages[] = {"Prefetch",    "ParallelInterleave", "ParallelMap",
                                         "MapAndBatch", "ParseExample",       "ParallelBatch"};
    for (size_t i = 0; i < G_N_ELEMENTS(stages); i++) {
        if (name[0] != stages[i][0] || !g_str_has_prefix(name, stages[i]))
            continue;
        if (g_str_equal(name + strlen(stages[i]), "Produce"))
            return ROLE_BUFFER_PRODUCE;
        if (g_str_equal(name + strlen(stages[i]), "Consume"))
            return ROLE_BUFFER_CONSUME;
    }
    return ROLE_PLAIN;
}

static Role role_of(const char *name, OpName op)
{
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (name[0] == prefixes[i].prefix[0] && g_str_has_prefix(name, prefixes[i].prefix))
            return prefixes[i].role;
    }
    if (op.kind == OP_DATASET)
        return ROLE_ITERATOR;
    if (op.kind != OP_NONE)
        return g_str_has_prefix(op.type, "InfeedEnqueue") ? ROLE_INFEED : ROLE_PLAIN;
    if ((g_str_has_prefix(name, "train") || g_str_has_prefix(name, "test") ||
         g_str_has_prefix(name, "TraceContext")) &&
        !strchr(name, '/'))
        return ROLE_STEP_NAME;
    /* Loop is the inside of TensorFlow's ring all-reduce. */
    if (strstr(name, "::") || g_str_equal(name, "Loop"))
        return ROLE_RUNTIME;
    return buffer_role(name);
}

void classify_types(Grouping *grouping)
{
    const Trace *trace = grouping->trace;
    grouping->types = arena_array(trace->arena, TypeInfo, trace->types.count);
    grouping->ops = arena_array(trace->arena, OpName, trace->types.count);
    for (size_t i = 0; i < trace->types.count; i++) {
        char *name = trace->types.at[i].name;
        OpName op = grouping->ops[i] = op_name_parse(trace->arena, name);
        grouping->types[i] = (TypeInfo){role_of(name, op), op.kind};
    }
}
