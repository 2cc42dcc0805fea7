#include "collector/daemon/daemon.h"

#include <signal.h>

#include "collector/daemon/tasks.h"
#include "collector/services/services.h"
#include "common/log.h"
#include "net/endpoint.h"
#include "net/zmq/hub.h"

enum { CREDIT_BYTES = 32 << 20 };

/* Above every id that the hub gives. */
#define FIRST_LOCAL_PEER (UINT64_C(1) << 40)

struct CollectorDaemon {
    Loop *loop;
    Store *store;
    Hub *hub;
    Collector *collector;
    Tasks *tasks;
    Upkeep *upkeep;
    LoopEvent *wake, *terminate, *interrupt;
    char *service_directory;
    GHashTable *local_calls; /* by peer */
    PeerId next_local_peer;
    int64_t drain_timeout_ns, drain_deadline;
};

struct LocalCall {
    CollectorDaemon *daemon;
    PeerId peer;
    Arena *arena;
    Podprof__Request *request;
    GQueue replies; /* packed, since the state machine must not be entered from inside itself */
    bool finished;
    LoopEvent *deliver;
    LocalReply *on_reply;
    void *context;
};

static Store *store_of(void *io)
{
    return ((CollectorDaemon *)io)->store;
}

static Instant io_now(G_GNUC_UNUSED void *io)
{
    return clock_now();
}

static void io_log(G_GNUC_UNUSED void *io, const char *line)
{
    log_info("%s", line);
}

static bool io_send(void *io, PeerId to, const Envelope *envelope)
{
    CollectorDaemon *daemon = io;
    g_autoptr(GBytes) message = envelope_pack(envelope);
    if (to < FIRST_LOCAL_PEER)
        return hub_send(daemon->hub, to, message);
    LocalCall *call = g_hash_table_lookup(daemon->local_calls, &to);
    if (call && !call->finished && envelope->body_case == BODY(REPLY)) {
        call->finished = envelope->reply->kind_case != REPLY(PROGRESS);
        g_queue_push_tail(&call->replies, g_steal_pointer(&message));
        loop_set_timer(call->deliver, 0);
    }
    return call;
}

static bool io_run_exists(void *io, const char *run)
{
    return store_run_exists(store_of(io), run);
}

static bool io_create_run(void *io, const char *run, GError **error)
{
    upkeep_soon(((CollectorDaemon *)io)->upkeep);
    return store_create_run(store_of(io), run, error);
}

static Manifest *io_open_run(void *io, Arena *arena, const char *run, GError **error)
{
    return store_open_run(store_of(io), arena, run, error);
}

static bool io_run_is_deleted(void *io, const char *run)
{
    return store_run_is_deleted(store_of(io), run);
}

static bool io_is_reachable(void *io)
{
    return store_is_reachable(store_of(io));
}

static void io_save_run(void *io, const Manifest *manifest, void *ticket)
{
    g_autoptr(GError) error = NULL;
    if (ticket)
        tasks_save(((CollectorDaemon *)io)->tasks, manifest, ticket);
    else if (!store_run_is_deleted(store_of(io), manifest->run) &&
             !store_save_run(store_of(io), manifest, &error))
        log_warning("%s", error->message);
}

static bool io_remove_run(void *io, const char *run, GError **error)
{
    bool removed = store_remove_run(store_of(io), run, error);
    upkeep_empty_trash(((CollectorDaemon *)io)->upkeep);
    return removed;
}

static void io_work_aside(void *io, void (*work)(void *job), void *job, void *ticket)
{
    tasks_work_aside(((CollectorDaemon *)io)->tasks, work, job, ticket);
}

static void io_close_run(void *io, const char *run, bool remove)
{
    store_close_run(store_of(io), run, remove);
}

static char *io_run_directory(void *io, const char *run)
{
    return store_run_directory(store_of(io), run);
}

static int64_t io_bytes_held(void *io, Upload upload)
{
    return store_bytes_held(store_of(io), upload);
}

static bool io_write(void *io, Upload upload, int64_t offset, const void *data, size_t size,
                     GError **error)
{
    return store_write(store_of(io), upload, offset, data, size, error);
}

