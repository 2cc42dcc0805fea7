#include "collector/core/env.h"

#define BUSY_TICK (20 * MILLISECOND)

int64_t env_now(const CollectorEnv *env)
{
    return env->io.now(env->context).steady;
}

void env_log(const CollectorEnv *env, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);
    env->io.log(env->context, line);
}

void env_tick_soon(CollectorEnv *env)
{
    env->next_tick = MIN(env->next_tick, env->ticked_at + BUSY_TICK);
}

bool env_send(const CollectorEnv *env, Recipient to, const Envelope *envelope)
{
    Envelope versioned = *envelope;
    versioned.version = to.version;
    return env->io.send(env->context, to.id, &versioned);
}

void env_refuse(CollectorEnv *env, Recipient to, const char *why)
{
    Podprof__Refusal refusal = PODPROF__REFUSAL__INIT;
    refusal.reason = (char *)why;
    env->counters.messages_refused++;
    env_send(env, to, ENVELOPE(REFUSAL, refusal, &refusal));
}

void env_reply(const CollectorEnv *env, Requester to, Podprof__Reply *reply)
{
    reply->id = to.request_id;
    if (to.peer.id < FIRST_SERVICE_PEER) {
        env_send(env, to.peer, ENVELOPE(REPLY, reply, reply));
        return;
    }
    Arena *arena = arena_new();
    ServiceReply *kept = arena_array(arena, ServiceReply, 1);
    *kept = (ServiceReply){to.peer.id, arena, message_clone(arena, reply)};
    g_queue_push_tail(env->service_replies, kept);
}

void env_reply_failure(const CollectorEnv *env, Requester to, const char *why)
{
    Podprof__Refusal failure = PODPROF__REFUSAL__INIT;
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    failure.reason = (char *)why;
    reply.kind_case = REPLY(FAILURE);
    reply.failure = &failure;
    env_reply(env, to, &reply);
}

void env_reply_progress(const CollectorEnv *env, Requester to, Podprof__Progress *progress)
{
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    reply.kind_case = REPLY(PROGRESS);
    reply.progress = progress;
    env_reply(env, to, &reply);
}
