/* A simulated host: its clock, targets and spool, around a real Worker. */
#include "tests/support/sim.h"

enum { MAX_TRACE_SIZE = 5000, MAX_SUMMARY_SIZE = 1500, SMALL_SPOOL = 8000 };

static Instant io_now(void *io)
{
    const SimHost *host = io;
    int64_t steady = host->node.sim->now + (int64_t)(host->node.sim->now * host->drift);
    return (Instant){steady, SIM_EPOCH + steady + host->clock_offset};
}

/* The true time at which the host's steady clock shows `steady`. */
static int64_t true_time(const SimHost *host, int64_t steady)
{
    return steady > INT64_MAX / 2 ? NEVER : (int64_t)(steady / (1 + host->drift)) + 1;
}

static void io_send(void *io, const Envelope *envelope)
{
    SimNode *node = io;
    sim_transmit(node, &node->sim->collector.node, envelope);
}

static void io_reconnect(void *io)
{
    sim_reconnect(io);
}

static void on_probed(SimEvent *event)
{
    bool down = sim_chance(event->node->sim, 0.05);
    TargetResult result = {down ? TARGET_DOWN : TARGET_OK, down ? "the target is down" : ""};
    worker_probed(((SimHost *)event->node)->worker, event->number, &result);
}

static void io_probe(void *io, size_t target)
{
    sim_schedule(io, MILLISECOND, on_probed)->number = target;
}

static void io_prepare(G_GNUC_UNUSED void *io)
{
}

static void io_end_recordings(G_GNUC_UNUSED void *io, G_GNUC_UNUSED bool discard)
{
}

static char *key_of(const SimHost *host, const TraceId *id)
{
    return sim_trace_key(id->capture_id, host->node.name, id->label);
}

static SimTrace *trace_of(const SimHost *host, const TraceId *id)
{
    g_autofree char *key = key_of(host, id);
    return g_hash_table_lookup(host->node.sim->traces, key);
}

static GBytes *random_bytes(Sim *sim, size_t most)
{
    size_t size = sim_between(sim, 0, most);
    uint8_t *data = g_malloc(size + 1);
    uint32_t state = g_rand_int(sim->random);
    for (size_t i = 0; i < size; i++)
        data[i] = (state = state * 1664525 + 1013904223) >> 24;
    return g_bytes_new_take(data, size);
}

static SpoolFile make_file(SimEvent *event, Part part)
{
    SimHost *host = (SimHost *)event->node;
    if (host->node.disk_full || sim_chance(host->node.sim, 0.08))
        return (SpoolFile){.cause = "it could not be made"};
    GBytes *file = trace_of(host, event->subject)->parts[part];
    return (SpoolFile){
        sim_facts(event->arena, g_bytes_get_data(file, NULL), g_bytes_get_size(file))};
}

static void on_recorded(SimEvent *event)
{
    worker_recorded(((SimHost *)event->node)->worker, event->subject, make_file(event, PART(RAW)),
                    event->number, NULL);
}

static void io_record(void *io, G_GNUC_UNUSED size_t target, const TraceId *id,
                      const TargetRequest *request)
{
    SimHost *host = io;
    Sim *sim = host->node.sim;
    if (!trace_of(host, id)) {
        SimTrace *trace = g_new0(SimTrace, 1);
        trace->parts[PART(SUMMARY)] = random_bytes(sim, MAX_SUMMARY_SIZE);
        trace->parts[PART(RAW)] = random_bytes(sim, MAX_TRACE_SIZE);
        g_hash_table_insert(sim->traces, key_of(host, id), trace);
    }
    int64_t start = true_time(host, request->start_ns - SIM_EPOCH - host->clock_offset);
    trace_of(host, id)->true_start = start;
    int64_t export = sim_between(sim, 0, sim_chance(sim, 0.1) ? 5 * SECOND : 100 * MILLISECOND);
    SimEvent *event = sim_schedule(
        io, start - sim->now + request->duration_ms * MILLISECOND + export, on_recorded);
    event->subject = control_copy(event->arena, id);
    event->number = request->start_ns;
}

static void on_summarized(SimEvent *event)
{
    worker_summarized(((SimHost *)event->node)->worker, event->subject,
                      make_file(event, PART(SUMMARY)));
}

static void io_summarize(void *io, const TraceId *id)
{
    Sim *sim = ((SimNode *)io)->sim;
    SimEvent *event = sim_schedule(io, sim_between(sim, 0, 300 * MILLISECOND), on_summarized);
    event->subject = control_copy(event->arena, id);
}

static bool io_save(void *io, const SpoolEntry *entry, GError **error)
{
    SimHost *host = io;
    if (host->node.disk_full)
        return fail(error, "the disk is full");
    /* Only a restart reads the entries, so this stands for a save that the crash overtook. */
    g_autofree char *key = key_of(host, entry->report->id);
    if (g_hash_table_contains(host->entries, key) && sim_chance(host->node.sim, 0.2))
        return true;
    g_autoptr(Arena) arena = arena_new();
    ProtobufCBinaryData packed = message_pack(arena, entry);
    g_hash_table_insert(host->entries, g_steal_pointer(&key), g_bytes_new(packed.data, packed.len));
    trace_of(host, entry->report->id)->spooled = true;
    return true;
}