static void io_commit(void *io, Upload upload, const FileFacts *facts, void *ticket)
{
    tasks_commit(((CollectorDaemon *)io)->tasks, upload, facts, ticket);
}

static void io_merge(void *io, const char *run, void *ticket)
{
    tasks_merge(((CollectorDaemon *)io)->tasks, run, ticket);
}

static void io_run_hook(void *io, const Manifest *manifest, void *ticket)
{
    tasks_run_hook(((CollectorDaemon *)io)->tasks, manifest, ticket);
}

static void io_list_runs(void *io, Requester requester, const char *job)
{
    tasks_list_runs(((CollectorDaemon *)io)->tasks, requester, job);
}

static const CollectorIo daemon_io = {
    .now = io_now,
    .log = io_log,
    .send = io_send,
    .run_exists = io_run_exists,
    .run_is_deleted = io_run_is_deleted,
    .is_reachable = io_is_reachable,
    .remove_run = io_remove_run,
    .work_aside = io_work_aside,
    .create_run = io_create_run,
    .open_run = io_open_run,
    .save_run = io_save_run,
    .close_run = io_close_run,
    .run_directory = io_run_directory,
    .list_runs = io_list_runs,
    .bytes_held = io_bytes_held,
    .write = io_write,
    .commit = io_commit,
    .merge = io_merge,
    .run_hook = io_run_hook,
};

static void on_wake(EVENT_ARGUMENTS, void *context)
{
    CollectorDaemon *daemon = context;
    int64_t next = collector_advance(daemon->collector);
    int64_t now = clock_now().steady;
    if (daemon->drain_deadline != NEVER &&
        (now >= daemon->drain_deadline || !collector_is_busy(daemon->collector)))
        event_base_loopbreak(daemon->loop);
    loop_set_timer(daemon->wake, next - now);
}

static void on_message(Peer from, const void *data, size_t size, void *context)
{
    CollectorDaemon *daemon = context;
    collector_receive(daemon->collector, (Sender){from.id, from.may_work, from.may_operate}, data,
                      size);
    event_active(daemon->wake, EV_TIMEOUT, 0);
}

static void on_stop_signal(EVENT_ARGUMENTS, void *context)
{
    CollectorDaemon *daemon = context;
    daemon->drain_deadline =
        MIN(daemon->drain_deadline, clock_now().steady + daemon->drain_timeout_ns);
    event_active(daemon->wake, EV_TIMEOUT, 0);
}

static Hub *listen_as_asked(CollectorDaemon *daemon, const CollectorOptions *options,
                            GError **error)
{
    bool local;
    g_autofree char *address = endpoint_to_bind(options->listen, &local, error);
    if (!address)
        return NULL;
    if (!local && !options->keys && !options->insecure) {
        fail_usage(error,
                   "other machines can reach %s, so it needs a key: run `podprof keys DIR` and "
                   "give --key DIR/collector.key, or accept the risk with --insecure",
                   options->listen);
        return NULL;
    }
    return hub_open(daemon->loop, address, options->keys, MAX_MESSAGE_BYTES, on_message, daemon,
                    error);
}

CollectorDaemon *collector_daemon_new(Loop *loop, const CollectorOptions *options, GError **error)
{
    g_autoptr(CollectorDaemon) daemon = g_new(CollectorDaemon, 1);
    *daemon = (CollectorDaemon){
        .loop = loop,
        .wake = evtimer_new(loop, on_wake, daemon),
        .terminate = loop_on_signal(loop, SIGTERM, on_stop_signal, daemon),
        .interrupt = loop_on_signal(loop, SIGINT, on_stop_signal, daemon),
        .local_calls = g_hash_table_new(g_int64_hash, g_int64_equal),
        .next_local_peer = FIRST_LOCAL_PEER,
        .drain_timeout_ns = options->drain_timeout_ns,
        .drain_deadline = NEVER,
    };
    daemon->hub = listen_as_asked(daemon, options, error);
    if (daemon->hub)
        daemon->store = store_open(options->logdir, error);
    if (!daemon->store)
        return NULL;
    g_autofree char *root = g_canonicalize_filename(options->logdir, NULL);
    daemon->service_directory = g_build_filename(root, "podprof", NULL);
    CollectorConfig config = {
        .id = control_new_id(),
        .protocol_version = PROTOCOL_VERSION,
        .host_timeout = options->host_timeout_ns,
        .forget_after = options->forget_after_ns,
        .credit_bytes = CREDIT_BYTES,
        .chunk_bytes = MAX_CHUNK_BYTES,
        .raw_bytes_per_s = options->upload_bytes_per_s,
        .has_hook = options->on_complete,
        .services = collector_services,
        .service_directory = daemon->service_directory,
    };
    daemon->collector = collector_new(&config, &daemon_io, daemon);
    daemon->tasks = tasks_new(loop, daemon->collector, daemon->wake, daemon->store,
                              options->child_memory_bytes, options->on_complete);
    daemon->upkeep =
        upkeep_new(loop, daemon->collector, daemon->wake, daemon->store, options->retention);
    loop_set_timer(daemon->wake, 0);
    return g_steal_pointer(&daemon);
}

