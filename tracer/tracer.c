#include "tracer/tracer.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <xxhash.h>

#include "net/loop.h"
#include "net/profiler/server.h"
#include "net/tcp.h"
#include "tracer/beats.h"
#include "tracer/export.h"

enum { BUDGET_BYTES = 128 << 20, MAX_LEVEL = 3 };

#define STAGE_SEPARATOR "::"

struct PodprofTracer {
    const RecorderSwitch *state;
    Recorder *recorder;
    atomic_bool wants_stages;
    pid_t process;
    int port;
    BeatWriter *beats;

    /* The rest belongs to the serving thread while it runs. */
    pthread_t thread;
    struct event_base *base;
    int quit_fd;
    ProfilerServer *server;
    bool wants_xspace;
};

static void on_start(const Xprof__ProfileRequest *request, void *self)
{
    PodprofTracer *tracer = self;
    tracer->wants_xspace = request->emit_xspace;
    tracer->wants_stages = request->opts->include_dataset_ops;
    recorder_start(tracer->recorder, MIN(request->opts->host_tracer_level, MAX_LEVEL));
}

/* Stock clients get the trace as tool data and save it themselves, so that no caller can make the
 * program write a file. */
static void on_stop(void *self)
{
    PodprofTracer *tracer = self;
    g_auto(Recording) recording = recorder_stop(tracer->recorder);
    g_autoptr(GBytes) trace = recording_export(&recording);
    if (!trace) {
        profiler_server_answer_empty(tracer->server);
        return;
    }
    g_autoptr(GrpcBody) response = grpc_body_new(NULL);
    if (tracer->wants_xspace)
        grpc_body_add_bytes(response, PROFILE_RESPONSE_XSPACE, trace);
    else
        profiler_response_add_tool(response, PROFILER_TRACE_TOOL, trace);
    profiler_server_answer(tracer->server, response);
}

static void on_abandon(void *self)
{
    PodprofTracer *tracer = self;
    G_GNUC_UNUSED g_auto(Recording) unwanted = recorder_stop(tracer->recorder);
}

static void on_quit(EVENT_ARGUMENTS, void *base)
{
    event_base_loopbreak(base);
}

static void *serve(void *self)
{
    PodprofTracer *tracer = self;
    pthread_setname_np(pthread_self(), "podprof-tracer");
    event_base_once(tracer->base, tracer->quit_fd, EV_READ, on_quit, tracer->base, NULL);
    event_base_dispatch(tracer->base);
    return NULL;
}

