#include "tests/support/replay.h"

#include <inttypes.h>
#include <signal.h>

#include "common/file.h"
#include "net/clock.h"
#include "net/loop.h"
#include "net/profiler/options.h"
#include "net/tcp.h"
#include "proto/json/json.h"
#include "proto/run_dir.h"

struct Replay {
    ReplaySpec spec;
    int port;
    ProfilerServer *server;
    struct event *export;
    const Xprof__ProfileRequest *request;
};

static bool in_mode(const Replay *replay, const char *mode)
{
    return g_strcmp0(replay->spec.mode, mode) == 0;
}

static void log_event(const Replay *replay, const char *event)
{
    FILE *log = replay->spec.log;
    if (!log)
        return;
    const Xprof__ProfileOptions *options = replay->request->opts;
    fprintf(log,
            "{\"event\": \"%s\", \"port\": %d, \"time_ns\": %" PRId64 ", \"requested_ns\": %" PRIu64
            ", \"duration_ms\": %" PRIu64 ", \"options\": [",
            event, replay->port, clock_now().wall, options->start_timestamp_ns,
            options->duration_ms);
    g_auto(GStrv) list = profile_options_format(options);
    for (char **option = list; *option; option++) {
        fputs(option == list ? "" : ", ", log);
        json_write_string(log, *option, strlen(*option));
    }
    fputs("]}\n", log);
    fflush(log);
}

/* A tracer that does not start fails the session only if the request asks for that. */
static bool refuses_an_option(const Xprof__ProfileOptions *options)
{
    for (size_t i = 0; i < options->n_advanced_configuration; i++) {
        if (!g_str_has_prefix(options->advanced_configuration[i]->key, "gpu_"))
            return options->raise_error_on_start_failure;
    }
    return false;
}

static void on_start(const Xprof__ProfileRequest *request, void *self)
{
    Replay *replay = self;
    replay->request = request;
    if (in_mode(replay, "busy"))
        profiler_server_fail(replay->server, GRPC_INTERNAL, PROFILER_BUSY_TEXT);
    else if (in_mode(replay, "gpu") && refuses_an_option(request->opts))
        profiler_server_fail(replay->server, GRPC_INTERNAL, "the GPU tracer did not start");
    else
        log_event(replay, "start");
}

static void on_stop(void *self)
{
    Replay *replay = self;
    log_event(replay, "stop");
    if (in_mode(replay, "die"))
        raise(SIGKILL);
    if (in_mode(replay, "freeze"))
        raise(SIGSTOP);
    if (!in_mode(replay, "hang"))
        loop_set_timer(replay->export, replay->spec.export_delay_ms * MILLISECOND);
}

static void on_abandon(void *self)
{
    Replay *replay = self;
    log_event(replay, "cancel");
    evtimer_del(replay->export);
}

static bool write_trace(const Replay *replay, GError **error)
{
    const Xprof__ProfileRequest *request = replay->request;
    g_autofree char *dir = g_build_filename(request->repository_root, request->session_id, NULL);
    g_autofree char *path =
        run_dir_trace(dir, request->host_name, PODPROF__TRACE_RECORD__FORMAT__XSPACE);
    if (in_mode(replay, "unwritable"))
        return fail(error, "%s; Permission denied", path);
    size_t size;
    const void *data = g_bytes_get_data(replay->spec.trace, &size);
    return file_make_directory(dir, error) && file_write_bytes(path, data, size, error);
}

static void on_export(EVENT_ARGUMENTS, void *self)
{
    Replay *replay = self;
    g_autoptr(GrpcBody) response = grpc_body_new(NULL);
    g_autoptr(GError) error = NULL;
    if (in_mode(replay, "file") || in_mode(replay, "unwritable"))
        write_trace(replay, &error);
    else if (!in_mode(replay, "elsewhere"))
        grpc_body_add_bytes(response, PROFILE_RESPONSE_XSPACE, replay->spec.trace);

    if (in_mode(replay, "idle"))
        profiler_server_answer_empty(replay->server);
    else if (error)
        profiler_server_fail(replay->server, GRPC_INTERNAL, error->message);
    else
        profiler_server_answer(replay->server, response);
}

Replay *replay_new(struct event_base *base, int listener, const ReplaySpec *spec)
{
    const ProfilerOwner owner = {on_start, on_stop, on_abandon,
                                 .clock_offset_ns = spec->clock_offset_ns};
    Replay *replay = g_new(Replay, 1);
    *replay = (Replay){
        .spec = *spec,
        .port = tcp_port(listener),
        .server = profiler_server_new(base, listener, &owner, replay),
        .export = evtimer_new(base, on_export, replay),
    };
    return replay;
}

void replay_free(Replay *replay)
{
    profiler_server_free(replay->server);
    event_free(replay->export);
    g_free(replay);
}
