#include "merge/summary/ledger/sampling.h"

enum { MAX_CALLS_KEPT_WHOLE = 256, MAX_SAMPLE = 48 };

/* A power of two, so that of two cores that differ, one keeps a part of what the other does. */
static uint32_t choose_stride(const CollectiveCall *calls, size_t count)
{
    g_auto(Index) launches = {0};
    g_autofree uint32_t *sizes = g_new0(uint32_t, count + 1);
    uint32_t largest = 0, stride = 1;
    for (size_t i = 0; i < count; i++) {
        uint32_t size = ++sizes[index_add(&launches, calls[i].launch, 0, i)];
        largest = calls[i].is_message ? largest : MAX(largest, size);
    }
    while (largest > MAX_CALLS_KEPT_WHOLE && largest / stride > MAX_SAMPLE)
        stride *= 2;
    return stride;
}

CallTurn *sample_calls(const Podprof__Profile *profile, const CollectiveCall *calls, size_t count)
{
    CallTurn *turns = g_new0(CallTurn, count + 1);
    g_autofree uint32_t *firsts = g_new(uint32_t, count + 1), *totals = g_new0(uint32_t, count + 1);
    g_auto(Index) ops = {0};
    for (size_t i = 0; i < count; i++) {
        firsts[i] = index_add(&ops, calls[i].launch, calls[i].name, i);
        turns[i].before = totals[firsts[i]]++;
    }
    uint32_t stride = choose_stride(calls, count);
    g_auto(Index) closed = {0};
    for (size_t i = count; i--;) {
        CallTurn *turn = &turns[i];
        turn->after = totals[firsts[i]] - turn->before - 1;
        /* A launch's last call takes the time of those before it. */
        turn->is_kept =
            stride == 1 || calls[i].is_message || index_add(&closed, calls[i].launch, 0, i) == i ||
            index_hash(g_str_hash(profile->collective_names[calls[i].name]), turn->after) %
                    stride ==
                0;
    }
    return turns;
}