void collector_daemon_free(CollectorDaemon *daemon)
{
    if (!daemon)
        return;
    upkeep_free(daemon->upkeep);
    tasks_free(daemon->tasks);
    collector_free(daemon->collector);
    hub_close(daemon->hub);
    store_close(daemon->store);
    event_free(daemon->wake);
    event_free(daemon->terminate);
    event_free(daemon->interrupt);
    g_hash_table_unref(daemon->local_calls);
    g_free(daemon->service_directory);
    g_free(daemon);
}

void collector_daemon_run(CollectorDaemon *daemon)
{
    log_info("listening on %s", hub_address(daemon->hub));
    event_base_dispatch(daemon->loop);
}

Podprof__PodStatus *collector_daemon_status(const CollectorDaemon *daemon, Arena *arena,
                                            const char *job)
{
    return collector_status(daemon->collector, arena, job);
}

void collector_daemon_measure_jobs(const CollectorDaemon *daemon, JobMetrics *metrics)
{
    collector_measure_jobs(daemon->collector, metrics);
}

static void submit(LocalCall *call)
{
    g_autoptr(GBytes) message = envelope_pack(ENVELOPE(REQUEST, request, call->request));
    on_message((Peer){call->peer, .may_operate = true}, g_bytes_get_data(message, NULL),
               g_bytes_get_size(message), call->daemon);
}

static void deliver_reply(EVENT_ARGUMENTS, void *context)
{
    LocalCall *call = context;
    g_autoptr(GBytes) message = g_queue_pop_head(&call->replies);
    g_autoptr(Arena) arena = arena_new();
    if (call->replies.length)
        loop_set_timer(call->deliver, 0);
    Envelope *envelope =
        envelope_unpack(arena, g_bytes_get_data(message, NULL), g_bytes_get_size(message), NULL);
    call->on_reply(envelope->reply, call->context);
}

LocalCall *collector_daemon_call(CollectorDaemon *daemon, const Podprof__Request *request,
                                 LocalReply *on_reply, void *context, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Podprof__Request *copy = control_copy(arena, request);
    copy->id = control_new_id();
    if (!request_check(copy, error))
        return NULL;
    LocalCall *call = arena_array(arena, LocalCall, 1);
    *call = (LocalCall){
        .daemon = daemon,
        .peer = daemon->next_local_peer++,
        .arena = g_steal_pointer(&arena),
        .request = copy,
        .deliver = evtimer_new(daemon->loop, deliver_reply, call),
        .on_reply = on_reply,
        .context = context,
    };
    g_hash_table_insert(daemon->local_calls, &call->peer, call);
    submit(call);
    return call;
}

void local_call_wish(LocalCall *call, Podprof__CaptureRequest__Wish wish)
{
    call->request->capture->wish = wish;
    if (!call->finished)
        submit(call);
}

void local_call_free(LocalCall *call)
{
    if (!call)
        return;
    g_hash_table_remove(call->daemon->local_calls, &call->peer);
    g_queue_clear_full(&call->replies, (GDestroyNotify)g_bytes_unref);
    event_free(call->deliver);
    arena_free(call->arena);
}
