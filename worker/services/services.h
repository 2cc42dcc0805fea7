/* The services of a worker process. To add one, write its files and name it in WORKER_SERVICES.
 *
 * A service's protocol is a WorkerService, which needs no socket and no real clock. Its entry here
 * joins that to the worker, and to whatever the service listens on. */
#pragma once

#include "net/loop.h"
#include "worker/core/worker.h"
#include "worker/services/watch/options.h"

/* From the command line. */
typedef struct {
    const char *debug_listen; /* NULL for off */
    bool insecure;
    const WatchOptions *watch; /* NULL but under `podprof run` */
} ServiceOptions;

/* What it points to outlives the service. */
typedef struct {
    Loop *loop;
    Worker *worker;
    LoopEvent *wake; /* activate it to have the service advanced */
    const ServiceOptions *options;
} ServiceHost;

typedef struct {
    /* Calls worker_add_service(). The result is `self` below, or NULL for a failure. */
    void *(*open)(const ServiceHost *host, GError **error);
    void (*close)(void *self);
    /* What a job would fail without, such as "the debug listener", or NULL. While there is such a
     * thing, a worker that the collector has refused keeps running until it is told to stop. */
    const char *(*needed_by_job)(const void *self);
} ServiceEntry;

#define WORKER_SERVICES(X) X(debug_service_entry) X(watch_service_entry)

#define DECLARE_WORKER_SERVICE(name) extern const ServiceEntry name;
WORKER_SERVICES(DECLARE_WORKER_SERVICE)

typedef struct Services Services;

/* Each calls the ServiceEntry function of the same name, for every service. */
Services *services_open(const ServiceHost *host, GError **error);
void services_close(Services *services); /* accepts NULL */
const char *services_needed_by_job(const Services *services);
