/* A service is a part with a protocol of its own, carried in ServiceMessage. It takes the time and
 * the network only from its ServiceLink, so it runs in the simulation as in the daemon.
 * collector/services/services.h lists the daemon's. */
#pragma once

#include "collector/core/job_metrics.h"
#include "collector/core/registry.h"

/* A service's way to the collector, valid until it is stopped. */
typedef struct ServiceLink ServiceLink;

/* Only workers reach `from_host`, and only operators reach `from_operator`. */
struct CollectorService {
    const char *name; /* as in ServiceMessage */
    /* Gives the `state` of the other functions. `directory` may not exist yet. */
    void *(*start)(const ServiceLink *link, const char *directory);
    void (*stop)(void *state);
    /* `host` has the name, the job and the present clock offset. Messages may be lost. */
    void (*from_host)(void *state, const HostStatus *host, ProtobufCBinaryData payload);
    /* Sets the answer, in `arena`. A request may come more than once, with the same id. */
    bool (*from_operator)(void *state, int64_t request_id, ProtobufCBinaryData payload,
                          Arena *arena, ProtobufCBinaryData *answer, GError **error);
    /* Does what is due, and gives the steady time to be called again by, or NEVER. It is also
     * called after every message. NULL for a service that only answers. */
    int64_t (*advance)(void *state, Instant now);
    /* The rest may be NULL. This one takes the replies to service_link_request(). */
    void (*from_collector)(void *state, const Podprof__Reply *reply);
    /* Whether a collector that is about to stop should wait. */
    bool (*is_busy)(const void *state);
    /* Appends its figures, whose texts last until it is next called. */
    void (*measure)(const void *state, JobMetrics *metrics);
};

/* Work that may wait for the disk. A service's jobs are worked on one at a time, and then finished,
 * in the order in which they were given. */
typedef struct {
    void (*work)(void *job); /* on another thread */
    bool (*finish)(void *job, ProtobufCBinaryData *answer, GError **error);
    void (*free)(void *job);
} SlowSteps;

/* `steps` must be static. `finish` gets NULL for the answer and the error. */
void service_link_work_later(const ServiceLink *link, const SlowSteps *steps, void *job);
/* The same for `from_operator` to call in place of answering: `finish` gives the answer. */
void service_link_answer_later(const ServiceLink *link, const SlowSteps *steps, void *job);

Instant service_link_now(const ServiceLink *link);
void service_link_log(const ServiceLink *link, const char *line);
/* Asks what an operator may ask, and gives the id that the replies will have. Not from
 * `from_operator`. */
int64_t service_link_request(const ServiceLink *link, Podprof__Request *request);

typedef enum { HOST_CONNECTED, HOST_LEFT, HOST_LOST } HostPresence;
HostPresence service_link_presence(const ServiceLink *link, const HostStatus *host);
/* At most MAX_SERVICE_BYTES, which may be lost. */
void service_link_send(const ServiceLink *link, const HostStatus *host,
                       ProtobufCBinaryData payload);
/* The hosts of `job`, or of all jobs for "", in order. */
Podprof__PodStatus *service_link_hosts(const ServiceLink *link, Arena *arena, const char *job);

/* The collector's side: the services of its config, running. */
typedef struct ServiceSet ServiceSet;

typedef void RequestTaker(void *context, Recipient peer, const Podprof__Request *request);

ServiceSet *service_set_start(Registry *registry, RequestTaker *take_request, void *context);
void service_set_stop(ServiceSet *set);
void service_set_from_host(ServiceSet *set, const HostStatus *host,
                           const Podprof__ServiceMessage *message);
void service_set_from_operator(ServiceSet *set, Requester requester,
                               const Podprof__ServiceMessage *message);
void service_set_worked_aside(void *ticket);
/* The earliest time that any of them asks for. */
int64_t service_set_advance(ServiceSet *set);
bool service_set_is_busy(const ServiceSet *set);
void service_set_measure(const ServiceSet *set, JobMetrics *metrics);
