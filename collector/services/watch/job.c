#include "collector/services/watch/job.h"

#include "collector/services/watch/captures.h"
#include "collector/services/watch/death.h"
#include "collector/services/watch/hang.h"
#include "collector/services/watch/slowdown.h"
#include "collector/services/watch/status.h"

WatchedJob *job_new(const ServiceLink *link, const char *jobs_dir, const char *name)
{
    WatchedJob *job = g_new0(WatchedJob, 1);
    job->name = g_strdup(name);
    job->link = link;
    hosts_init(&job->hosts, link);
    journal_init(&job->journal, link, jobs_dir, job->name);
    return job;
}

void job_free(WatchedJob *job)
{
    arena_free(job->asked.arena);
    slowdown_clear(&job->slowdown);
    round_clear(&job->round);
    journal_clear(&job->journal);
    hosts_clear(&job->hosts);
    g_free(job->name);
    g_free(job);
}

static bool has_news_coming(const WatchedJob *job)
{
    return job->captures.request_id || job->death.news_at || journal_next_notice(&job->journal);
}

bool job_is_busy(const WatchedJob *job)
{
    return job->death.news_at || (job->hosts.first && has_news_coming(job));
}

bool job_is_over(const WatchedJob *job)
{
    return !job->hosts.all->len && !job->journal.slow_jobs && !job->captures.request_id;
}

/* Most digests need no answer. */
static void send_orders(WatchedJob *job, const WatchedHost *host)
{
    const Digest *digest = host->digest;
    Podprof__Orders orders = PODPROF__ORDERS__INIT;
    bool is_first = host == job->hosts.first;
    orders.hold_on = is_first && has_news_coming(job);
    orders.notice = is_first ? (Podprof__Notice *)journal_next_notice(&job->journal) : NULL;
    orders.timed_capture_began = job->captures.timed_one_began;
    orders.round = round_awaits(&job->round, host) ? job->round.id : 0;
    orders.round_seconds = job->round.seconds;
    if (!orders.hold_on && !digest->holds_on && !orders.round && !digest->n_stacks &&
        orders.timed_capture_began == digest->knows_timed_capture)
        return;
    g_autoptr(Arena) arena = arena_new();
    service_link_send(job->link, &host->address, message_pack(arena, &orders));
    job->notice_sent = orders.notice ? orders.notice->id : job->notice_sent;
}

/* The ranks of a job keep one pace, so the first rank's steps stand for all. */
static void take_steps(WatchedJob *job, const WatchedHost *host, Instant now)
{
    const Digest *digest = host->digest;
    if (!digest->n_ranks)
        return;
    slowdown_note_first_rank(job, host, now);
    double before_now_ms = (double)digest->ranks[0]->silent_ms;
    for (size_t i = 0; i < digest->n_steps_ms; i++)
        before_now_ms += digest->steps_ms[i];
    for (size_t i = 0; i < digest->n_steps_ms; i++) {
        double step_ms = digest->steps_ms[i];
        before_now_ms = CLAMP(before_now_ms - step_ms, 0, MAX_WAIT_MS);
        int64_t ended_ns = now.wall - (int64_t)(before_now_ms * MILLISECOND);
        job->steps_seen++;
        journal_add_step(&job->journal, step_ms, ended_ns);
        hang_note_step(job, step_ms);
        /* A capture slows the steps that it records. */
        if (!digest->is_recording && !job->captures.request_id)
            slowdown_note_step(job, step_ms, ended_ns, now);
    }
}

void job_take_digest(WatchedJob *job, const HostStatus *from, Arena *arena, const Digest *digest,
                     Instant now)
{
    WatchedHost *host = hosts_take_digest(&job->hosts, from, arena, digest, now);
    if (host == job->hosts.first)
        job->settings = *digest->settings;
    job->captures.timed_one_began |= digest->knows_timed_capture;
    journal_note_printed(&job->journal, digest->last_notice);
    round_take_digest(&job->round, host);
    if (job->settings.watch)
        death_take_digest(job, host, now);
    if (job->settings.watch && host == job->hosts.first)
        take_steps(job, host, now);
    send_orders(job, host);
}

void job_advance(WatchedJob *job, Instant now)
{
    hosts_refresh(&job->hosts, now);
    round_advance(&job->round, &job->hosts, now);
    captures_advance_timed(job, now);
    if (job->settings.watch && job->journal.is_loaded) {
        death_advance(job, now);
        hang_advance(job, now);
        slowdown_advance(job, now);
    }
    status_advance(job, now);
    journal_advance(&job->journal, now);
    const Podprof__Notice *notice = journal_next_notice(&job->journal);
    if (job->round.id && !job->round.is_announced) {
        job->round.is_announced = true;
        EACH_HOST(host, &job->hosts)
            send_orders(job, host);
    } else if (notice && notice->id != job->notice_sent && job->hosts.first) {
        send_orders(job, job->hosts.first);
    }
}
