#include "cli/support/direct_capture.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "cli/run/launch.h"
#include "cli/support/command.h"
#include "collector/core/headline.h"
#include "collector/store/store.h"
#include "common/file.h"
#include "common/host_list.h"
#include "common/log.h"
#include "common/text.h"
#include "net/child.h"
#include "proto/run_dir.h"
#include "worker/targets/grpc/call.h"

#define MERGE_TIMEOUT (3600 * SECOND)

enum { MOST_TARGETS = 1024, PROBE_TIMEOUT_MS = 5000 };

typedef struct Direct Direct;

typedef struct {
    Direct *direct;
    TraceRecord *record;
    Resolver *server;
    TargetCall *call;
    char *path;
} DirectTarget;

struct Direct {
    Arena *arena;
    Loop *loop;
    Podprof__RunResult *result;
    DirectTarget *targets; /* one for each record */
    size_t calls;
    char *verdict_path;
};

static bool add_record(Manifest *manifest, const char *address, Arena *arena, GError **error)
{
    const char *port;
    TraceRecord *record = MESSAGE_ADD(arena, manifest, traces, podprof__trace_record);
    record->host = launch_split_address(address, &port, arena);
    if (!port || !g_ascii_string_to_unsigned(port, 10, 1, G_MAXUINT16, NULL, NULL))
        return fail_usage(error, "--targets takes HOST:PORT, as in 'node[01-16]:9012', not '%s'",
                          address);
    record->target = arena_strdup(arena, address);
    record->label = arena_strdup(arena, port);
    record->raw_wanted = true;
    return name_check("host name", record->host, MAX_NAME_BYTES, error);
}

/* As a worker names them: by the host, and by the port too where a host has several. */
static bool name_records(Manifest *manifest, Arena *arena, GError **error)
{
    for (size_t i = 0; i < manifest->n_traces; i++) {
        TraceRecord *record = manifest->traces[i];
        record->name = record->host;
        for (size_t j = 0; j < manifest->n_traces; j++) {
            const TraceRecord *other = manifest->traces[j];
            if (j == i || g_ascii_strcasecmp(other->host, record->host) != 0)
                continue;
            if (g_str_equal(other->label, record->label))
                return fail_usage(error, "the target %s is given twice", record->target);
            record->name = arena_join(arena, record->host, "_", record->label);
        }
    }
    return true;
}

static Manifest *plan(Arena *arena, const char *targets, const CaptureRequest *request,
                      GError **error)
{
    g_auto(GStrv) addresses = host_list_expand(targets, MOST_TARGETS, error);
    if (addresses && !*addresses)
        fail_usage(error, "--targets names no target");
    if (!addresses || !*addresses)
        return NULL;
    Manifest *manifest = MESSAGE_NEW(arena, podprof__manifest);
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *time = g_date_time_format(now, "%Y_%m_%d_%H_%M_%S");
    manifest->format = MANIFEST_FORMAT;
    manifest->run = arena_strdup(arena, *request->run ? request->run : time);
    manifest->job = *request->job ? request->job : "default";
    manifest->duration_ms = request->duration_ms;
    manifest->export_timeout_ms = request->export_timeout_ms;
    manifest->min_effect = request->min_effect;
    manifest->capture_id = control_new_id();
    manifest->raw = true;
    for (char **address = addresses; *address; address++) {
        if (!add_record(manifest, *address, arena, error))
            return NULL;
    }
    return name_records(manifest, arena, error) ? manifest : NULL;
}

static void on_answered(const TargetResult *result, void *context)
{
    DirectTarget *target = context;
    Direct *direct = target->direct;
    target->call = NULL;
    target->record->origin_ns = result->origin_ns;
    if (result->outcome != TARGET_OK) {
        target->record->status = TRACE_STATUS(MISSING);
        target->record->cause = cause_new(direct->arena, result->message);
        target->record->target_condition = target_outcome_condition(result->outcome);
    }
    if (result->outcome == TARGET_CANNOT_WRITE)
        target->record->cause = cause_new(
            direct->arena,
            arena_printf(direct->arena,
                         "the trace of %s could not be stored; --logdir needs free space, and "
                         "TensorFlow, which writes its trace itself, must see it at the same path",
                         target->record->target));
    if (!--direct->calls)
        event_base_loopbreak(direct->loop);
}

static void on_interrupt(EVENT_ARGUMENTS, void *context)
{
    Direct *direct = context;
    log_info("ending the window and keeping the data; another Ctrl-C leaves at once");
    for (size_t i = 0; i < direct->result->manifest->n_traces; i++) {
        if (direct->targets[i].call)
            target_stop(direct->targets[i].call);
    }
    signal(SIGINT, SIG_DFL);
}

/* Names are looked up now, so that the requests to record go out together. */
static void probe(Direct *direct)
{
    const Manifest *manifest = direct->result->manifest;
    for (size_t i = 0; i < manifest->n_traces; i++) {
        DirectTarget *target = &direct->targets[i];
        *target = (DirectTarget){direct, manifest->traces[i],
                                 resolver_new(direct->loop, manifest->traces[i]->target)};
        target->call = profiler_call_probe(direct->loop, target->server, PROBE_TIMEOUT_MS,
                                           on_answered, target);
    }
    direct->calls = manifest->n_traces;
    event_base_dispatch(direct->loop);
}

/* Each starts when it is asked, since a start time would be read on a clock that nobody measured.
 */
