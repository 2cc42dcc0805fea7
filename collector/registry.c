/* The hosts, by job and name, and which connection speaks for each. */
#include "collector/state.h"
#include "common/text.h"

/* How long a worker has to show that it is alive when another claims its name. */
#define CHALLENGE_TIME (3 * SECOND)

Host *registry_find(const Collector *collector, const char *job, const char *name)
{
    g_autofree char *key = g_strconcat(job, "/", name, NULL);
    return g_hash_table_lookup(collector->hosts, key);
}

static Host *add_host(Collector *collector, const char *job, const char *name)
{
    Host *host = g_new(Host, 1);
    *host = (Host){g_strconcat(job, "/", name, NULL), g_strdup(job), g_strdup(name), .roster = ""};
    g_hash_table_insert(collector->hosts, host->key, host);
    return host;
}

Host *registry_hold(Collector *collector, const char *job, const char *name)
{
    Host *host = registry_find(collector, job, name) ?: add_host(collector, job, name);
    host->users++;
    return host;
}

void host_free(void *data)
{
    Host *host = data;
    arena_free(host->arena);
    g_free(host->key);
    g_free(host->job);
    g_free(host->name);
    g_free(host);
}

static void set_peer(Collector *collector, Host *host, PeerId peer)
{
    g_hash_table_remove(collector->by_peer, &host->peer);
    host->peer = peer;
    if (peer)
        g_hash_table_insert(collector->by_peer, &host->peer, host);
}

void host_send(Collector *collector, Host *host, const Envelope *envelope)
{
    if (host->peer && !collector->io.send(collector->context, host->peer, envelope))
        set_peer(collector, host, 0);
}

void collector_send_to_host(Collector *collector, const char *job, const char *name,
                            const Envelope *envelope)
{
    Host *host = registry_find(collector, job, name);
    if (host)
        host_send(collector, host, envelope);
}

bool host_is_lost(const Collector *collector, const Host *host)
{
    int64_t since = MAX(host->heard_at, collector->listening_since);
    return host->left || collector->ticked_at - since >= collector->config.host_timeout;
}

bool host_is_connected(const Collector *collector, const Host *host)
{
    return host->peer && !host_is_lost(collector, host);
}

const char *host_absence(const Host *host)
{
    if (!host->status)
        return "no worker of this name has connected";
    if (host->left)
        return "the worker was shut down";
    return host->peer ? "the worker stopped answering: it is frozen or cut off"
                      : "the worker is gone: it was killed or cut off";
}

/* Whether a worker with another spool may have the name. Meanwhile it repeats its greeting. */
static bool may_replace(Collector *collector, Host *host, PeerId claimant)
{
    int64_t now = collector_now(collector);
    bool challenged = host->challenged_at && now - host->challenged_at < 2 * CHALLENGE_TIME;
    if (challenged && host->heard_at > host->challenged_at && host_is_connected(collector, host)) {
        g_autofree char *why = g_strdup_printf(
            "a worker named %s of job %s is already running; stop it, or give this one another "
            "--name",
            host->name, host->job);
        collector_log(collector, "refused a second worker: %s", why);
        collector_refuse(collector, claimant, why);
        host->challenged_at = 0;
        return false;
    }
    if (!challenged)
        host->challenged_at = now;
    Podprof__Poll poll = PODPROF__POLL__INIT;
    host_send(collector, host, ENVELOPE(POLL, poll, &poll));
    return !host_is_connected(collector, host) || now - host->challenged_at >= CHALLENGE_TIME;
}

static bool may_speak_for(Collector *collector, Host *host, PeerId peer,
                          const Podprof__WorkerStatus *status)
{
    if (!host->status)
        return true;
    if (status->spool_id != host->spool_id || status->generation < host->generation)
        return may_replace(collector, host, peer);
    return status->generation > host->generation || status->sequence > host->sequence;
}

