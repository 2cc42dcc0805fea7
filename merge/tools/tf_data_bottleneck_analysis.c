#include "merge/tools/tool.h"
#include "merge/views/tf_data_analysis.h"

static bool run(ToolCall *call, G_GNUC_UNUSED GError **error)
{
    return tool_print(call, tf_data_analysis_build(call->pod, call->arena));
}

const Tool tf_data_bottleneck_analysis_tool = {
    .name = "tf_data_bottleneck_analysis",
    .summary = "Each host's tf.data pipelines, their slowest calls and bottlenecks",
    .needs_pod = true,
    .run = run,
};
