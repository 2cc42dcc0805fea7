#include "merge/views/pod_viewer.h"
#include "merge/tools/tool.h"

static bool run(ToolCall *call, G_GNUC_UNUSED GError **error)
{
    return tool_print(call, pod_viewer_build(call->pod, call->arena));
}

const Tool pod_viewer_tool = {
    .name = "pod_viewer",
    .summary = "Each step's breakdown and bottleneck on every core",
    .needs_pod = true,
    .run = run,
};
