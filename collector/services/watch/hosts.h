/* What the hosts of one watched job have last said. */
#pragma once

#include "collector/core/service.h"
#include "proto/watch.h"

typedef struct {
    HostStatus address; /* the name, the job and the clock's offset */
    Arena *arena;
    const Digest *digest;
    Instant heard;
    bool is_present; /* connected, and heard just now */
    bool has_left;   /* it said goodbye */
} WatchedHost;

typedef struct {
    const ServiceLink *link;
    GHashTable *by_name;
    GPtrArray *all;     /* of WatchedHost, in the order of their coming */
    WatchedHost *first; /* of those present, the one with the lowest rank; may be NULL */
    int64_t stepped_at; /* when a rank was last seen to step, in steady time; or 0 */
} WatchedHosts;

#define EACH_HOST(host, hosts)                                                                     \
    for (WatchedHost **host##_at = (WatchedHost **)(hosts)->all->pdata, *host;                     \
         host##_at && host##_at != (WatchedHost **)(hosts)->all->pdata + (hosts)->all->len &&      \
         (host = *host##_at);                                                                      \
         host##_at++)
#define EACH_RANK(rank, host)                                                                      \
    for (const RankState *const *rank##_at = (void *)(host)->digest->ranks, *rank;                 \
         rank##_at &&                                                                              \
         rank##_at != (const RankState *const *)(host)->digest->ranks + (host)->digest->n_ranks && \
         (rank = *rank##_at);                                                                      \
         rank##_at++)

void hosts_init(WatchedHosts *hosts, const ServiceLink *link);
void hosts_clear(WatchedHosts *hosts);

/* NULL for a digest that is malformed or past a limit. The rest have settings. */
const Digest *digest_unpack(Arena *arena, ProtobufCBinaryData payload);
/* Takes the arena, which holds the digest. */
WatchedHost *hosts_take_digest(WatchedHosts *hosts, const HostStatus *from, Arena *arena,
                               const Digest *digest, Instant now);
/* Finds who is present, and forgets those who belong to an earlier start of the job. */
void hosts_refresh(WatchedHosts *hosts, Instant now);

/* Like "node1_rank3", which is also its trace's name. */
char *rank_full_name(Arena *arena, const WatchedHost *host, const RankState *rank);
/* A time on the host's clock, on the collector's. */
int64_t host_corrected_ns(const WatchedHost *host, int64_t wall_ns);
bool host_has_running_rank(const WatchedHost *host);
