/* A round of stacks: every host samples its ranks at the same time. */
#pragma once

#include "collector/services/watch/hosts.h"
#include "collector/services/watch/samples.h"

/* The samples are valid during the call. */
typedef void RoundDone(const PodSamples *samples, void *context, Instant now);

/* All zeros is a job with no round going on. */
typedef struct {
    int64_t id;
    unsigned seconds;
    int64_t begun_at;
    Arena *arena;
    GHashTable *answered; /* names of hosts */
    GHashTable *stacks;   /* by their ranks' full names */
    bool is_announced;
    RoundDone *done;
    void *context;
} Round;

/* False, and nothing happens, while another goes on. */
bool round_begin(Round *round, unsigned seconds, RoundDone *done, void *context, Instant now);
void round_clear(Round *round);

/* Whether that host is still to be asked. */
bool round_awaits(const Round *round, const WatchedHost *host);
void round_take_digest(Round *round, const WatchedHost *host);
/* Ends it once all that are present have answered, or its time is up. */
void round_advance(Round *round, const WatchedHosts *hosts, Instant now);
