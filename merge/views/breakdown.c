#include "merge/views/breakdown.h"

char *column_name(Column column)
{
    static char *const names[COLUMN_COUNT] = {
        "Device compute", "Device to device", "Device collective communication",
        "Host compute",   "Kernel launch",    "Input",
        "Output",         "Compilation",      "All others"};
    return names[column];
}

void breakdown_add(Breakdown *sum, const Podprof__CoreStep *step)
{
    static const Column columns[TIME_KIND_COUNT] = {
        [TIME_UNKNOWN] = COLUMN_OTHER,
        [TIME_HOST_COMPUTE] = COLUMN_HOST_COMPUTE,
        [TIME_COMPILE] = COLUMN_COMPILATION,
        [TIME_HOST_TO_HOST] = COLUMN_OTHER,
        [TIME_HOST_TO_DEVICE] = COLUMN_INPUT,
        [TIME_KERNEL_LAUNCH] = COLUMN_KERNEL_LAUNCH,
        [TIME_COLLECTIVE] = COLUMN_COLLECTIVES,
        [TIME_HOST_WAIT_INPUT] = COLUMN_INPUT,
        [TIME_DEVICE_TO_DEVICE] = COLUMN_DEVICE_TO_DEVICE,
        [TIME_DEVICE_TO_HOST] = COLUMN_OUTPUT,
        [TIME_COMPUTE_32] = COLUMN_DEVICE_COMPUTE,
        [TIME_COMPUTE_16] = COLUMN_DEVICE_COMPUTE,
        [TIME_DEVICE_WAIT_HOST] = COLUMN_INPUT,
    };
    sum->steps++;
    sum->duration_ps += step->duration_ps;
    for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++)
        sum->column_ps[columns[kind]] += step->time_ps[kind];
}

Breakdown breakdown_of_trace(const Pod *pod, const PodTrace *trace)
{
    Breakdown sum = {0};
    for (uint32_t i = trace->first_core; i < trace->end_core; i++) {
        const Podprof__Core *core = pod->cores.at[i].data;
        for (size_t j = 0; j < core->n_steps && !core->is_sparse_core; j++)
            breakdown_add(&sum, core->steps[j]);
    }
    return sum;
}

double breakdown_share(const Breakdown *sum, Column column)
{
    return sum->duration_ps ? (double)sum->column_ps[column] / sum->duration_ps : 0;
}

Column breakdown_bottleneck(const Breakdown *sum)
{
    Column best = 0;
    for (Column column = 1; column < COLUMN_COUNT; column++) {
        if ((COMPARE(sum->column_ps[column], sum->column_ps[best])
                 ?: strcmp(column_name(column), column_name(best))) > 0)
            best = column;
    }
    return best;
}
