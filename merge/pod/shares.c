#include "merge/pod/shares.h"

#include "proto/wire_write.h"

void shares_add(Shares *shares, Share share)
{
    shares->packed = shares->packed ?: g_string_new(NULL);
    wire_put_varint(shares->packed, share.trace - shares->last_trace);
    wire_put_varint(shares->packed, share.occurrences);
    wire_put_varint(shares->packed, share.self_time_ps);
    shares->last_trace = share.trace;
    shares->count++;
}

void shares_clear(Shares *shares)
{
    if (shares->packed)
        g_string_free(shares->packed, TRUE);
    *shares = (Shares){0};
}

bool shares_next(const Shares *shares, ShareCursor *cursor)
{
    if (!shares->packed)
        return false;
    Wire rest =
        wire_over(shares->packed->str + cursor->offset, shares->packed->len - cursor->offset);
    uint64_t distance, occurrences, self_time_ps;
    if (!wire_varint(&rest, &distance) || !wire_varint(&rest, &occurrences) ||
        !wire_varint(&rest, &self_time_ps))
        return false;
    *cursor = (ShareCursor){{cursor->share.trace + distance, occurrences, self_time_ps},
                            shares->packed->len - wire_size(rest)};
    return true;
}
