/* The collector's side of watching: it sorts digests and questions by job. job.h has the parts. */
#include "collector/services/services.h"
#include "collector/services/watch/captures.h"
#include "collector/services/watch/status.h"

#define TICK (250 * MILLISECOND)

enum { MAX_JOBS = 1024 };

typedef struct {
    const ServiceLink *link;
    char *jobs_dir;
    GHashTable *by_name;
    GPtrArray *jobs; /* of WatchedJob */
    int64_t next_tick;
    bool has_refused;
} Watch;

/* Stored incidents, for a question. */
typedef struct {
    Arena *arena;
    const char *jobs_dir, *job;
    Podprof__WatchAnswer answer;
    GError *error;
} Reading;

static void *start(const ServiceLink *link, const char *directory)
{
    Watch *watch = g_new(Watch, 1);
    *watch = (Watch){link, g_build_filename(directory, WATCH_JOBS_FOLDER, NULL),
                     g_hash_table_new(g_str_hash, g_str_equal),
                     g_ptr_array_new_with_free_func((GDestroyNotify)job_free)};
    return watch;
}

static void stop(void *state)
{
    Watch *watch = state;
    g_hash_table_unref(watch->by_name);
    g_ptr_array_unref(watch->jobs);
    g_free(watch->jobs_dir);
    g_free(watch);
}

static WatchedJob *find_or_add(Watch *watch, const char *name)
{
    WatchedJob *job = g_hash_table_lookup(watch->by_name, name);
    if (!job && watch->jobs->len < MAX_JOBS) {
        job = job_new(watch->link, watch->jobs_dir, name);
        g_hash_table_insert(watch->by_name, job->name, job);
        g_ptr_array_add(watch->jobs, job);
    } else if (!job && !watch->has_refused) {
        watch->has_refused = true;
        g_autofree char *line = g_strdup_printf(
            "warning: job %s is not watched, since %d are; use another collector", name, MAX_JOBS);
        service_link_log(watch->link, line);
    }
    return job;
}

static void from_host(void *state, const HostStatus *host, ProtobufCBinaryData payload)
{
    Watch *watch = state;
    g_autoptr(Arena) arena = arena_new();
    const Digest *digest = digest_unpack(arena, payload);
    WatchedJob *job = digest ? find_or_add(watch, host->job) : NULL;
    if (job)
        job_take_digest(job, host, g_steal_pointer(&arena), digest, service_link_now(watch->link));
}

static void from_collector(void *state, const Podprof__Reply *reply)
{
    Watch *watch = state;
    Instant now = service_link_now(watch->link);
    for (size_t i = 0;
         i < watch->jobs->len && !captures_take_reply(watch->jobs->pdata[i], reply, now);)
        i++;
}

static WatchedJob *choose_job(const Watch *watch, const char *name, GError **error)
{
    WatchedJob *chosen = g_hash_table_lookup(watch->by_name, name);
    for (size_t i = 0; !*name && i < watch->jobs->len; i++) {
        WatchedJob *job = watch->jobs->pdata[i];
        if (chosen && job->hosts.first) {
            fail(error, "there are several jobs, such as %s and %s; choose one with --job",
                 chosen->name, job->name);
            return NULL;
        }
        chosen = job->hosts.first ? job : chosen;
    }
    if (!chosen)
        fail(error, "the collector knows no job%s%s that `podprof run` has started",
             *name ? " " : "", name);
    return chosen;
}

static void read_incidents(void *job)
{
    Reading *reading = job;
    reading->answer.incidents =
        incidents_load_all(reading->arena, reading->jobs_dir, reading->job, &reading->error);
    reading->answer.problem = reading->error ? reading->error->message : "";
}

static bool answer_with_incidents(void *job, ProtobufCBinaryData *answer,
                                  G_GNUC_UNUSED GError **error)
{
    Reading *reading = job;
    *answer = message_pack(reading->arena, &reading->answer);
    return true;
}

static void free_reading(void *job)
{
    Reading *reading = job;
    g_clear_error(&reading->error);
    arena_free(reading->arena);
}

