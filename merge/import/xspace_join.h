/* Joins the parts of one recording into one XSpace: planes by name, lines by id, and events and
 * stats under common metadata ids. */
#pragma once

#include "proto/wire.h"

typedef struct XSpaceJoin XSpaceJoin;

XSpaceJoin *xspace_join_new(void);
void xspace_join_free(XSpaceJoin *join);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XSpaceJoin, xspace_join_free)

/* Copies a serialized XSpace in. False if it is malformed. */
bool xspace_join_add(XSpaceJoin *join, Wire space);

/* The serialized whole, which the caller owns. Call it once. */
GBytes *xspace_join_finish(XSpaceJoin *join);
