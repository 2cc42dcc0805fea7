/* Which of the processes that poll are ranks, and what each is called. Launchers, DataLoader
 * workers and compile workers poll too, and the last two inherit their rank's environment. */
#pragma once

#include "common/arena.h"
#include "common/vec.h"
#include "worker/targets/kineto/daemon_socket.h"

typedef struct {
    char *label;
    const Poll *poll; /* NULL for a rank that the launcher started and that does not poll */
} CensusRank;

/* All of it is in `arena`, but for the two arrays. */
typedef struct {
    Arena *arena;
    VEC(Poll) polls;       /* the caller fills this */
    VEC(CensusRank) ranks; /* by label */
} Census;

Census *census_new(void);
void census_free(Census *census);

/* Reads /proc, which can hang, so keep it off the event loop. */
void census_take(Census *census);
