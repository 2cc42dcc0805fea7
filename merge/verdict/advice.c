#include "merge/verdict/advice.h"

static const char *advise_on_work(const Podprof__Finding *finding)
{
    if (finding->kind == KIND(OVERHEAD))
        return ADVICE_ON_LAUNCHES;
    if (finding->pattern == PATTERN(MOVING))
        return "Give the hosts equal work in each step, as by packing or sorting sequences.";
    return "Check the device's clocks and temperature, and whether it is given more work; between "
           "the stages of a pipeline that may be by design.";
}

const char *advice_for(const Podprof__Finding *finding)
{
    switch (finding->kind) {
    case KIND(STALLED):
        return "Look at the stacks, with `podprof stacks` or `py-spy dump`, beginning with any "
               "host named here.";
    case KIND(SLOW_LINK):
        return "Check the network there, and see `podprof tool collective_stats`.";
    case KIND(COMMUNICATION_BOUND):
        return "Send less or overlap it with compute; `podprof tool collective_stats` has the "
               "bandwidths.";
    default:
        break;
    }
    switch (finding->cause_kind) {
    case CAUSE(UNTRACED):
        return "Annotate the step's parts, or capture with the Python tracer on.";
    case CAUSE(TF_DATA_STAGE):
        return "Run that stage in parallel, or cache its output, and prefetch after it.";
    case CAUSE(INPUT):
        return "Load in the background, with more workers, and check the storage.";
    case CAUSE(COPY):
        return "Copy less, or copy while the device is still at work.";
    case CAUSE(OP):
    case CAUSE(KERNEL):
        return advise_on_work(finding);
    case CAUSE(STARVED):
        return "Look for other processes or a low quota.";
    case CAUSE(COMPILE):
        return "Keep shapes and static arguments fixed; JAX_EXPLAIN_CACHE_MISSES=1, "
               "TORCH_LOGS=recompiles or TensorFlow's retracing warning says what changed.";
    case CAUSE(PROGRAM):
        return "Run it less often, or in the background.";
    case CAUSE(GC):
        return "Call gc.freeze() after start-up, or collect on all hosts in the same step.";
    default:
        return "Do it less often, or while the device is at work: launch the next step first.";
    }
}
