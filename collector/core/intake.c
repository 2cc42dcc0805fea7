#include "collector/core/intake.h"

#include <zstd.h>

#include "collector/core/record.h"

/* For this long after the window, raw traces leave the network to the summaries that the first
 * merge needs. */
#define SUMMARIES_FIRST (5 * SECOND)
#define RETRY_INTERVAL (5 * SECOND)

enum { CHUNKS_PER_TRANSFER = 8, MAX_TIMEOUTS = 4, MAX_DAMAGED_COPIES = 2 };

static Upload upload_of(const RunTrace *trace)
{
    return (Upload){trace->id.run, trace->record->name, trace->transfer.part,
                    trace->record->format};
}

static const FileFacts *facts_of(const RunTrace *trace)
{
    return trace->transfer.part == PART(RAW) ? trace->offer->raw : trace->offer->summary;
}

static bool can_pull(const RunTrace *trace, int64_t now)
{
    const Transfer *transfer = &trace->transfer;
    const Run *run = trace->run;
    const CollectorEnv *env = run->env;
    if (transfer->state != TRANSFER_PULLING || !host_is_connected(trace->host) ||
        transfer->requested >= facts_of(trace)->size_bytes ||
        transfer->requested - transfer->written >= CHUNKS_PER_TRANSFER * env->config.chunk_bytes)
        return false;
    if (trace->record->status != TRACE_STATUS(SUMMARIZED) || trace->host->draining)
        return true;
    return now >= trace->host->quiet_until && (run->manifest->merge != RUN_STATE(CAPTURING) ||
                                               now >= run->window_ends + SUMMARIES_FIRST);
}

static void queue_for_credit(RunTrace *trace, int64_t now)
{
    if (can_pull(trace, now))
        credit_enqueue(trace->run->credit, &trace->transfer, trace);
}

static void retry_later(RunTrace *trace, const char *problem)
{
    CollectorEnv *env = trace->run->env;
    g_autofree char *cause = g_strconcat(
        problem, "; the trace stays in the worker's spool, and the collector keeps trying", NULL);
    env->counters.transfer_failures++;
    trace->retry_at = env_now(env) + RETRY_INTERVAL;
    record_stall(trace, cause);
}

/* A damaged summary is no loss: after a few tries the raw trace is pulled, and the merge reads
 * that. */
static void take_damage(RunTrace *trace, const char *problem)
{
    Part part = trace->transfer.part;
    trace->run->env->counters.transfer_failures++;
    credit_abandon(trace->run->credit, &trace->transfer);
    if (++trace->damaged_copies[part] < MAX_DAMAGED_COPIES || part == PART(SUMMARY))
        return;
    g_autofree char *cause = g_strconcat("the trace is damaged in the worker's spool: ", problem,
                                         "; check that host's disk", NULL);
    record_give_up(trace, cause);
}

static void commit_if_whole(RunTrace *trace)
{
    CollectorEnv *env = trace->run->env;
    if (trace->transfer.written < facts_of(trace)->size_bytes)
        return;
    credit_dequeue(trace->run->credit, &trace->transfer);
    trace->transfer.state = TRANSFER_COMMITTING;
    trace->run->commits_running++;
    env->io.commit(env->context, upload_of(trace), facts_of(trace), trace);
}

void intake_committed(RunTrace *trace, CommitOutcome outcome, const char *problem)
{
    CollectorEnv *env = trace->run->env;
    trace->transfer.state = TRANSFER_NONE;
    trace->run->commits_running--;
    if (trace->run->cancelled || trace->run->deleted)
        return;
    if (outcome == COMMIT_DONE) {
        env->counters.bytes_stored += facts_of(trace)->size_bytes;
        record_arrived(trace, trace->transfer.part);
    } else if (outcome == COMMIT_CORRUPT) {
        take_damage(trace, "it does not match its checksum");
    } else {
        retry_later(trace, problem);
    }
    env_tick_soon(env);
}

static void begin(RunTrace *trace)
{
    CollectorEnv *env = trace->run->env;
    bool summary = trace->record->status != TRACE_STATUS(SUMMARIZED) && trace->offer->summary &&
                   trace->damaged_copies[PART(SUMMARY)] < MAX_DAMAGED_COPIES;
    Transfer *transfer = &trace->transfer;
    *transfer = (Transfer){TRANSFER_PULLING, summary ? PART(SUMMARY) : PART(RAW)};
    transfer->written = transfer->requested = env->io.bytes_held(env->context, upload_of(trace));
    env_tick_soon(env);
    commit_if_whole(trace);
}

void intake_advance(RunTrace *trace, int64_t now)
{
    Transfer *transfer = &trace->transfer;
    if (transfer->state == TRANSFER_NONE && trace->offer && trace->record->awaited &&
        now >= trace->retry_at)
        begin(trace);
    /* The time-out doubles each time, since repeats would only add to the load of a slow link. */
    int64_t timeout = trace->run->env->config.host_timeout / 2 << transfer->timeouts;
    if (transfer->requested > transfer->written && now - transfer->moved_at > timeout) {
        credit_take_back(trace->run->credit, &trace->transfer);
        if (++transfer->timeouts >= MAX_TIMEOUTS)
            retry_later(trace, "the worker answers, but its data does not get through");
    }
    queue_for_credit(trace, now);
}

static bool store_chunk(RunTrace *trace, const Podprof__Chunk *chunk)
{
    CollectorEnv *env = trace->run->env;
    size_t size = chunk->pull->size;
    g_autofree void *plain = g_malloc(size);
    g_autoptr(GError) error = NULL;
    if (*chunk->cause)
        take_damage(trace, chunk->cause);
    else if (ZSTD_decompress(plain, size, chunk->zstd.data, chunk->zstd.len) != size)
        take_damage(trace, "a chunk does not decompress");
    else if (!env->io.write(env->context, upload_of(trace), chunk->pull->offset, plain, size,
                            &error))
        retry_later(trace, error->message);
    else
        return true;
    return false;
}

void intake_take_chunk(RunTrace *trace, const Podprof__Chunk *chunk)
{
    const Podprof__Pull *pull = chunk->pull;
    Transfer *transfer = &trace->transfer;
    if (transfer->state != TRANSFER_PULLING || pull->part != transfer->part ||
        pull->offset != transfer->written ||
        pull->offset + pull->size > facts_of(trace)->size_bytes || !store_chunk(trace, chunk))
        return;
    credit_repay(trace->run->credit, transfer, pull->size, chunk->zstd.len);
    transfer->moved_at = env_now(trace->run->env);
    transfer->timeouts = MAX(transfer->timeouts - 1, 0);
    commit_if_whole(trace);
    queue_for_credit(trace, transfer->moved_at);
}

static void pull_chunk(RunTrace *trace, int64_t now)
{
    CollectorEnv *env = trace->run->env;
    Transfer *transfer = &trace->transfer;
    Podprof__Pull pull = PODPROF__PULL__INIT;
    pull.id = &trace->id;
    pull.part = transfer->part;
    pull.offset = transfer->requested;
    pull.size = MIN(env->config.chunk_bytes, facts_of(trace)->size_bytes - pull.offset);
    if (transfer->requested == transfer->written)
        transfer->moved_at = now;
    credit_lend(trace->run->credit, transfer, pull.size);
    host_send(trace->host, ENVELOPE(PULL, pull, &pull));
}

void intake_pull(Credit *credit, int64_t now)
{
    for (RunTrace *trace; (trace = credit_next(credit));) {
        credit_dequeue(credit, &trace->transfer);
        if (can_pull(trace, now))
            pull_chunk(trace, now);
        queue_for_credit(trace, now);
    }
}
