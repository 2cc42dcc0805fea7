/* Files come only as they are pulled, chunk by chunk, and all pulls share one budget. That bounds
 * the collector's memory, and lets it put summaries first and limit the rate. */
#include <zstd.h>

#include "collector/state.h"

/* How long raw traces hold back for the sake of the answer. */
#define ANSWER_HEAD_START (5 * SECOND)
#define RETRY_INTERVAL (5 * SECOND)
/* The rate limit lets this much time's worth go at once. */
#define RATE_BURST (100 * MILLISECOND)

enum { CHUNKS_PER_TRANSFER = 8, MAX_TIMEOUTS = 4, MAX_DAMAGED_COPIES = 2 };

static Upload upload_of(const Trace *trace)
{
    return (Upload){trace->id.run, trace->record->name, trace->transfer.part};
}

static const FileFacts *facts_of(const Trace *trace)
{
    return trace->transfer.part == PART(RAW) ? trace->offer->raw : trace->offer->summary;
}

static void leave_queue(Trace *trace)
{
    Transfer *transfer = &trace->transfer;
    if (transfer->link.data)
        g_queue_unlink(&trace->run->collector->hungry[transfer->part], &transfer->link);
    transfer->link.data = NULL;
}

static bool can_pull(const Trace *trace, int64_t now)
{
    const Transfer *transfer = &trace->transfer;
    const Run *run = trace->run;
    const Collector *collector = run->collector;
    if (transfer->state != TRANSFER_PULLING || !host_is_connected(collector, trace->host) ||
        transfer->requested >= facts_of(trace)->size_bytes ||
        transfer->requested - transfer->written >=
            CHUNKS_PER_TRANSFER * collector->config.chunk_bytes)
        return false;
    if (trace->record->status != TRACE_STATUS(SUMMARIZED) || trace->host->draining)
        return true;
    return now >= trace->host->quiet_until && (run->manifest->merge != RUN_STATE(CAPTURING) ||
                                               now >= run->window_ends + ANSWER_HEAD_START);
}

static void join_queue(Trace *trace, int64_t now)
{
    Transfer *transfer = &trace->transfer;
    if (transfer->link.data || !can_pull(trace, now))
        return;
    transfer->link.data = trace;
    g_queue_push_tail_link(&trace->run->collector->hungry[transfer->part], &transfer->link);
}

void intake_rewind(Trace *trace)
{
    Transfer *transfer = &trace->transfer;
    trace->run->collector->credit_out -= transfer->requested - transfer->written;
    transfer->requested = transfer->written;
}

void intake_abandon(Trace *trace)
{
    intake_rewind(trace);
    leave_queue(trace);
    if (trace->transfer.state == TRANSFER_PULLING)
        trace->transfer.state = TRANSFER_NONE;
}

static void retry_later(Trace *trace, const char *problem)
{
    Collector *collector = trace->run->collector;
    g_autofree char *cause = g_strconcat(
        problem, "; the trace stays in the worker's spool, and the collector keeps trying", NULL);
    collector->counters.transfer_failures++;
    trace->retry_at = collector_now(collector) + RETRY_INTERVAL;
    trace_stall(trace, cause);
}

/* A summary that cannot be had is made again from the raw trace. */
static void take_damage(Trace *trace, const char *problem)
{
    Part part = trace->transfer.part;
    trace->run->collector->counters.transfer_failures++;
    intake_abandon(trace);
    if (++trace->damaged_copies[part] < MAX_DAMAGED_COPIES || part == PART(SUMMARY))
        return;
    g_autofree char *cause = g_strconcat("the trace is damaged in the worker's spool: ", problem,
                                         "; check that host's disk", NULL);
    trace_give_up(trace, cause);
}

static void commit_if_whole(Trace *trace)
{
    Collector *collector = trace->run->collector;
    if (trace->transfer.written < facts_of(trace)->size_bytes)
        return;
    leave_queue(trace);
    trace->transfer.state = TRANSFER_COMMITTING;
    trace->run->commits_running++;
    collector->io.commit(collector->context, upload_of(trace), facts_of(trace), trace);
}

void collector_committed(void *ticket, CommitOutcome outcome, const char *problem)
{
    Trace *trace = ticket;
    Collector *collector = trace->run->collector;
    trace->transfer.state = TRANSFER_NONE;
    trace->run->commits_running--;
    if (trace->run->cancelled)
        return;
    if (outcome == COMMIT_DONE) {
        collector->counters.bytes_stored += facts_of(trace)->size_bytes;
        trace_arrived(trace, trace->transfer.part);
    } else if (outcome == COMMIT_CORRUPT) {
        take_damage(trace, "it does not match its checksum");
    } else {
        retry_later(trace, problem);
    }
    collector_hurry(collector);
}

