#include "collector/core/service.h"

typedef struct {
    const SlowAnswer *steps; /* NULL if there is none */
    void *job;
    Requester requester;
} PendingAnswer;

struct ServiceLink {
    PendingAnswer *pending;
    const CollectorService *service;
    void *state;
    Registry *registry;
};

struct ServiceSet {
    CollectorEnv *env;
    size_t count;
    ServiceLink links[];
};

Instant service_link_now(const ServiceLink *link)
{
    const CollectorEnv *env = link->registry->env;
    return env->io.now(env->context);
}

void service_link_send(const ServiceLink *link, const HostStatus *host, ProtobufCBinaryData payload)
{
    Podprof__ServiceMessage message = PODPROF__SERVICE_MESSAGE__INIT;
    message.service = (char *)link->service->name;
    message.payload = payload;
    Host *known = registry_find(link->registry, host->job, host->name);
    if (known)
        host_send(known, ENVELOPE(SERVICE, service, &message));
}

Podprof__PodStatus *service_link_hosts(const ServiceLink *link, Arena *arena, const char *job)
{
    return registry_list(link->registry, arena, job);
}

ServiceSet *service_set_start(Registry *registry)
{
    const CollectorConfig *config = &registry->env->config;
    size_t count = 0;
    while (config->services && config->services[count])
        count++;
    ServiceSet *set = g_malloc(sizeof *set + count * sizeof *set->links);
    *set = (ServiceSet){registry->env, count};
    for (size_t i = 0; i < count; i++) {
        ServiceLink *link = &set->links[i];
        *link = (ServiceLink){g_new0(PendingAnswer, 1), config->services[i], .registry = registry};
        link->state = link->service->start(link, config->service_directory);
    }
    return set;
}

void service_set_stop(ServiceSet *set)
{
    for (ServiceLink *link = set->links; link < set->links + set->count; link++) {
        if (link->pending->steps)
            link->pending->steps->free(link->pending->job);
        g_free(link->pending);
        link->service->stop(link->state);
    }
    g_free(set);
}

static const ServiceLink *find(const ServiceSet *set, const char *name)
{
    for (size_t i = 0; i < set->count; i++) {
        if (g_str_equal(set->links[i].service->name, name))
            return &set->links[i];
    }
    return NULL;
}

void service_set_from_host(ServiceSet *set, const HostStatus *host,
                           const Podprof__ServiceMessage *message)
{
    const ServiceLink *link = find(set, message->service);
    if (link && !link->pending->steps)
        link->service->from_host(link->state, host, message->payload);
}

static void send_answer(const ServiceLink *link, ProtobufCBinaryData payload, const GError *error)
{
    const CollectorEnv *env = link->registry->env;
    Podprof__ServiceMessage answer = PODPROF__SERVICE_MESSAGE__INIT;
    answer.service = (char *)link->service->name;
    answer.payload = payload;
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    reply.kind_case = REPLY(SERVICE);
    reply.service = &answer;
    if (error)
        env_reply_failure(env, link->pending->requester, error->message);
    else
        env_reply(env, link->pending->requester, &reply);
}

void service_link_answer_later(const ServiceLink *link, const SlowAnswer *steps, void *job)
{
    const CollectorEnv *env = link->registry->env;
    link->pending->steps = steps;
    link->pending->job = job;
    env->io.work_aside(env->context, steps->work, job, (void *)link);
}

void service_set_worked_aside(void *ticket)
{
    const ServiceLink *link = ticket;
    const SlowAnswer *steps = g_steal_pointer(&link->pending->steps);
    ProtobufCBinaryData payload = {0};
    g_autoptr(GError) error = NULL;
    steps->answer(link->pending->job, &payload, &error);
    send_answer(link, payload, error);
    steps->free(link->pending->job);
}

void service_set_from_operator(ServiceSet *set, Requester requester,
                               const Podprof__ServiceMessage *message)
{
    const ServiceLink *link = find(set, message->service);
    g_autoptr(Arena) arena = arena_new();
    if (!link) {
        env_reply_failure(
            set->env, requester,
            arena_printf(arena, "the collector has no service named %s", message->service));
        return;
    }
    if (!link->pending->steps || link->pending->requester.request_id == requester.request_id)
        link->pending->requester = requester;
    /* The operator repeats its request, and meanwhile knows that it was heard. */
    if (link->pending->steps) {
        env_reply_progress(set->env, requester, &(Podprof__Progress)PODPROF__PROGRESS__INIT);
        return;
    }
    ProtobufCBinaryData payload = {0};
    g_autoptr(GError) error = NULL;
    link->service->from_operator(link->state, requester.request_id, message->payload, arena,
                                 &payload, &error);
    if (!link->pending->steps)
        send_answer(link, payload, error);
}

int64_t service_set_advance(ServiceSet *set)
{
    int64_t next = NEVER;
    for (size_t i = 0; i < set->count; i++) {
        const ServiceLink *link = &set->links[i];
        if (!link->service->advance || link->pending->steps)
            continue;
        int64_t asked = link->service->advance(link->state, service_link_now(link));
        next = MIN(next, asked);
    }
    return next;
}
