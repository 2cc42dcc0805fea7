/* The files are independent, so they are built and written side by side if memory allows. */
#include "merge/results/results.h"

#include "common/file.h"
#include "common/parallel.h"
#include "merge/report/report.h"
#include "merge/views/pod_viewer.h"
#include "merge/views/tf_data_analysis.h"
#include "proto/json/json.h"

#define VERDICT_FILE "verdict.json"

/* Each file is built in memory, with some 500 bytes for each step of each core. */
enum { MAX_CELLS_SIDE_BY_SIDE = 50000 };

typedef struct Result Result;
struct Result {
    const char *file_name;
    void (*save)(Result *result, const char *path, Arena *arena);
    const char *directory;
    const Pod *pod;
    const Verdict *verdict;
    PodTimeline *timeline;
    GError *error;
};

static void save_op_stats_pb(Result *result, const char *path, Arena *arena)
{
    ProtobufCBinaryData packed = message_pack(arena, pod_op_stats(result->pod, arena));
    file_write_bytes(path, packed.data, packed.len, &result->error);
}

static void save_op_stats_json(Result *result, const char *path, Arena *arena)
{
    json_save_message(path, pod_op_stats(result->pod, arena), JSON_PROTO3, &result->error);
}

static void save_pod_viewer(Result *result, const char *path, Arena *arena)
{
    json_save_message(path, pod_viewer_build(result->pod, arena), JSON_PROTO3, &result->error);
}

static void save_tf_data(Result *result, const char *path, Arena *arena)
{
    json_save_message(path, tf_data_analysis_build(result->pod, arena), JSON_PROTO3,
                      &result->error);
}

static void save_report(Result *result, const char *path, Arena *arena)
{
    report_save(path, report_build(result->pod, result->verdict, result->timeline, arena),
                &result->error);
}

static void save(void *results, size_t index)
{
    Result *result = (Result *)results + index;
    g_autoptr(Arena) arena = arena_new();
    g_autofree char *path = g_build_filename(result->directory, result->file_name, NULL);
    result->save(result, path, arena);
}

static const Result side_files[] = {
    {"report.html", save_report},
    {"op_stats.json", save_op_stats_json},
    {"op_stats.pb", save_op_stats_pb},
    {"pod_viewer.json", save_pod_viewer},
    {"tf_data_bottleneck_analysis.json", save_tf_data},
};

bool results_check_apart(const Inputs *inputs, const char *directory, GError **error)
{
    for (size_t i = 0; i <= G_N_ELEMENTS(side_files); i++) {
        g_autofree char *path =
            g_build_filename(directory, i ? side_files[i - 1].file_name : VERDICT_FILE, NULL);
        if (!inputs_check_output(inputs, path, error))
            return false;
    }
    return true;
}

bool results_write_verdict(const Verdict *verdict, const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, VERDICT_FILE, NULL);
    return file_make_directory(directory, error) &&
           json_save_message(path, verdict->message, JSON_OWN, error);
}

bool results_write_rest(const Pod *pod, const Verdict *verdict, PodTimeline *timeline,
                        const char *directory, unsigned threads, GError **error)
{
    Result results[G_N_ELEMENTS(side_files)];
    memcpy(results, side_files, sizeof results);
    size_t count = G_N_ELEMENTS(results);
    for (size_t i = 0; i < count; i++) {
        results[i].directory = directory;
        results[i].pod = pod;
        results[i].verdict = verdict;
        results[i].timeline = timeline;
    }
    /* Much of a file's time is a wait for the disk, which needs no core. */
    bool is_large = pod->cores.count * pod->steps.count > MAX_CELLS_SIDE_BY_SIDE;
    parallel_for(count, is_large ? 1 : threads ?: count, save, results);
    bool saved = true;
    for (size_t i = 0; i < count; i++) {
        if (results[i].error) {
            g_propagate_error(saved ? error : NULL, results[i].error);
            saved = false;
        }
    }
    return saved;
}