static void begin(Trace *trace)
{
    Collector *collector = trace->run->collector;
    bool summary = trace->record->status != TRACE_STATUS(SUMMARIZED) && trace->offer->summary &&
                   trace->damaged_copies[PART(SUMMARY)] < MAX_DAMAGED_COPIES;
    Transfer *transfer = &trace->transfer;
    *transfer = (Transfer){TRANSFER_PULLING, summary ? PART(SUMMARY) : PART(RAW)};
    transfer->written = transfer->requested =
        collector->io.bytes_held(collector->context, upload_of(trace));
    collector_hurry(collector);
    commit_if_whole(trace);
}

void intake_tend(Trace *trace, int64_t now)
{
    Transfer *transfer = &trace->transfer;
    if (transfer->state == TRANSFER_NONE && trace->offer && trace->record->awaited &&
        now >= trace->retry_at)
        begin(trace);
    /* Patience doubles, so that a slow link is not buried under repeats. */
    int64_t patience = trace->run->collector->config.host_timeout / 2 << transfer->timeouts;
    if (transfer->requested > transfer->written && now - transfer->moved_at > patience) {
        intake_rewind(trace);
        if (++transfer->timeouts >= MAX_TIMEOUTS)
            retry_later(trace, "the worker answers, but its data does not get through");
    }
    join_queue(trace, now);
}

static bool store_chunk(Trace *trace, const Podprof__Chunk *chunk)
{
    Collector *collector = trace->run->collector;
    size_t size = chunk->pull->size;
    g_autofree void *plain = g_malloc(size);
    g_autoptr(GError) error = NULL;
    if (*chunk->cause)
        take_damage(trace, chunk->cause);
    else if (ZSTD_decompress(plain, size, chunk->zstd.data, chunk->zstd.len) != size)
        take_damage(trace, "a chunk does not decompress");
    else if (!collector->io.write(collector->context, upload_of(trace), chunk->pull->offset, plain,
                                  size, &error))
        retry_later(trace, error->message);
    else
        return true;
    return false;
}

void intake_take_chunk(Collector *collector, Host *host, const Podprof__Chunk *chunk)
{
    const Podprof__Pull *pull = chunk->pull;
    Trace *trace = trace_find(run_find_capture(collector, pull->id->capture_id), host, pull->id);
    collector->counters.bytes_received += chunk->zstd.len;
    if (!trace)
        return;
    Transfer *transfer = &trace->transfer;
    if (transfer->state != TRANSFER_PULLING || pull->part != transfer->part ||
        pull->offset != transfer->written ||
        pull->offset + pull->size > facts_of(trace)->size_bytes || !store_chunk(trace, chunk))
        return;
    /* The rate was charged before anyone knew how well the chunk would compress. */
    if (pull->part == PART(RAW))
        collector->rate_allowance += pull->size - (double)chunk->zstd.len;
    collector->credit_out -= MIN(pull->size, transfer->requested - transfer->written);
    transfer->written += pull->size;
    transfer->requested = MAX(transfer->requested, transfer->written);
    transfer->moved_at = collector_now(collector);
    transfer->timeouts = MAX(transfer->timeouts - 1, 0);
    commit_if_whole(trace);
    join_queue(trace, transfer->moved_at);
}

void intake_refill(Collector *collector, int64_t elapsed)
{
    double per_ns = (double)collector->config.raw_bytes_per_s / SECOND;
    collector->rate_allowance =
        MIN(collector->rate_allowance + elapsed * per_ns, RATE_BURST * per_ns);
}

static void pull_chunk(Trace *trace, int64_t now)
{
    Collector *collector = trace->run->collector;
    Transfer *transfer = &trace->transfer;
    Podprof__Pull pull = PODPROF__PULL__INIT;
    pull.id = &trace->id;
    pull.part = transfer->part;
    pull.offset = transfer->requested;
    pull.size = MIN(collector->config.chunk_bytes, facts_of(trace)->size_bytes - pull.offset);
    if (transfer->requested == transfer->written)
        transfer->moved_at = now;
    transfer->requested += pull.size;
    collector->credit_out += pull.size;
    if (pull.part == PART(RAW))
        collector->rate_allowance -= pull.size;
    host_send(collector, trace->host, ENVELOPE(PULL, pull, &pull));
}

static Trace *next_in_line(Collector *collector)
{
    const CollectorConfig *config = &collector->config;
    if (collector->credit_out + config->chunk_bytes > config->credit_bytes)
        return NULL;
    bool raw_allowed = !config->raw_bytes_per_s || collector->rate_allowance > 0;
    return g_queue_peek_head(&collector->hungry[PART(SUMMARY)])
               ?: raw_allowed ? g_queue_peek_head(&collector->hungry[PART(RAW)])
                              : NULL;
}

void intake_grant(Collector *collector)
{
    int64_t now = collector_now(collector);
    for (Trace *trace; (trace = next_in_line(collector));) {
        leave_queue(trace);
        if (can_pull(trace, now))
            pull_chunk(trace, now);
        join_queue(trace, now);
    }
}
