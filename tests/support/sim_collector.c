/* The simulated collector: a log directory in memory, around a real Collector. */
#include "tests/support/sim.h"

enum { CHUNK_BYTES = 1000, CREDIT_BYTES = 4 * CHUNK_BYTES };

static SimRun *run_of(void *io, const char *name)
{
    return g_hash_table_lookup(((SimCollector *)io)->runs, name);
}

static bool can_write(void *io, GError **error)
{
    const SimNode *node = io;
    return (node->alive && !node->disk_full) || fail(error, "the disk is full");
}

static char *file_key(const char *trace, Part part)
{
    return g_strdup_printf("%s/%d", trace, part);
}

Manifest *sim_saved_manifest(Sim *sim, Arena *arena, const char *name)
{
    const SimRun *run = run_of(&sim->collector, name);
    if (!run || !run->manifest)
        return NULL;
    return message_unpack(arena, &podprof__manifest__descriptor,
                          g_bytes_get_data(run->manifest, NULL), g_bytes_get_size(run->manifest));
}

bool sim_holds(Sim *sim, const char *run, const char *trace, Part part, GBytes *contents)
{
    g_autofree char *key = file_key(trace, part);
    const GByteArray *file = g_hash_table_lookup(run_of(&sim->collector, run)->final, key);
    return file && file->len == g_bytes_get_size(contents) &&
           (!file->len || memcmp(file->data, g_bytes_get_data(contents, NULL), file->len) == 0);
}

static Instant io_now(void *io)
{
    int64_t now = ((SimNode *)io)->sim->now;
    return (Instant){now, SIM_EPOCH + now};
}

static bool io_send(void *io, PeerId to, const Envelope *envelope)
{
    SimNode *node = io;
    for (size_t i = 1; i < node->sim->node_count; i++) {
        SimNode *peer = node->sim->nodes[i];
        if (peer->peer == to && peer->alive && node->alive) {
            sim_transmit(node, peer, envelope);
            return true;
        }
    }
    return false;
}

static bool io_run_exists(void *io, const char *name)
{
    return run_of(io, name);
}

static GHashTable *new_directory(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                 (GDestroyNotify)g_byte_array_unref);
}

static bool io_create_run(void *io, const char *name, GError **error)
{
    if (!can_write(io, error) || (run_of(io, name) && !fail(error, "the run exists")))
        return false;
    SimCollector *self = io;
    self->node.sim->counts->names_reused +=
        self->deleted_captures && g_str_equal(name, SIM_SHARED_RUN);
    SimRun run = {.partial = new_directory(), .final = new_directory()};
    g_hash_table_insert(((SimCollector *)io)->runs, g_strdup(name), g_memdup2(&run, sizeof run));
    return true;
}

static void free_run(void *data)
{
    SimRun *run = data;
    g_bytes_unref(run->manifest);
    g_hash_table_unref(run->partial);
    g_hash_table_unref(run->final);
    g_free(run);
}

static Manifest *io_open_run(void *io, Arena *arena, const char *name, GError **error)
{
    Manifest *manifest = sim_saved_manifest(((SimNode *)io)->sim, arena, name);
    if (!manifest) {
        g_hash_table_remove(((SimCollector *)io)->runs, name);
        fail(error, "there is no such run");
    }
    return manifest;
}

static bool io_run_is_deleted(void *io, const char *name)
{
    return !run_of(io, name);
}

static bool io_is_reachable(G_GNUC_UNUSED void *io)
{
    return true;
}

static SimEvent *schedule_task(void *io, void (*happen)(SimEvent *), void *ticket)
{
    SimNode *node = io;
    SimEvent *event = sim_schedule(node, sim_between(node->sim, 0, 200 * MILLISECOND), happen);
    event->ticket = ticket;
    return event;
}

/* Gives the problem, or NULL. */
static const char *write_manifest(void *io, const Manifest *manifest)
{
    SimRun *run = run_of(io, manifest->run);
    if (!run || !can_write(io, NULL))
        return "the manifest cannot be written";
    g_autoptr(Arena) arena = arena_new();
    const Manifest *earlier = sim_saved_manifest(((SimNode *)io)->sim, arena, manifest->run);
    sim_require(((SimNode *)io)->sim, !earlier || earlier->capture_id == manifest->capture_id);
    ProtobufCBinaryData packed = message_pack(arena, manifest);
    g_bytes_unref(run->manifest);
    run->manifest = g_bytes_new(packed.data, packed.len);
    return NULL;
}

