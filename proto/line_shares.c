#include "proto/line_shares.h"

#include "common/statistics.h"
#include "common/vec.h"

enum { MAX_PEERS = 31 };
/* Of the training thread's excess, what a helper's must reach to be its cause. */
#define HELPER_PART 0.4

double line_shares_find(LineShares lines, const Podprof__LineShare *line)
{
    for (size_t i = 0; i < lines.count; i++) {
        const Podprof__LineShare *other = lines.at[i];
        if (other->is_waiting == line->is_waiting && !*other->helper == !*line->helper &&
            g_str_equal(other->where, line->where))
            return other->share;
    }
    return 0;
}

LineExcess line_shares_excess(LineShares own, UsualShare *usual, const void *context)
{
    LineExcess training = {0}, helping = {0};
    for (size_t i = 0; i < own.count; i++) {
        const Podprof__LineShare *line = own.at[i];
        LineExcess *best = *line->helper ? &helping : &training;
        double excess = line->is_waiting ? 0 : line->share - usual(line, context);
        if (excess > best->share)
            *best = (LineExcess){line, excess};
    }
    if (training.line && training.line->is_in_library &&
        helping.share >= HELPER_PART * training.share)
        training.line = helping.line;
    return training;
}

double line_share_among_peers(const Podprof__LineShare *line, const void *context)
{
    const LinePeers *peers = context;
    double shares[MAX_PEERS];
    size_t others = peers->count - 1, asked = MIN(others, MAX_PEERS);
    for (size_t i = 0; i < asked; i++) {
        size_t peer = i * others / asked;
        shares[i] = line_shares_find(peers->all[peer + (peer >= peers->own)], line);
    }
    SORT(shares, asked, compare_doubles);
    return asked ? shares[(asked - 1) / 2] : line->share;
}