static void start_reading(const Watch *watch, const char *job)
{
    static const SlowSteps steps = {read_incidents, answer_with_incidents, free_reading};
    Arena *arena = arena_new();
    Reading *reading = arena_array(arena, Reading, 1);
    *reading = (Reading){arena, arena_strdup(arena, watch->jobs_dir), arena_strdup(arena, job),
                         PODPROF__WATCH_ANSWER__INIT};
    service_link_answer_later(watch->link, &steps, reading);
}

static bool from_operator(void *state, G_GNUC_UNUSED int64_t request_id,
                          ProtobufCBinaryData payload, Arena *arena, ProtobufCBinaryData *packed,
                          GError **error)
{
    Watch *watch = state;
    const Podprof__WatchQuery *query =
        message_unpack(arena, &podprof__watch_query__descriptor, payload.data, payload.len);
    if (!query)
        return fail(error, "the collector cannot read the question; use the same podprof as it");
    if (query->incidents) {
        start_reading(watch, query->job);
        return true;
    }
    WatchedJob *job = choose_job(watch, query->job, error);
    if (!job)
        return false;
    Instant now = service_link_now(watch->link);
    Podprof__WatchAnswer answer = PODPROF__WATCH_ANSWER__INIT;
    if (query->stacks) {
        answer.ticket = query->ticket > 0 ? MIN(query->ticket, now.steady) : now.steady;
        answer.stacks = status_ask_stacks(job, answer.ticket);
    } else {
        answer.status = status_of(job, arena, now);
    }
    *packed = message_pack(arena, &answer);
    return true;
}

static int64_t advance(void *state, Instant now)
{
    Watch *watch = state;
    if (!watch->jobs->len)
        return NEVER;
    if (now.steady < watch->next_tick)
        return watch->next_tick;
    for (size_t i = watch->jobs->len; i-- > 0;) {
        WatchedJob *job = watch->jobs->pdata[i];
        job_advance(job, now);
        if (job_is_over(job)) {
            g_hash_table_remove(watch->by_name, job->name);
            g_ptr_array_remove_index(watch->jobs, i);
        }
    }
    return watch->next_tick = now.steady + TICK;
}

static bool is_busy(const void *state)
{
    const Watch *watch = state;
    bool any = false;
    for (size_t i = 0; i < watch->jobs->len; i++)
        any |= job_is_busy(watch->jobs->pdata[i]);
    return any;
}

static void measure(const void *state, JobMetrics *metrics)
{
    static const JobMetric kinds[] = {
        {"job_step_seconds", "The length of the job's present steps."},
        {"job_usual_step_seconds", "The length of its past steps; 0 until it has a past."},
        {"job_steps_total", "The steps of its furthest rank."},
        {"job_silent_seconds", "For how long it has made no progress."},
        {"job_ranks", "Its ranks that run and report."},
        {"job_open_incidents", "Its slowdowns, hangs and deaths that have not cleared."},
    };
    const Watch *watch = state;
    g_autoptr(Arena) arena = arena_new();
    const Podprof__JobStatus **all =
        arena_array(arena, const Podprof__JobStatus *, watch->jobs->len);
    for (size_t i = 0; i < watch->jobs->len; i++)
        all[i] = status_of(watch->jobs->pdata[i], arena, service_link_now(watch->link));
    for (size_t kind = 0; kind < G_N_ELEMENTS(kinds); kind++) {
        for (size_t i = 0; i < watch->jobs->len; i++) {
            const Podprof__JobStatus *job = all[i];
            const double values[] = {job->step_time_ms / 1e3,
                                     job->usual_step_time_ms / 1e3,
                                     (double)job->steps,
                                     (double)job->silent_ms / 1e3,
                                     job->ranks,
                                     (double)job->n_open_incidents};
            VEC_PUSH(metrics,
                     (JobMetric){kinds[kind].name, kinds[kind].help, job->job, values[kind]});
        }
    }
}

const CollectorService collector_watch_service = {
    .name = WATCH_SERVICE,
    .start = start,
    .stop = stop,
    .from_host = from_host,
    .from_operator = from_operator,
    .advance = advance,
    .from_collector = from_collector,
    .is_busy = is_busy,
    .measure = measure,
};
