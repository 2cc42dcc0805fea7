#include "collector/core/service.h"

struct ServiceLink {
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
        *link = (ServiceLink){config->services[i], .registry = registry};
        link->state = link->service->start(link, config->service_directory);
    }
    return set;
}

void service_set_stop(ServiceSet *set)
{
    for (size_t i = 0; i < set->count; i++)
        set->links[i].service->stop(set->links[i].state);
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
    if (link)
        link->service->from_host(link->state, host, message->payload);
}

void service_set_from_operator(ServiceSet *set, Requester requester,
                               const Podprof__ServiceMessage *message)
{
    const ServiceLink *link = find(set, message->service);
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    Podprof__ServiceMessage answer = PODPROF__SERVICE_MESSAGE__INIT;
    answer.service = message->service;
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    reply.kind_case = REPLY(SERVICE);
    reply.service = &answer;
    if (!link)
        fail(&error, "the collector has no service named %s", message->service);
    else if (link->service->from_operator(link->state, requester.request_id, message->payload,
                                          arena, &answer.payload, &error))
        env_reply(set->env, requester, &reply);
    if (error)
        env_reply_failure(set->env, requester, error->message);
}

int64_t service_set_advance(ServiceSet *set)
{
    int64_t next = NEVER;
    for (size_t i = 0; i < set->count; i++) {
        const ServiceLink *link = &set->links[i];
        if (!link->service->advance)
            continue;
        int64_t asked = link->service->advance(link->state, service_link_now(link));
        next = MIN(next, asked);
    }
    return next;
}
