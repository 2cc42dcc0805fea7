/* Each trace's part of one merged row. A large pod has millions, so they are kept as varints. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint32_t trace;
    uint32_t occurrences;
    uint64_t self_time_ps;
} Share;

/* By trace; traces without the row are left out. All zeros is the empty list. */
typedef struct {
    GString *packed;
    uint32_t count, last_trace;
} Shares;

void shares_add(Shares *shares, Share share);
void shares_clear(Shares *shares);

/* All zeros is before the first share. */
typedef struct {
    Share share;
    size_t offset;
} ShareCursor;

/* False at the end. */
bool shares_next(const Shares *shares, ShareCursor *cursor);

#define SHARES_EACH(item, shares)                                                                  \
    for (Share *item = &(ShareCursor){0}.share; shares_next(shares, (ShareCursor *)item);)
