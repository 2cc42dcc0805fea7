#include "collector/core/service.h"

/* That JSON readers hold exactly. */
#define LARGEST_ID ((INT64_C(1) << 53) - 1)

typedef struct {
    const SlowSteps *steps;
    void *job;
    bool is_awaited;
    Requester requester;
} SlowJob;

typedef struct {
    GQueue queue;
    Requester asking; /* while `from_operator` runs */
} SlowJobs;

struct ServiceLink {
    SlowJobs *jobs;
    const CollectorService *service;
    void *state;
    Registry *registry;
    ServiceSet *set;
};

struct ServiceSet {
    CollectorEnv *env;
    size_t count;
    RequestTaker *take_request;
    void *context;
    int64_t requests_made;
    ServiceLink links[];
};

Instant service_link_now(const ServiceLink *link)
{
    const CollectorEnv *env = link->registry->env;
    return env->io.now(env->context);
}

void service_link_log(const ServiceLink *link, const char *line)
{
    env_log(link->registry->env, "%s", line);
}

int64_t service_link_request(const ServiceLink *link, Podprof__Request *request)
{
    ServiceSet *set = link->set;
    const CollectorConfig *config = &set->env->config;
    /* As random as the collector's own id, and repeatable in the simulation. */
    request->id = ((config->id * G_MAXINT32 + ++set->requests_made) & LARGEST_ID) ?: 1;
    Recipient peer = {FIRST_SERVICE_PEER + (link - set->links), config->protocol_version};
    set->take_request(set->context, peer, request);
    return request->id;
}

HostPresence service_link_presence(const ServiceLink *link, const HostStatus *host)
{
    const Host *known = registry_find(link->registry, host->job, host->name);
    return known && known->left                ? HOST_LEFT
           : known && host_is_connected(known) ? HOST_CONNECTED
                                               : HOST_LOST;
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

ServiceSet *service_set_start(Registry *registry, RequestTaker *take_request, void *context)
{
    const CollectorConfig *config = &registry->env->config;
    size_t count = 0;
    while (config->services && config->services[count])
        count++;
    ServiceSet *set = g_malloc(sizeof *set + count * sizeof *set->links);
    *set = (ServiceSet){registry->env, count, take_request, context};
    for (size_t i = 0; i < count; i++) {
        ServiceLink *link = &set->links[i];
        *link = (ServiceLink){g_new0(SlowJobs, 1), config->services[i], .registry = registry,
                              .set = set};
        link->state = link->service->start(link, config->service_directory);
    }
    return set;
}

static void slow_job_free(void *data)
{
    SlowJob *slow = data;
    slow->steps->free(slow->job);
    g_free(slow);
}

void service_set_stop(ServiceSet *set)
{
    for (ServiceLink *link = set->links; link < set->links + set->count; link++) {
        g_queue_clear_full(&link->jobs->queue, slow_job_free);
        g_free(link->jobs);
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
    if (link)
        link->service->from_host(link->state, host, message->payload);
}

static void send_answer(const ServiceLink *link, Requester requester, ProtobufCBinaryData payload,
                        const GError *error)
{
    const CollectorEnv *env = link->registry->env;
    Podprof__ServiceMessage answer = PODPROF__SERVICE_MESSAGE__INIT;
    answer.service = (char *)link->service->name;
    answer.payload = payload;
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    reply.kind_case = REPLY(SERVICE);
    reply.service = &answer;
    if (error)
        env_reply_failure(env, requester, error->message);
    else
        env_reply(env, requester, &reply);
}

static void start_job(const ServiceLink *link, SlowJob slow)
{
    const CollectorEnv *env = link->registry->env;
    g_queue_push_tail(&link->jobs->queue, g_memdup2(&slow, sizeof slow));
    env->io.work_aside(env->context, slow.steps->work, slow.job, (void *)link);
}

void service_link_work_later(const ServiceLink *link, const SlowSteps *steps, void *job)
{
    start_job(link, (SlowJob){steps, job});
}

void service_link_answer_later(const ServiceLink *link, const SlowSteps *steps, void *job)
{
    start_job(link, (SlowJob){steps, job, true, link->jobs->asking});
}

void service_set_worked_aside(void *ticket)
{
    const ServiceLink *link = ticket;
    SlowJob *slow = g_queue_pop_head(&link->jobs->queue);
    if (slow->is_awaited) {
        ProtobufCBinaryData payload = {0};
        g_autoptr(GError) error = NULL;
        slow->steps->finish(slow->job, &payload, &error);
        send_answer(link, slow->requester, payload, error);
    } else {
        slow->steps->finish(slow->job, NULL, NULL);
    }
    slow_job_free(slow);
}

static SlowJob *find_job(const ServiceLink *link, int64_t request_id)
{
    for (GList *item = link->jobs->queue.head; item; item = item->next) {
        SlowJob *slow = item->data;
        if (slow->is_awaited && slow->requester.request_id == request_id)
            return slow;
    }
    return NULL;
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
    SlowJob *slow = find_job(link, requester.request_id);
    /* The operator repeats its request, and meanwhile knows that it was heard. */
    if (slow) {
        slow->requester = requester;
        env_reply_progress(set->env, requester, &(Podprof__Progress)PODPROF__PROGRESS__INIT);
        return;
    }
    ProtobufCBinaryData payload = {0};
    g_autoptr(GError) error = NULL;
    link->jobs->asking = requester;
    link->service->from_operator(link->state, requester.request_id, message->payload, arena,
                                 &payload, &error);
    if (!find_job(link, requester.request_id))
        send_answer(link, requester, payload, error);
}

int64_t service_set_advance(ServiceSet *set)
{
    for (ServiceReply *kept; (kept = g_queue_pop_head(set->env->service_replies));) {
        const ServiceLink *link = &set->links[kept->to - FIRST_SERVICE_PEER];
        link->service->from_collector(link->state, kept->reply);
        arena_free(kept->arena);
    }
    int64_t next = NEVER;
    for (size_t i = 0; i < set->count; i++) {
        const ServiceLink *link = &set->links[i];
        if (!link->service->advance)
            continue;
        int64_t asked = link->service->advance(link->state, service_link_now(link));
        next = MIN(next, asked);
    }
    return set->env->service_replies->length ? env_now(set->env) : next;
}

bool service_set_is_busy(const ServiceSet *set)
{
    bool any = false;
    for (const ServiceLink *link = set->links; link < set->links + set->count; link++)
        any |= link->service->is_busy && link->service->is_busy(link->state);
    return any;
}

void service_set_measure(const ServiceSet *set, JobMetrics *metrics)
{
    for (const ServiceLink *link = set->links; link < set->links + set->count; link++) {
        if (link->service->measure)
            link->service->measure(link->state, metrics);
    }
}