static void remember(Host *host, const Podprof__WorkerStatus *status)
{
    HostStatus view = PODPROF__HOST_STATUS__INIT;
    view.name = status->name;
    view.job = status->job;
    view.node = status->node;
    view.clock_offset_ns = status->clock_offset_ns;
    view.clock_bound_ns = status->clock_bound_ns;
    view.spool_bytes = status->spool_bytes;
    view.targets = status->targets;
    view.n_targets = status->n_targets;
    arena_free(host->arena);
    host->arena = arena_new();
    host->status = control_copy(host->arena, &view);
    host->roster = arena_strdup(host->arena, status->roster);
    host->spool_id = status->spool_id;
    host->generation = status->generation;
    host->sequence = status->sequence;
    host->draining = status->draining;
    host->left = status->leaving;
}

Host *registry_admit(Collector *collector, PeerId peer, const Podprof__WorkerStatus *status)
{
    Host *host = registry_find(collector, status->job, status->name);
    Host *bound = g_hash_table_lookup(collector->by_peer, &peer);
    if (bound && bound != host) {
        collector_refuse(collector, peer, "one connection cannot speak for two hosts");
        return NULL;
    }
    if (!host && g_hash_table_size(collector->hosts) >= MAX_HOSTS) {
        g_autofree char *why = g_strdup_printf(
            "the collector has reached its limit of %d hosts; give this job another", MAX_HOSTS);
        collector_refuse(collector, peer, why);
        return NULL;
    }
    host = host ?: add_host(collector, status->job, status->name);
    if (!may_speak_for(collector, host, peer, status))
        return NULL;
    if (status->leaving || peer != host->peer) {
        collector_log(collector, "%s of job %s %s", host->name, host->job,
                      status->leaving ? "has left" : "is connected");
        set_peer(collector, host, status->leaving ? 0 : peer);
        host->challenged_at = 0;
    }
    remember(host, status);
    host->heard_at = collector_now(collector);
    return host;
}

void registry_sweep(Collector *collector)
{
    GHashTableIter hosts;
    Host *host;
    g_hash_table_iter_init(&hosts, collector->hosts);
    while (g_hash_table_iter_next(&hosts, NULL, (void **)&host)) {
        if (host->users || host_is_connected(collector, host) ||
            (host->status &&
             collector->ticked_at - host->heard_at < collector->config.forget_after))
            continue;
        set_peer(collector, host, 0);
        g_hash_table_iter_remove(&hosts);
    }
}

static int compare_hosts(const void *a, const void *b)
{
    const HostStatus *x = *(HostStatus *const *)a, *y = *(HostStatus *const *)b;
    return text_compare_natural(x->job, y->job) ?: text_compare_natural(x->name, y->name);
}

Podprof__PodStatus *collector_status(const Collector *collector, Arena *arena, const char *job)
{
    enum { POD_STATUS_FORMAT = 1 };
    Podprof__PodStatus *pod = MESSAGE_NEW(arena, podprof__pod_status);
    pod->format = POD_STATUS_FORMAT;
    pod->counters = control_copy(arena, &collector->counters);
    for (size_t i = 0; i < collector->runs->len; i++)
        pod->active_runs +=
            ((Run *)collector->runs->pdata[i])->manifest->state == RUN_STATE(CAPTURING);
    GHashTableIter hosts;
    Host *host;
    g_hash_table_iter_init(&hosts, collector->hosts);
    while (g_hash_table_iter_next(&hosts, NULL, (void **)&host)) {
        if (!host->status || (*job && !g_str_equal(job, host->job)))
            continue;
        HostStatus *status = control_copy(arena, host->status);
        status->connected = host_is_connected(collector, host);
        status->silent_ms = (collector_now(collector) - host->heard_at) / MILLISECOND;
        MESSAGE_APPEND(arena, pod, hosts, status);
    }
    SORT(pod->hosts, pod->n_hosts, compare_hosts);
    return pod;
}
