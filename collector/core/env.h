/* What every part of the collector's logic shares: the outside world, the counters, and the time of
 * the next tick. Times here and in the other parts are steady nanoseconds. */
#pragma once

#include "collector/core/io.h"

/* How soon an order that got no answer is given again. */
#define REPEAT_INTERVAL (500 * MILLISECOND)
#define PROGRESS_INTERVAL (200 * MILLISECOND)

/* A service's requests come from this peer plus the service's position. */
#define FIRST_SERVICE_PEER (UINT64_C(1) << 56)

typedef struct {
    PeerId to;
    Arena *arena;
    const Podprof__Reply *reply;
} ServiceReply;

typedef struct {
    CollectorConfig config;
    CollectorIo io;
    void *context; /* of `io` */
    Podprof__Counters counters;
    int64_t ticked_at, next_tick;
    GQueue *service_replies; /* of ServiceReply; they wait until the sender has returned */
} CollectorEnv;

int64_t env_now(const CollectorEnv *env);
void env_log(const CollectorEnv *env, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Brings the next tick forward, because there is work for it. */
void env_tick_soon(CollectorEnv *env);

/* Sends in the recipient's protocol version. False if the connection is known to be gone. */
bool env_send(const CollectorEnv *env, Recipient to, const Envelope *envelope);
/* Tells a peer that trying again will not help. */
void env_refuse(CollectorEnv *env, Recipient to, const char *why);

void env_reply(const CollectorEnv *env, Requester to, Podprof__Reply *reply);
void env_reply_failure(const CollectorEnv *env, Requester to, const char *why);
void env_reply_progress(const CollectorEnv *env, Requester to, Podprof__Progress *progress);