/* The promise: a trace leaves the spool only if it is safe, or if nobody asked for it. */
static void check_may_remove(SimHost *host, const TraceId *id)
{
    Sim *sim = host->node.sim;
    if (sim_was_cancelled(sim, id->capture_id) || run_is_sample(id->run) ||
        sim_was_deleted(sim, id->capture_id))
        return;
    g_autoptr(Arena) arena = arena_new();
    const Manifest *manifest = sim_saved_manifest(sim, arena, id->run);
    SimTrace *trace = trace_of(host, id);
    sim_require(sim, manifest && manifest->capture_id == id->capture_id);
    for (size_t i = 0; manifest && i < manifest->n_traces; i++) {
        const Podprof__TraceRecord *record = manifest->traces[i];
        if (!g_str_equal(record->host, host->node.name) || !g_str_equal(record->label, id->label))
            continue;
        if (record->status == TRACE_STATUS(STORED)) {
            sim_require(sim,
                        sim_holds(sim, id->run, record->name, PART(RAW), trace->parts[PART(RAW)]));
        } else {
            sim_require(sim, !manifest->raw && record->status == TRACE_STATUS(SUMMARIZED));
            sim_require(sim, host->config.spool_limit_bytes == SMALL_SPOOL || host->node.disk_full);
            trace->evicted = true;
            sim->counts->evicted++;
        }
    }
}

static void io_remove(void *io, const TraceId *id)
{
    SimHost *host = io;
    g_autofree char *key = key_of(host, id);
    if (g_hash_table_remove(host->entries, key))
        check_may_remove(host, id);
}

static bool io_read(void *io, const Podprof__Pull *pull, void *buffer, GError **error)
{
    size_t size;
    const char *data = g_bytes_get_data(trace_of(io, pull->id)->parts[pull->part], &size);
    if (pull->offset + pull->size > (int64_t)size)
        return fail(error, "the file is shorter");
    memcpy(buffer, data + pull->offset, pull->size);
    return true;
}

static int64_t io_free_bytes(void *io)
{
    return ((SimNode *)io)->disk_full ? 0 : INT64_MAX;
}

static const WorkerIo host_io = {
    .now = io_now,
    .log = sim_log,
    .send = io_send,
    .reconnect = io_reconnect,
    .probe = io_probe,
    .prepare = io_prepare,
    .record = io_record,
    .end_recordings = io_end_recordings,
    .summarize = io_summarize,
    .save = io_save,
    .remove = io_remove,
    .read = io_read,
    .free_bytes = io_free_bytes,
};

static void start(SimNode *node)
{
    SimHost *host = (SimHost *)node;
    host->config.generation++;
    host->worker = worker_new(&host->config, &host_io, host);
    GHashTableIter entries;
    GBytes *packed;
    g_hash_table_iter_init(&entries, host->entries);
    while (g_hash_table_iter_next(&entries, NULL, (void **)&packed)) {
        g_autoptr(Arena) arena = arena_new();
        worker_restore(host->worker,
                       message_unpack(arena, &podprof__spool_entry__descriptor,
                                      g_bytes_get_data(packed, NULL), g_bytes_get_size(packed)));
    }
}

static void kill_host(SimNode *node)
{
    g_clear_pointer(&((SimHost *)node)->worker, worker_free);
}

static void receive(SimNode *node, G_GNUC_UNUSED PeerId from, GBytes *message)
{
    g_autoptr(Arena) arena = arena_new();
    Envelope *in =
        envelope_unpack(arena, g_bytes_get_data(message, NULL), g_bytes_get_size(message), NULL);
    sim_require(node->sim, in && in->body_case != BODY(REFUSAL));
    if (in)
        worker_receive(((SimHost *)node)->worker, in);
}

static int64_t advance(SimNode *node)
{
    SimHost *host = (SimHost *)node;
    return true_time(host, worker_advance(host->worker));
}

void sim_host_init(SimHost *host, size_t index)
{
    static const TargetSpec targets[SIM_MAX_TARGETS] = {{"a", "localhost:1"}, {"b", "localhost:2"}};
    SimNode *node = &host->node;
    Sim *sim = node->sim;
    g_snprintf(node->name, sizeof node->name, "node%zu", index);
    node->start = start;
    node->kill = kill_host;
    node->receive = receive;
    node->advance = advance;
    host->clock_offset = sim_between(sim, -5 * SECOND, 5 * SECOND);
    host->drift = g_rand_double_range(sim->random, -200e-6, 200e-6);
    host->config = (WorkerConfig){node->name, "job", "", "", targets, .spool_id = index + 1};
    host->config.target_count = sim_between(sim, 1, SIM_MAX_TARGETS);
    host->config.spool_limit_bytes = sim_chance(sim, 0.3) ? SMALL_SPOOL : 1 << 30;
    host->entries =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
}
