/* The options that narrow a tool's answer. A bad value is a usage error. */
#pragma once

#include "merge/tools/tool.h"

/* `limit`: the most rows to give; SIZE_MAX if absent. */
bool select_limit(const ToolCall *call, size_t *limit, GError **error);

/* `hosts`: one flag for each of the pod's traces, in call->arena. A name in the list is a trace's,
 * or a host's, which stands for all its traces. */
const bool *select_traces(const ToolCall *call, GError **error);

typedef struct {
    bool is_all; /* the option is absent */
    int64_t first, last;
} StepRange;

/* `steps`, as N or N-M. */
bool select_step_numbers(const ToolCall *call, StepRange *steps, GError **error);

/* Picoseconds on the pod's clock. It is empty if begin > end. */
typedef struct {
    int64_t begin_ps, end_ps;
} TimeRange;

/* The same as times: for each of the pod's traces, when it ran those steps, or when the pod did
 * if it has none of them. In call->arena; all of time if the option is absent. */
const TimeRange *select_steps(const ToolCall *call, GError **error);
