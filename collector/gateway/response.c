#include "collector/gateway/response.h"

#include "common/file.h"
#include "common/text.h"
#include "net/child.h"
#include "net/control/control.h"
#include "net/profiler/server.h"
#include "proto/run_dir.h"

enum {
    NOTE_BYTES = 16 << 20,
    MAX_FILES_BYTES = GRPC_MAX_MESSAGE_SIZE - 2 * NOTE_BYTES,
};

/* By the names that clients ask for. Those that read raw traces are the slow ones, and come last.
 */
static const struct {
    const char *requested, *tool;
} tools[] = {
    {"overview_page", "overview_page"},
    {"pod_viewer", "pod_viewer"},
    {"input_pipeline", "input_pipeline_analyzer"},
    {"input_pipeline_analyzer", "input_pipeline_analyzer"},
    {"tf_data_bottleneck_analysis", "tf_data_bottleneck_analysis"},
    {"tensorflow_stats", "tensorflow_stats"},
    {"framework_op_stats", "tensorflow_stats"},
    {"kernel_stats", "kernel_stats"},
    {"op_profile", "op_profile"},
    {"memory_profile", "memory_profile"},
    {"memory_viewer", "memory_viewer"},
    {"trace_viewer", "trace_viewer"},
};

struct GatewayResponse {
    Loop *loop;
    char *run_dir, *scratch;
    GrpcBody *body;
    GString *note;
    GatewayResponseDone *done;
    void *context;

    bool wanted[G_N_ELEMENTS(tools)];
    size_t tool; /* the one that runs, or the next */
    int64_t deadline, memory_bytes;
    Child *child;
    LoopEvent *next;
};

void gateway_response_cancel(GatewayResponse *response)
{
    child_cancel(response->child);
    event_free(response->next);
    if (response->scratch)
        file_remove_tree(response->scratch);
    evbuffer_free(response->body);
    g_string_free(response->note, true);
    g_free(response->run_dir);
    g_free(response->scratch);
    g_free(response);
}

static void note_absent(GatewayResponse *response, const char *name, const char *cause)
{
    g_autofree char *line = g_strdup_printf("Not included: %s: %s", name, cause);
    g_autofree char *printable = text_printable(line);
    g_string_append_printf(response->note, "%s\n", printable);
}

static bool add_file(GatewayResponse *response, const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = file_map(path, error);
    if (!bytes)
        return false;
    if (evbuffer_get_length(response->body) + g_bytes_get_size(bytes) > MAX_FILES_BYTES) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSPC,
                    "the run is too large for a gRPC message, which holds 2 GiB; it is kept in %s "
                    "on the collector's host, %s",
                    response->run_dir, g_get_host_name());
        return false;
    }
    g_autofree char *name = g_path_get_basename(path);
    profiler_response_add_tool(response->body, name, bytes);
    return true;
}

static void add_file_or_note(GatewayResponse *response, const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autoptr(GError) error = NULL;
    if (!add_file(response, path, &error))
        note_absent(response, name, error->message);
}

static bool add_traces(GatewayResponse *response, const Podprof__Manifest *manifest, GError **error)
{
    const char *cause = manifest->cause;
    for (size_t i = 0; i < manifest->n_traces; i++) {
        const Podprof__TraceRecord *trace = manifest->traces[i];
        g_autofree char *path = run_dir_trace(response->run_dir, trace->name, trace->format);
        if (trace->status != TRACE_STATUS(STORED)) {
            cause = *trace->cause ? trace->cause : "its trace has not arrived";
            note_absent(response, trace->name, cause);
        } else if (trace->format != TRACE_FORMAT(XSPACE)) {
            cause = "its trace is PyTorch's, which this client cannot read; it is kept in the run";
            note_absent(response, trace->name, cause);
        } else if (!add_file(response, path, error)) {
            return false;
        }
    }
    return evbuffer_get_length(response->body) ||
           fail(error, "no host gave a trace: %s; the run is %s", cause, response->run_dir);
}