static void record(Direct *direct, const CaptureRequest *wanted)
{
    Manifest *manifest = direct->result->manifest;
    g_autoptr(LoopEvent) interrupt = loop_on_signal(direct->loop, SIGINT, on_interrupt, direct);
    manifest->start_ns = clock_now().wall;
    for (DirectTarget *target = direct->targets; target < direct->targets + manifest->n_traces;
         target++) {
        if (target->record->status == TRACE_STATUS(MISSING))
            continue;
        g_autofree char *path =
            run_dir_trace(direct->result->directory, target->record->name, TRACE_FORMAT(XSPACE));
        target->path = arena_strdup(direct->arena, path);
        const TargetRequest request = {0, wanted->duration_ms, (const char *const *)wanted->options,
                                       path, wanted->export_timeout_ms};
        target->call =
            profiler_call_start(direct->loop, target->server, &request, on_answered, target);
        direct->calls++;
    }
    if (!direct->calls)
        return;
    log_info("recording %zu trace%s; with no workers, the clocks are not measured, and the traces "
             "are aligned by their collectives",
             direct->calls, plural(direct->calls));
    event_base_dispatch(direct->loop);
}

static bool keep_trace(const DirectTarget *target)
{
    TraceRecord *record = target->record;
    FileFacts facts;
    g_autoptr(GError) error = NULL;
    if (record->status == TRACE_STATUS(MISSING))
        return false;
    if (!file_commit(target->path, target->path, &error) ||
        !file_facts_measure(target->path, &facts, &error)) {
        record->status = TRACE_STATUS(MISSING);
        record->cause = cause_new(target->direct->arena, error->message);
        return false;
    }
    record->status = TRACE_STATUS(STORED);
    record->size_bytes = facts.size_bytes;
    record->checksum = arena_strdup(target->direct->arena, facts.checksum);
    g_free(facts.checksum);
    return true;
}

static void on_merged(const ChildResult *child, void *context)
{
    Direct *direct = context;
    Arena *arena = direct->arena;
    Manifest *manifest = direct->result->manifest;
    g_autoptr(GBytes) packed = file_map(direct->verdict_path, NULL);
    const Podprof__Verdict *verdict =
        packed ? message_unpack(arena, &podprof__verdict__descriptor,
                                g_bytes_get_data(packed, NULL), g_bytes_get_size(packed))
               : NULL;
    unlink(direct->verdict_path);
    direct->result->answer = arena_strdup(arena, child->output);
    manifest->merge = child->exit_code == EXIT_COMPLETE  ? RUN_STATE(COMPLETE)
                      : child->exit_code == EXIT_PARTIAL ? RUN_STATE(PARTIAL)
                                                         : RUN_STATE(FAILED);
    if (manifest->merge == RUN_STATE(FAILED))
        manifest->cause =
            cause_new(arena, arena_join(arena, "the merge failed: ", child->problem, ""));
    if (verdict) {
        manifest->step_time_ms = verdict->step_time_ms;
        manifest->steps = verdict->steps;
        manifest->headline = headline_of_verdict(arena, verdict);
    }
    event_base_loopbreak(direct->loop);
}

static void merge(Direct *direct)
{
    const char *directory = direct->result->directory;
    g_autofree char *results = run_dir_results(directory);
    direct->verdict_path = arena_join(direct->arena, results, "/", ".partial-verdict");
    const ChildRequest request = {
        .program = THIS_PROGRAM,
        .argv = (const char *const[]){"podprof", "merge", directory, "--out", results,
                                      "--packed-verdict", direct->verdict_path, NULL},
        .timeout_ns = MERGE_TIMEOUT,
    };
    child_start(direct->loop, &request, on_merged, direct);
    event_base_dispatch(direct->loop);
}

static bool capture_into(Direct *direct, const Store *store, const CaptureRequest *request,
                         GError **error)
{
    Manifest *manifest = direct->result->manifest;
    probe(direct);
    record(direct, request);
    size_t kept = 0;
    for (size_t i = 0; i < manifest->n_traces; i++) {
        kept += keep_trace(&direct->targets[i]);
        resolver_free(direct->targets[i].server);
    }
    if (!kept)
        return fail(error, "no trace arrived. %s: %s", manifest->traces[0]->name,
                    manifest->traces[0]->cause);
    if (!store_save_run(store, manifest, error))
        return false;
    merge(direct);
    manifest->state = manifest->merge;
    return store_save_run(store, manifest, error);
}

/* Each target takes two sockets and a file. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

Podprof__RunResult *direct_capture(Arena *arena, const char *targets, const char *logdir,
                                   const CaptureRequest *request, GError **error)
{
    Manifest *manifest = plan(arena, targets, request, error);
    Store *store = manifest ? store_open(logdir, error) : NULL;
    const char *stem = manifest ? manifest->run : NULL;
    for (int i = 2; store && !*request->run && store_run_exists(store, manifest->run); i++)
        manifest->run = arena_printf(arena, "%s_%d", stem, i);
    bool is_taken = store && store_run_exists(store, manifest->run);
    if (is_taken)
        fail(error, "the run %s exists, and is never overwritten; choose another --run",
             manifest->run);
    if (!store || is_taken || !store_create_run(store, manifest->run, error)) {
        store_close(store);
        return NULL;
    }
    allow_many_files();
    g_autoptr(Loop) loop = loop_new();
    g_autofree char *directory = store_run_directory(store, manifest->run);
    Direct direct = {arena, loop, MESSAGE_NEW(arena, podprof__run_result),
                     arena_array(arena, DirectTarget, manifest->n_traces)};
    direct.result->manifest = manifest;
    direct.result->directory = arena_strdup(arena, directory);
    bool is_done = capture_into(&direct, store, request, error), has_traces = false;
    for (size_t i = 0; i < manifest->n_traces; i++)
        has_traces |= manifest->traces[i]->status == TRACE_STATUS(STORED);
    store_close_run(store, manifest->run, !has_traces);
    store_close(store);
    return is_done ? direct.result : NULL;
}
