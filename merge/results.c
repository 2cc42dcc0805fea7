#include "merge/results.h"

#include "common/file.h"
#include "merge/report/report.h"
#include "merge/tools/pod_viewer.h"
#include "merge/tools/tf_data_bottleneck_analysis.h"
#include "proto/json.h"

static bool save_json(const char *directory, const char *name, const void *message, JsonStyle style,
                      GError **error)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return json_save_message(path, message, style, error);
}

static bool save_op_stats(const Pod *pod, const char *directory, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *path = g_build_filename(directory, "op_stats.pb", NULL);
    const Xprof__OpStats *op_stats = pod_op_stats(pod, arena);
    ProtobufCBinaryData packed = message_pack(arena, op_stats);
    return file_write_bytes(path, packed.data, packed.len, error) &&
           save_json(directory, "op_stats.json", op_stats, JSON_PROTO3, error);
}

static bool save_tools(const Pod *pod, const char *directory, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    return save_json(directory, "pod_viewer.json", pod_viewer_build(pod, arena), JSON_PROTO3,
                     error) &&
           save_json(directory, "tf_data_bottleneck_analysis.json",
                     tf_data_analysis_build(pod, arena), JSON_PROTO3, error);
}

bool results_write(const Pod *pod, const Verdict *verdict, const char *directory, GError **error)
{
    g_autofree char *report = g_build_filename(directory, "report.html", NULL);
    return file_make_directory(directory, error) && save_op_stats(pod, directory, error) &&
           save_tools(pod, directory, error) &&
           save_json(directory, "verdict.json", verdict->message, JSON_OWN, error) &&
           report_save(report, pod, verdict, error);
}
