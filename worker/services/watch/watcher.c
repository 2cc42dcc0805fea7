#include "worker/services/watch/watcher.h"

/* The first rank to die is told from the others by when it was last seen alive. */
#define SCAN_INTERVAL (250 * MILLISECOND)
#define DIGEST_INTERVAL SECOND
/* Without orders for this long, the collector is not waited for. */
#define ORDERS_TIMEOUT (3 * SECOND)
/* A rank that is killed with its launcher takes longer to go than the launcher does. */
#define LAST_RANK_TIMEOUT (2 * SECOND)

enum { LONGEST_ROUND_S = 10 };

struct Watcher {
    Worker *worker;
    const WatchSettings *settings;
    WatcherIo io;
    void *context;
    int64_t next_scan, next_digest, hold_until, drain_began;
    size_t failed_ranks, running_ranks;
    bool is_draining, was_recording, is_held, knows_timed_capture;
    int64_t last_notice, round;
    Arena *arena;        /* of the stacks */
    RankStacks **stacks; /* from the end of the round until the collector stops asking for them */
    size_t stack_count;
};

static const WorkerService service;

static void drop_stacks(Watcher *watcher)
{
    g_clear_pointer(&watcher->arena, arena_free);
    watcher->stack_count = 0;
}

static void receive(void *state, ProtobufCBinaryData payload, int64_t now)
{
    Watcher *watcher = state;
    g_autoptr(Arena) arena = arena_new();
    const Podprof__Orders *orders =
        message_unpack(arena, &podprof__orders__descriptor, payload.data, payload.len);
    if (!orders)
        return;
    watcher->is_held = orders->hold_on;
    watcher->hold_until = orders->hold_on ? now + ORDERS_TIMEOUT : 0;
    if (orders->timed_capture_began && !watcher->knows_timed_capture) {
        watcher->knows_timed_capture = true;
        watcher->io.note_timed_capture(watcher->context);
    }
    if (orders->notice && orders->notice->id > watcher->last_notice) {
        watcher->last_notice = orders->notice->id;
        watcher->next_digest = 0;
        watcher->io.announce(watcher->context, orders->notice);
    }
    if (orders->round != watcher->round)
        drop_stacks(watcher);
    if (orders->round && orders->round != watcher->round) {
        watcher->round = orders->round;
        watcher->io.sample(watcher->context, CLAMP(orders->round_seconds, 1, LONGEST_ROUND_S));
    }
}

void watcher_sampled(Watcher *watcher, RankStacks *const *stacks, size_t count)
{
    drop_stacks(watcher);
    watcher->arena = arena_new();
    watcher->stacks = arena_array(watcher->arena, RankStacks *, count);
    /* Ranks whose stacks would not fit in a message keep their lines. */
    size_t room = MAX_SERVICE_BYTES / 2 / MAX(count, 1);
    for (size_t i = 0; i < count; i++) {
        RankStacks *copy = watcher->stacks[i] = message_clone(watcher->arena, stacks[i]);
        while (copy->n_frames && podprof__rank_stacks__get_packed_size(copy) > room)
            copy->n_frames--;
    }
    watcher->stack_count = count;
    watcher->next_digest = 0;
}

static void send_digest(Watcher *watcher, int64_t now)
{
    g_autoptr(Arena) arena = arena_new();
    Digest digest = PODPROF__DIGEST__INIT;
    watcher->io.describe_ranks(watcher->context, true, arena, &digest);
    digest.settings = (WatchSettings *)watcher->settings;
    digest.is_recording = watcher->was_recording;
    digest.holds_on = watcher->is_held;
    digest.last_notice = watcher->last_notice;
    digest.knows_timed_capture = watcher->knows_timed_capture;
    digest.round = watcher->round;
    digest.stacks = watcher->stacks;
    digest.n_stacks = watcher->stack_count;
    worker_send_service(watcher->worker, &service, message_pack(arena, &digest));
    watcher->was_recording = false;
    watcher->next_digest = now + (watcher->is_draining ? SCAN_INTERVAL : DIGEST_INTERVAL);
}

/* A failure is news, and may well be followed by the order to stop. */
static void look_for_failures(Watcher *watcher, int64_t now)
{
    g_autoptr(Arena) arena = arena_new();
    Digest digest = PODPROF__DIGEST__INIT;
    watcher->io.describe_ranks(watcher->context, false, arena, &digest);
    size_t failed = 0;
    watcher->running_ranks = 0;
    for (size_t i = 0; i < digest.n_ranks; i++) {
        const Podprof__RankEnd *end = digest.ranks[i]->end;
        failed += end && end->kind != RANK_END(FINISHED);
        watcher->running_ranks += !end;
    }
    if (failed > watcher->failed_ranks && watcher->settings->watch) {
        watcher->next_digest = 0;
        if (worker_is_connected(watcher->worker))
            watcher->hold_until = now + ORDERS_TIMEOUT;
        watcher->is_held = true;
    }
    watcher->failed_ranks = failed;
    watcher->next_scan = now + SCAN_INTERVAL;
}

static int64_t advance(void *state, int64_t now)
{
    Watcher *watcher = state;
    watcher->was_recording |= worker_is_recording(watcher->worker);
    if (watcher->is_draining && !watcher->drain_began)
        watcher->drain_began = now;
    if (now >= watcher->next_scan)
        look_for_failures(watcher, now);
    if (now >= watcher->next_digest)
        send_digest(watcher, now);
    return MIN(watcher->next_scan, watcher->next_digest);
}

static void drain(void *state)
{
    Watcher *watcher = state;
    watcher->is_draining = true;
    watcher->next_scan = watcher->next_digest = 0;
}

static bool is_busy(const void *state, int64_t now)
{
    const Watcher *watcher = state;
    bool awaits_rank = watcher->settings->watch && watcher->running_ranks &&
                       now < watcher->drain_began + LAST_RANK_TIMEOUT;
    return awaits_rank || now < watcher->hold_until || watcher->io.is_announcing(watcher->context);
}

static const WorkerService service = {WATCH_SERVICE, receive, advance, drain, is_busy};

Watcher *watcher_new(Worker *worker, const WatchSettings *settings, const WatcherIo *io,
                     void *context)
{
    Watcher *watcher = g_new(Watcher, 1);
    *watcher = (Watcher){worker, settings, *io, context};
    worker_add_service(worker, &service, watcher);
    return watcher;
}

void watcher_free(Watcher *watcher)
{
    if (watcher)
        drop_stacks(watcher);
    g_free(watcher);
}