static void on_save(SimEvent *event)
{
    collector_saved(event->ticket, write_manifest(event->node, event->subject));
}

static void io_save_run(void *io, const Manifest *manifest, void *ticket)
{
    if (!ticket) {
        write_manifest(io, manifest);
        return;
    }
    SimNode *node = io;
    int64_t longest = sim_chance(node->sim, 0.05) ? 4 * SECOND : 20 * MILLISECOND;
    SimEvent *event = sim_schedule(node, sim_between(node->sim, 0, longest), on_save);
    event->ticket = ticket;
    event->subject = message_clone(event->arena, manifest);
}

static bool io_remove_run(void *io, const char *name, GError **error)
{
    return g_hash_table_remove(((SimCollector *)io)->runs, name) ||
           fail(error, "there is no such run");
}

static void on_worked_aside(SimEvent *event)
{
    collector_worked_aside(event->ticket);
}

static void io_work_aside(void *io, void (*work)(void *job), void *job, void *ticket)
{
    work(job);
    schedule_task(io, on_worked_aside, ticket);
}

static void io_close_run(void *io, const char *name, bool remove)
{
    if (remove && ((SimNode *)io)->alive)
        g_hash_table_remove(((SimCollector *)io)->runs, name);
}

static char *io_run_directory(G_GNUC_UNUSED void *io, const char *name)
{
    return g_strdup(name);
}

static GByteArray *partial_file(void *io, Upload upload)
{
    GHashTable *directory = run_of(io, upload.run)->partial;
    g_autofree char *key = file_key(upload.trace, upload.part);
    if (!g_hash_table_contains(directory, key))
        g_hash_table_insert(directory, g_strdup(key), g_byte_array_new());
    return g_hash_table_lookup(directory, key);
}

static int64_t io_bytes_held(void *io, Upload upload)
{
    int64_t held = run_of(io, upload.run) ? partial_file(io, upload)->len : 0;
    ((SimNode *)io)->sim->counts->resumed += held > 0;
    return held;
}

static bool io_write(void *io, Upload upload, int64_t offset, const void *data, size_t size,
                     GError **error)
{
    if (!can_write(io, error))
        return false;
    if (!run_of(io, upload.run))
        return fail(error, "there is no such run");
    sim_require(((SimNode *)io)->sim, offset == partial_file(io, upload)->len);
    g_byte_array_append(partial_file(io, upload), data, size);
    return true;
}

typedef struct {
    Upload upload;
    FileFacts *facts;
} Commit;

static void on_commit(SimEvent *event)
{
    const Commit *commit = event->subject;
    if (event->node->disk_full || !run_of(event->node, commit->upload.run)) {
        collector_committed(event->ticket, COMMIT_FAILED, "the disk is full");
        return;
    }
    SimRun *run = run_of(event->node, commit->upload.run);
    GByteArray *file = partial_file(event->node, commit->upload);
    g_autofree char *key = file_key(commit->upload.trace, commit->upload.part);
    bool intact = g_str_equal(sim_facts(event->arena, file->data, file->len)->checksum,
                              commit->facts->checksum);
    if (intact)
        g_hash_table_insert(run->final, g_strdup(key), g_byte_array_ref(file));
    g_hash_table_remove(run->partial, key);
    collector_committed(event->ticket, intact ? COMMIT_DONE : COMMIT_CORRUPT, "");
}

static void io_commit(void *io, Upload upload, const FileFacts *facts, void *ticket)
{
    SimEvent *event = schedule_task(io, on_commit, ticket);
    Commit commit = {upload, control_copy(event->arena, facts)};
    event->subject = arena_copy(event->arena, &commit, sizeof commit);
}

static void on_merged(SimEvent *event)
{
    SimRun *run = run_of(event->node, event->subject);
    if (run) {
        SimCounts *counts = event->node->sim->counts;
        counts->merged_again += run->merged_traces > 0;
        counts->landed_in_merge += g_hash_table_size(run->final) > run->files_at_merge;
        run->merged_traces = event->number;
    }
    collector_merged(event->ticket, &(MergeResult){RUN_STATE(COMPLETE), .answer = "an answer"});
}

