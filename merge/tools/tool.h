/* The tools behind `podprof tool NAME`. A file NAME.c below merge/tools defines NAME_tool. */
#pragma once

#include <stdio.h>

#include "merge/pod/pod.h"
#include "merge/trace/trace.h"

typedef enum { FORMAT_JSON, FORMAT_PB, FORMAT_CSV } ToolFormat;

typedef struct {
    Inputs *inputs;
    const Pod *pod; /* NULL unless the tool needs it */
    GHashTable *options;
    const char *out_dir; /* --out, or NULL */
    ToolFormat format;
    FILE *stream;
    Arena *arena; /* lives until the output is written */
} ToolCall;

typedef struct {
    const char *name, *alias;
    const char *summary;
    const char *const *options; /* the keys it takes, NULL-terminated; NULL for none */
    bool needs_pod;
    bool has_csv;
    /* Writes the answer to call->stream, most often through tool_print(). */
    bool (*run)(ToolCall *call, GError **error);
} Tool;

/* clang-format off */
#define TOOLS(X) \
    X(overview_page) \
    X(input_pipeline_analyzer) \
    X(tensorflow_stats) \
    X(kernel_stats) \
    X(memory_profile) \
    X(pod_viewer) \
    X(tf_data_bottleneck_analysis) \
    X(trace_viewer) \
    X(hlo_proto) \
    X(op_profile) \
    X(memory_viewer) \
    X(graph_viewer) \
    X(collective_stats) \
    X(gpu_breakdown)
/* clang-format on */

#define DECLARE_TOOL(name) extern const Tool name##_tool;
TOOLS(DECLARE_TOOL)

/* An unknown name is a usage error that lists the known ones. */
const Tool *tool_find(const char *name, GError **error);
/* One line per tool, for --help. The caller owns it. */
char *tool_descriptions(void);

/* NULL if the option was not given. */
const char *tool_option(const ToolCall *call, const char *key);

/* Writes a protobuf message as JSON or binary, whichever was asked for. Always true. */
bool tool_print(const ToolCall *call, const void *message);

/* For tools that show ops and have no diagnostics of their own. */
void tool_warn_of_command_buffers(const ToolCall *call);

/* Loads one input's raw trace. If it cannot, it marks the input absent and returns NULL. */
Trace *tool_open_trace(ToolCall *call, const Input *input);
