#include "collector/core/registry.h"

#include "common/text.h"
#include "common/vec.h"

/* How long a worker has to show that it is alive when another claims its name. */
#define CHALLENGE_TIME (3 * SECOND)
#define SWEEP_INTERVAL (10 * SECOND)

static void host_free(void *data)
{
    Host *host = data;
    arena_free(host->arena);
    g_free(host->key);
    g_free(host->job);
    g_free(host->name);
    g_free(host);
}

Registry *registry_new(CollectorEnv *env)
{
    Registry *registry = g_new(Registry, 1);
    *registry = (Registry){
        .env = env,
        .hosts = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, host_free),
        .by_peer = g_hash_table_new(g_int64_hash, g_int64_equal),
        .listening_since = env->ticked_at,
    };
    return registry;
}

void registry_free(Registry *registry)
{
    g_hash_table_unref(registry->by_peer);
    g_hash_table_unref(registry->hosts);
    g_free(registry);
}

Host *registry_find_peer(const Registry *registry, PeerId peer)
{
    return g_hash_table_lookup(registry->by_peer, &peer);
}

Host *registry_find(const Registry *registry, const char *job, const char *name)
{
    g_autofree char *key = g_strconcat(job, "/", name, NULL);
    return g_hash_table_lookup(registry->hosts, key);
}

static Host *add_host(Registry *registry, const char *job, const char *name)
{
    Host *host = g_new(Host, 1);
    *host = (Host){registry, g_strconcat(job, "/", name, NULL), g_strdup(job), g_strdup(name),
                   .roster = ""};
    g_hash_table_insert(registry->hosts, host->key, host);
    return host;
}

Host *registry_hold(Registry *registry, const char *job, const char *name)
{
    Host *host = registry_find(registry, job, name) ?: add_host(registry, job, name);
    host->users++;
    return host;
}

void host_release(Host *host)
{
    host->users--;
}

static void set_peer(Host *host, PeerId peer)
{
    g_hash_table_remove(host->registry->by_peer, &host->peer.id);
    host->peer.id = peer;
    if (peer)
        g_hash_table_insert(host->registry->by_peer, &host->peer.id, host);
}

void host_send(Host *host, const Envelope *envelope)
{
    if (host->peer.id && !env_send(host->registry->env, host->peer, envelope))
        set_peer(host, 0);
}

bool host_is_lost(const Host *host)
{
    const CollectorEnv *env = host->registry->env;
    int64_t since = MAX(host->heard_at, host->registry->listening_since);
    return host->left || env->ticked_at - since >= env->config.host_timeout;
}

bool host_is_connected(const Host *host)
{
    return host->peer.id && !host_is_lost(host);
}

bool host_is_forgotten(const Host *host)
{
    const CollectorEnv *env = host->registry->env;
    return !host->status ||
           (host_is_lost(host) && env->ticked_at - host->heard_at >= env->config.forget_after);
}

const char *host_absence(const Host *host)
{
    if (!host->status)
        return "no worker of this name has connected";
    if (host->left)
        return "the worker was shut down";
    return host->peer.id ? "the worker stopped answering: it is frozen or cut off"
                         : "the worker is gone: it was killed or cut off";
}

/* Whether a worker with another spool may take over the name. The present one is asked for a sign
 * of life first, and until that is decided the answer is no; the claimant repeats its status. */
static bool may_replace(Host *host, Recipient claimant)
{
    CollectorEnv *env = host->registry->env;
    int64_t now = env_now(env);
    bool challenged = host->challenged_at && now - host->challenged_at < 2 * CHALLENGE_TIME;
    if (challenged && host->heard_at > host->challenged_at && host_is_connected(host)) {
        g_autofree char *why = g_strdup_printf(
            "a worker named %s of job %s is already running; stop it, or give this one another "
            "--name",
            host->name, host->job);
        env_log(env, "refused a second worker: %s", why);
        env_refuse(env, claimant, why);
        host->challenged_at = 0;
        return false;
    }
    if (!challenged)
        host->challenged_at = now;
    Podprof__Poll poll = PODPROF__POLL__INIT;
    host_send(host, ENVELOPE(POLL, poll, &poll));
    return !host_is_connected(host) || now - host->challenged_at >= CHALLENGE_TIME;
}

static bool may_speak_for(Host *host, Recipient peer, const Podprof__WorkerStatus *status)
{
    if (!host->status)
        return true;
    if (status->spool_id != host->spool_id || status->generation < host->generation)
        return may_replace(host, peer);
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

Host *registry_admit(Registry *registry, Recipient peer, const Podprof__WorkerStatus *status)
{
    CollectorEnv *env = registry->env;
    Host *host = registry_find(registry, status->job, status->name);
    Host *bound = registry_find_peer(registry, peer.id);
    if (bound && bound != host) {
        env_refuse(env, peer, "one connection cannot speak for two hosts");
        return NULL;
    }
    if (!host && g_hash_table_size(registry->hosts) >= MAX_HOSTS) {
        g_autofree char *why = g_strdup_printf(
            "the collector has reached its limit of %d hosts; give this job another", MAX_HOSTS);
        env_refuse(env, peer, why);
        return NULL;
    }
    host = host ?: add_host(registry, status->job, status->name);
    if (!may_speak_for(host, peer, status))
        return NULL;
    if (status->leaving || peer.id != host->peer.id) {
        env_log(env, "%s of job %s %s", host->name, host->job,
                status->leaving ? "has left" : "is connected");
        set_peer(host, status->leaving ? 0 : peer.id);
        host->challenged_at = 0;
    }
    host->peer.version = peer.version;
    remember(host, status);
    host->heard_at = env_now(env);
    return host;
}

void registry_advance(Registry *registry)
{
    const CollectorEnv *env = registry->env;
    if (env->ticked_at < registry->next_sweep)
        return;
    registry->next_sweep = env->ticked_at + SWEEP_INTERVAL;
    GHashTableIter hosts;
    Host *host;
    g_hash_table_iter_init(&hosts, registry->hosts);
    while (g_hash_table_iter_next(&hosts, NULL, (void **)&host)) {
        if (host->users || !host_is_forgotten(host))
            continue;
        set_peer(host, 0);
        g_hash_table_iter_remove(&hosts);
    }
}

static int compare_hosts(const void *a, const void *b)
{
    const HostStatus *x = *(HostStatus *const *)a, *y = *(HostStatus *const *)b;
    return text_compare_natural(x->job, y->job) ?: text_compare_natural(x->name, y->name);
}

Podprof__PodStatus *registry_list(const Registry *registry, Arena *arena, const char *job)
{
    Podprof__PodStatus *pod = MESSAGE_NEW(arena, podprof__pod_status);
    GHashTableIter hosts;
    Host *host;
    g_hash_table_iter_init(&hosts, registry->hosts);
    while (g_hash_table_iter_next(&hosts, NULL, (void **)&host)) {
        if (host_is_forgotten(host) || (*job && !g_str_equal(job, host->job)))
            continue;
        HostStatus *status = control_copy(arena, host->status);
        status->connected = host_is_connected(host);
        status->silent_ms = (env_now(registry->env) - host->heard_at) / MILLISECOND;
        MESSAGE_APPEND(arena, pod, hosts, status);
    }
    SORT(pod->hosts, pod->n_hosts, compare_hosts);
    return pod;
}