static void io_merge(void *io, const char *name, void *ticket)
{
    SimEvent *event = schedule_task(io, on_merged, ticket);
    const Manifest *manifest = sim_saved_manifest(event->node->sim, event->arena, name);
    event->subject = arena_strdup(event->arena, name);
    if (manifest)
        run_of(io, name)->files_at_merge = g_hash_table_size(run_of(io, name)->final);
    for (size_t i = 0; manifest && i < manifest->n_traces; i++) {
        sim_require(event->node->sim, manifest->traces[i]->status != TRACE_STATUS(PENDING));
        event->number += manifest->traces[i]->status != TRACE_STATUS(MISSING);
    }
}

static void on_hook_ended(SimEvent *event)
{
    SimRun *run = run_of(event->node, event->subject);
    if (run)
        run->hooks++;
    collector_hook_ended(event->ticket);
}

static void io_run_hook(void *io, const Manifest *manifest, void *ticket)
{
    SimEvent *event = schedule_task(io, on_hook_ended, ticket);
    event->subject = arena_strdup(event->arena, manifest->run);
}

static void io_list_runs(void *io, Requester requester, G_GNUC_UNUSED const char *job)
{
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    collector_reply(((SimCollector *)io)->collector, requester, &reply);
}

static const CollectorIo collector_io = {
    .now = io_now,
    .log = sim_log,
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

static gboolean is_sample(void *name, G_GNUC_UNUSED void *run, G_GNUC_UNUSED void *context)
{
    return run_is_sample(name);
}

/* What a power cut may do to data that was never synced. */
static void damage_file(G_GNUC_UNUSED void *key, void *value, void *sim)
{
    GByteArray *file = value;
    if (file->len && sim_chance(sim, 0.3))
        file->data[0] ^= 1;
}

static void start(SimNode *node)
{
    SimCollector *self = (SimCollector *)node;
    CollectorConfig config = {
        .id = node->life + 1,
        /* Every other start is a later release, which must serve today's peers. */
        .protocol_version = PROTOCOL_VERSION + node->life % 2,
        .host_timeout = 2 * SECOND,
        .forget_after = 3600 * SECOND,
        .credit_bytes = CREDIT_BYTES,
        .chunk_bytes = CHUNK_BYTES,
        .raw_bytes_per_s = sim_chance(node->sim, 0.5) ? 5 * CHUNK_BYTES : 0,
        .has_hook = true,
        .services = self->services,
        .service_directory = self->service_directory,
    };
    self->collector = collector_new(&config, &collector_io, self);
    g_hash_table_foreach_remove(self->runs, is_sample, NULL);
    GHashTableIter runs;
    const char *name;
    SimRun *run;
    g_hash_table_iter_init(&runs, self->runs);
    while (g_hash_table_iter_next(&runs, (void **)&name, (void **)&run)) {
        g_autoptr(Arena) arena = arena_new();
        const Manifest *manifest = sim_saved_manifest(node->sim, arena, name);
        g_hash_table_foreach(run->partial, damage_file, node->sim);
        if (manifest && manifest_is_unfinished(manifest))
            collector_resume(self->collector, name);
    }
}

static void kill_collector(SimNode *node)
{
    g_clear_pointer(&((SimCollector *)node)->collector, collector_free);
    for (size_t i = 0; i < node->sim->node_count; i++)
        sim_reconnect(node->sim->nodes[i]);
}

static void receive(SimNode *node, PeerId from, GBytes *message)
{
    collector_receive(((SimCollector *)node)->collector, (Sender){from, true, true},
                      g_bytes_get_data(message, NULL), g_bytes_get_size(message));
}

static int64_t advance(SimNode *node)
{
    Collector *collector = ((SimCollector *)node)->collector;
    int64_t next = collector_advance(collector);
    g_assert_true(collector_credit_out(collector) >= 0 &&
                  collector_credit_out(collector) <= CREDIT_BYTES);
    return next;
}

void sim_collector_init(SimCollector *collector)
{
    SimNode *node = &collector->node;
    *node = (SimNode){node->sim,          "collector",       .start = start, .kill = kill_collector,
                      .receive = receive, .advance = advance};
    collector->runs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_run);
}
