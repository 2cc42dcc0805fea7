#include "collector/services/watch/hosts.h"

#include <math.h>

#define PRESENT_TIME (3500 * MILLISECOND)
#define FORGET_TIME (3600 * SECOND)

static void host_free(void *data)
{
    WatchedHost *host = data;
    arena_free(host->arena);
    g_free(host->address.name);
    g_free(host->address.job);
    g_free(host);
}

void hosts_init(WatchedHosts *hosts, const ServiceLink *link)
{
    *hosts = (WatchedHosts){link, g_hash_table_new(g_str_hash, g_str_equal),
                            g_ptr_array_new_with_free_func(host_free)};
}

void hosts_clear(WatchedHosts *hosts)
{
    g_hash_table_unref(hosts->by_name);
    g_ptr_array_unref(hosts->all);
}

static bool is_time(double ms)
{
    return ms >= 0 && ms <= 365.0 * MAX_WAIT_MS;
}

static bool rank_is_sound(const RankState *rank)
{
    const Podprof__StepParts *parts = rank->recent;
    return name_check("rank", rank->name, MAX_LABEL_BYTES, NULL) && rank->steps >= 0 &&
           is_time((double)rank->silent_ms) &&
           (!parts || (is_time(fabs(parts->step_ms)) && is_time(fabs(parts->waiting_ms)) &&
                       is_time(fabs(parts->compile_ms))));
}

static bool stacks_are_sound(const RankStacks *stacks)
{
    bool sound = stacks->n_lines <= MAX_LINE_SHARES;
    for (size_t i = 0; sound && i < stacks->n_lines; i++)
        sound = isfinite(stacks->lines[i]->share);
    return sound;
}

const Digest *digest_unpack(Arena *arena, ProtobufCBinaryData payload)
{
    const Digest *digest =
        message_unpack(arena, &podprof__digest__descriptor, payload.data, payload.len);
    const WatchSettings *settings = digest ? digest->settings : NULL;
    bool sound = settings && is_time((double)settings->hang_after_ms) &&
                 is_time((double)settings->capture_after_ms) && settings->duration_ms >= 0 &&
                 settings->duration_ms <= MAX_DURATION_MS && digest->n_ranks <= MAX_TARGETS &&
                 digest->n_stacks <= MAX_TARGETS;
    for (size_t i = 0; sound && i < digest->n_ranks; i++)
        sound = rank_is_sound(digest->ranks[i]);
    for (size_t i = 0; sound && i < digest->n_steps_ms; i++)
        sound = is_time(digest->steps_ms[i]);
    for (size_t i = 0; sound && i < digest->n_stacks; i++)
        sound = stacks_are_sound(digest->stacks[i]);
    return sound ? digest : NULL;
}

static int64_t steps_of(const Digest *digest, const RankState *rank)
{
    for (size_t i = 0; digest && i < digest->n_ranks; i++) {
        if (g_str_equal(digest->ranks[i]->name, rank->name))
            return digest->ranks[i]->steps;
    }
    return 0;
}

WatchedHost *hosts_take_digest(WatchedHosts *hosts, const HostStatus *from, Arena *arena,
                               const Digest *digest, Instant now)
{
    WatchedHost *host = g_hash_table_lookup(hosts->by_name, from->name);
    if (!host) {
        host = g_new(WatchedHost, 1);
        *host = (WatchedHost){PODPROF__HOST_STATUS__INIT};
        host->address.name = g_strdup(from->name);
        host->address.job = g_strdup(from->job);
        g_hash_table_insert(hosts->by_name, host->address.name, host);
        g_ptr_array_add(hosts->all, host);
    }
    for (size_t i = 0; i < digest->n_ranks; i++) {
        const RankState *rank = digest->ranks[i];
        if (rank->steps && rank->steps != steps_of(host->digest, rank))
            hosts->stepped_at =
                MAX(hosts->stepped_at, MAX(now.steady - rank->silent_ms * MILLISECOND, 1));
    }
    arena_free(host->arena);
    host->address.clock_offset_ns = from->clock_offset_ns;
    *host = (WatchedHost){host->address, arena, digest, now, .is_present = true};
    hosts->first = hosts->first ?: host;
    return host;
}

static int64_t lowest_rank(const WatchedHost *host)
{
    return host->digest->n_ranks ? host->digest->ranks[0]->rank : INT64_MAX;
}

void hosts_refresh(WatchedHosts *hosts, Instant now)
{
    int64_t first_start_ns = NEVER;
    hosts->first = NULL;
    EACH_HOST(host, hosts) {
        HostPresence presence = service_link_presence(hosts->link, &host->address);
        host->has_left = presence == HOST_LEFT;
        host->is_present =
            presence == HOST_CONNECTED && now.steady - host->heard.steady < PRESENT_TIME;
        if (!host->is_present)
            continue;
        if (!hosts->first || lowest_rank(host) < lowest_rank(hosts->first))
            hosts->first = host;
        EACH_RANK(rank, host)
            first_start_ns = MIN(first_start_ns, host_corrected_ns(host, rank->started_ns));
    }
    for (size_t i = hosts->all->len; i-- > 0;) {
        WatchedHost *host = hosts->all->pdata[i];
        bool is_earlier = first_start_ns != NEVER && host->heard.wall < first_start_ns;
        if (host->is_present || (!is_earlier && now.steady - host->heard.steady < FORGET_TIME))
            continue;
        g_hash_table_remove(hosts->by_name, host->address.name);
        g_ptr_array_remove_index(hosts->all, i);
    }
}

char *rank_full_name(Arena *arena, const WatchedHost *host, const RankState *rank)
{
    return arena_join(arena, host->address.name, "_", rank->name);
}

int64_t host_corrected_ns(const WatchedHost *host, int64_t wall_ns)
{
    return wall_ns - host->address.clock_offset_ns;
}

bool host_has_running_rank(const WatchedHost *host)
{
    bool any = false;
    EACH_RANK(rank, host)
        any |= !rank->end;
    return any;
}
