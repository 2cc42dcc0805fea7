#include "merge/trace/group.h"

Grouping *trace_group(Trace *trace)
{
    Grouping *grouping = g_new0(Grouping, 1);
    grouping->trace = trace;
    return grouping;
}

void grouping_free(Grouping *grouping)
{
    g_free(grouping);
}
