/* The hosts, by job and name, and which connection speaks for each. */
#pragma once

#include "collector/core/env.h"

typedef struct {
    CollectorEnv *env;
    GHashTable *hosts;   /* "JOB/NAME" to Host */
    GHashTable *by_peer; /* keys point into the hosts */
    /* Silence counts only from here: before, this process was not there to listen. */
    int64_t listening_since;
    int64_t next_sweep;
} Registry;

typedef struct {
    Registry *registry;
    char *key, *job, *name;
    Arena *arena;       /* of the next two */
    HostStatus *status; /* NULL if a capture or a run names it, and it has never connected */
    const char *roster; /* every host of its job, as a host list; may be empty */
    Recipient peer;     /* the id is 0 once the connection is known to be gone */
    int64_t spool_id, generation, sequence;
    int64_t heard_at;
    bool draining, left;
    int64_t challenged_at; /* when another worker claimed this name, or 0 */
    int64_t quiet_until; /* no raw uploads before: they would disturb clock probes and recording */
    unsigned users;      /* captures and traces that point here */
} Host;

Registry *registry_new(CollectorEnv *env);
void registry_free(Registry *registry);

/* NULL if there is none. */
Host *registry_find(const Registry *registry, const char *job, const char *name);
Host *registry_find_peer(const Registry *registry, PeerId peer);
/* Finds or adds the host, which is then not forgotten until host_release(). */
Host *registry_hold(Registry *registry, const char *job, const char *name);
void host_release(Host *host);

/* Takes a worker's status. Gives its host, or NULL if the status is stale or refused. */
Host *registry_admit(Registry *registry, Recipient peer, const Podprof__WorkerStatus *status);
/* Forgets the hosts that have been silent for long. */
void registry_advance(Registry *registry);
/* The hosts of `job`, or of all jobs for "", in order. The rest of the status is left empty. */
Podprof__PodStatus *registry_list(const Registry *registry, Arena *arena, const char *job);

/* Does nothing if the host has no connection. */
void host_send(Host *host, const Envelope *envelope);
bool host_is_connected(const Host *host);
/* Whether it has left, or been silent for longer than the host time-out. */
bool host_is_lost(const Host *host);
/* Whether it has been silent for so long that it no longer belongs to its job. */
bool host_is_forgotten(const Host *host);
/* Why it is not there, as a cause for users. */
const char *host_absence(const Host *host);