static char *tool_file_name(const GatewayResponse *response)
{
    return g_strconcat(tools[response->tool].requested, ".json", NULL);
}

static void on_tool_done(const ChildResult *result, void *self)
{
    enum { COMPLETE = 0, PARTIAL = 3 };
    GatewayResponse *response = self;
    g_autofree char *name = tool_file_name(response);
    if (result->exit_code == COMPLETE || result->exit_code == PARTIAL)
        add_file_or_note(response, response->scratch, name);
    else
        note_absent(response, name, result->problem);
    response->child = NULL;
    response->tool++;
    loop_set_timer(response->next, 0);
}

static bool start_tool(GatewayResponse *response)
{
    g_autofree char *name = tool_file_name(response);
    int64_t time_left = response->deadline - clock_now().steady;
    if (time_left <= 0) {
        note_absent(response, name, "there was no time for it; run `podprof tool` on the run");
        return false;
    }
    g_autofree char *output = g_build_filename(response->scratch, name, NULL);
    const char *argv[] = {"podprof", "tool", tools[response->tool].tool, response->run_dir, NULL};
    const ChildRequest request = {THIS_PROGRAM, argv, .memory_bytes = response->memory_bytes,
                                  .timeout_ns = time_left, .output_path = output};
    response->child = child_start(response->loop, &request, on_tool_done, response);
    return true;
}

static void on_next(EVENT_ARGUMENTS, void *self)
{
    GatewayResponse *response = self;
    for (; response->tool < G_N_ELEMENTS(tools); response->tool++)
        if (response->wanted[response->tool] && start_tool(response))
            return;
    g_autoptr(GBytes) note = g_bytes_new(response->note->str, MIN(response->note->len, NOTE_BYTES));
    profiler_response_add_tool(response->body, "podprof.txt", note);
    response->done(response->body, response->context);
    gateway_response_cancel(response);
}

static void choose_tools(GatewayResponse *response, const Xprof__ProfileRequest *request)
{
    for (size_t i = 0; i < request->n_tools; i++) {
        size_t known = 0;
        while (known < G_N_ELEMENTS(tools) &&
               !g_str_equal(tools[known].requested, request->tools[i]))
            known++;
        if (known < G_N_ELEMENTS(tools))
            response->wanted[known] = true;
        else if (!g_str_equal(request->tools[i], PROFILER_TRACE_TOOL))
            note_absent(response, request->tools[i], "podprof has no such tool");
    }
}

GatewayResponse *gateway_response_start(Loop *loop, const Podprof__RunResult *result,
                                        const Xprof__ProfileRequest *request, ToolLimits limits,
                                        GatewayResponseDone *done, void *context, GError **error)
{
    GatewayResponse *response = g_new(GatewayResponse, 1);
    *response = (GatewayResponse){
        .loop = loop,
        .run_dir = g_canonicalize_filename(result->directory, NULL),
        .scratch = g_dir_make_tmp("podprof-tools-XXXXXX", error),
        .body = grpc_body_new(NULL),
        .note = g_string_new(result->answer),
        .done = done,
        .context = context,
        .deadline = clock_now().steady + limits.time_ns,
        .memory_bytes = limits.memory_bytes,
        .next = evtimer_new(loop, on_next, response),
    };
    g_string_append_printf(response->note, "\nThe run is kept in %s on %s.\n", response->run_dir,
                           g_get_host_name());
    if (*result->manifest->cause)
        note_absent(response, "part of the run", result->manifest->cause);
    if (!response->scratch || !add_traces(response, result->manifest, error)) {
        gateway_response_cancel(response);
        return NULL;
    }
    g_autofree char *results = run_dir_results(response->run_dir);
    add_file_or_note(response, results, "verdict.json");
    add_file_or_note(response, results, "report.html");
    choose_tools(response, request);
    loop_set_timer(response->next, 0);
    return response;
}