/* Unlike loop_new(), this leaves the program's signal handling alone. */
static struct event_base *new_base(void)
{
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

/* The program's signals must go to its own threads. */
static bool start_thread(PodprofTracer *tracer, GError **error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    errno = pthread_create(&tracer->thread, NULL, serve, tracer);
    bool started = !errno || fail_errno(error, "cannot start the tracer's thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

static bool set_up(PodprofTracer *tracer, const char *address, GError **error)
{
    static const ProfilerOwner owner = {on_start, on_stop, on_abandon};
    tracer->quit_fd = eventfd(0, EFD_CLOEXEC);
    if (tracer->quit_fd < 0 || !(tracer->base = new_base()))
        return fail_errno(error, "cannot set up the tracer");
    tracer->recorder = recorder_new(BUDGET_BYTES, error);
    int listener = tracer->recorder ? tcp_listen(address, true, error) : -1;
    if (listener < 0)
        return false;
    tracer->state = recorder_switch(tracer->recorder);
    tracer->process = getpid();
    tracer->port = tcp_port(listener);
    tracer->server = profiler_server_new(tracer->base, listener, &owner, tracer);
    tracer->beats = beats_open(tracer->port);
    return start_thread(tracer, error);
}

static void tear_down(PodprofTracer *tracer)
{
    beats_close(tracer->beats);
    profiler_server_free(tracer->server);
    recorder_free(tracer->recorder);
    g_clear_pointer(&tracer->base, event_base_free);
    if (tracer->quit_fd >= 0)
        close(tracer->quit_fd);
    g_free(tracer);
}

PodprofTracer *podprof_tracer_start(const char *address, char **error)
{
    PodprofTracer *tracer = g_new0(PodprofTracer, 1);
    g_autoptr(GError) problem = NULL;
    if (set_up(tracer, address, &problem))
        return tracer;
    if (error)
        *error = strdup(problem->message);
    tear_down(tracer);
    return NULL;
}

int podprof_tracer_port(const PodprofTracer *tracer)
{
    return tracer ? tracer->port : 0;
}

void podprof_tracer_stop(PodprofTracer *tracer)
{
    /* A forked child has no serving thread, and shares its descriptors with the parent's. */
    if (!tracer || tracer->process != getpid())
        return;
    eventfd_write(tracer->quit_fd, 1);
    pthread_join(tracer->thread, NULL);
    tear_down(tracer);
}

static bool records(const PodprofTracer *tracer, int level)
{
    return G_UNLIKELY(tracer &&
                      atomic_load_explicit(&tracer->state->level, memory_order_relaxed) >= level);
}

PodprofSpan podprof_begin(PodprofTracer *tracer, const char *name)
{
    return records(tracer, 1) ? recorder_begin(tracer->recorder, name) : (PodprofSpan){0};
}

PodprofSpan podprof_begin_detail(PodprofTracer *tracer, const char *name, int level)
{
    return records(tracer, level) ? podprof_begin(tracer, name) : (PodprofSpan){0};
}

PodprofSpan podprof_begin_step(PodprofTracer *tracer, int64_t number)
{
    beats_step(tracer ? tracer->beats : NULL);
    PodprofSpan span = podprof_begin(tracer, "train");
    podprof_set_int(span, "_r", 1);
    podprof_set_int(span, "step_num", number);
    return span;
}

PodprofSpan podprof_begin_collective(PodprofTracer *tracer, const char *name, int64_t key)
{
    PodprofSpan span = podprof_begin(tracer, name);
    if (span.thread) {
        const char *colon = strrchr(name, ':');
        podprof_set_text(span, "collective", colon ? colon + 1 : name);
        podprof_set_int(span, "instance_key", key);
    }
    return span;
}

PodprofSpan podprof_begin_input(PodprofTracer *tracer)
{
    return podprof_begin(tracer, "IteratorGetNext:IteratorGetNext");
}

static int64_t stage_id(const char *path, size_t size)
{
    return XXH3_64bits(path, size) >> 1;
}

PodprofSpan podprof_begin_stage(PodprofTracer *tracer, const char *path)
{
    if (!records(tracer, 1) || !tracer->wants_stages)
        return (PodprofSpan){0};
    g_autofree char *name = g_strconcat("Iterator" STAGE_SEPARATOR, path, NULL);
    PodprofSpan span = podprof_begin(tracer, name);
    const char *parent_end = g_strrstr(path, STAGE_SEPARATOR);
    podprof_set_int(span, "id", stage_id(path, strlen(path)));
    if (parent_end)
        podprof_set_int(span, "parent_id", stage_id(path, parent_end - path));
    return span;
}

void podprof_set_int(PodprofSpan span, const char *key, int64_t value)
{
    if (span.thread)
        recorder_annotate(span, (RecordedStat){key, RECORDED_INT, .integer = value});
}

void podprof_set_double(PodprofSpan span, const char *key, double value)
{
    if (span.thread)
        recorder_annotate(span, (RecordedStat){key, RECORDED_DOUBLE, .real = value});
}

void podprof_set_text(PodprofSpan span, const char *key, const char *value)
{
    if (span.thread)
        recorder_annotate(span, (RecordedStat){key, RECORDED_TEXT, .text = value});
}

void podprof_end(PodprofSpan span)
{
    if (span.thread)
        recorder_end(span);
}
