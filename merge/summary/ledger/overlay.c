#include "merge/summary/ledger/overlay.h"

static void extend(HostPieces *pieces, int64_t *now_ps, uint32_t label, int64_t end_ps)
{
    if (end_ps <= *now_ps)
        return;
    if (pieces->count && VEC_LAST(pieces).label == label)
        VEC_LAST(pieces).span.end_ps = end_ps;
    else
        VEC_PUSH(pieces, (HostPiece){{*now_ps, end_ps}, label});
    *now_ps = end_ps;
}

void host_pieces_overlay(HostPieces *base, const HostPieces *over)
{
    if (!base->count || !over->count)
        return;
    HostPieces merged = {0};
    int64_t now_ps = base->at[0].span.start_ps;
    size_t next = 0;
    VEC_EACH(piece, base) {
        for (; next < over->count && over->at[next].span.start_ps < piece->span.end_ps; next++) {
            extend(&merged, &now_ps, piece->label, over->at[next].span.start_ps);
            extend(&merged, &now_ps, over->at[next].label, over->at[next].span.end_ps);
        }
        extend(&merged, &now_ps, piece->label, piece->span.end_ps);
    }
    VEC_FREE(base);
    *base = merged;
}
