#include "collector/core/credit.h"

/* The allowance grows to at most this much time's worth, which limits a burst after a pause. */
#define RATE_BURST (100 * MILLISECOND)

void credit_enqueue(Credit *credit, Transfer *transfer, void *owner)
{
    if (transfer->link.data)
        return;
    transfer->link.data = owner;
    g_queue_push_tail_link(&credit->waiting[transfer->part], &transfer->link);
}

void credit_dequeue(Credit *credit, Transfer *transfer)
{
    if (transfer->link.data)
        g_queue_unlink(&credit->waiting[transfer->part], &transfer->link);
    transfer->link.data = NULL;
}

void *credit_next(Credit *credit)
{
    const CollectorConfig *config = credit->config;
    if (credit->bytes_out + config->chunk_bytes > config->credit_bytes)
        return NULL;
    void *summary = g_queue_peek_head(&credit->waiting[PART(SUMMARY)]);
    bool raw_allowed = !config->raw_bytes_per_s || credit->rate_allowance > 0;
    return summary || !raw_allowed ? summary : g_queue_peek_head(&credit->waiting[PART(RAW)]);
}

void credit_lend(Credit *credit, Transfer *transfer, int64_t size)
{
    transfer->requested += size;
    credit->bytes_out += size;
    if (transfer->part == PART(RAW))
        credit->rate_allowance -= size;
}

void credit_repay(Credit *credit, Transfer *transfer, int64_t size, size_t wire_size)
{
    /* The rate was charged before anyone knew how well the chunk would compress. */
    if (transfer->part == PART(RAW))
        credit->rate_allowance += size - (double)wire_size;
    credit->bytes_out -= MIN(size, transfer->requested - transfer->written);
    transfer->written += size;
    transfer->requested = MAX(transfer->requested, transfer->written);
}

void credit_take_back(Credit *credit, Transfer *transfer)
{
    credit->bytes_out -= transfer->requested - transfer->written;
    transfer->requested = transfer->written;
}

void credit_abandon(Credit *credit, Transfer *transfer)
{
    credit_take_back(credit, transfer);
    credit_dequeue(credit, transfer);
    if (transfer->state == TRANSFER_PULLING)
        transfer->state = TRANSFER_NONE;
}

void credit_refill(Credit *credit, int64_t elapsed)
{
    double per_ns = (double)credit->config->raw_bytes_per_s / SECOND;
    credit->rate_allowance = MIN(credit->rate_allowance + elapsed * per_ns, RATE_BURST * per_ns);
}
