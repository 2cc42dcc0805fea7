#include "collector/daemon/upkeep.h"

#include "common/log.h"
#include "common/vec.h"
#include "net/background.h"

#define SURVEY_INTERVAL (60 * SECOND)

typedef struct {
    char *name;
    int64_t start_ns, bytes;
    bool is_unfinished;
} StoredRun;

struct Upkeep {
    Collector *collector;
    LoopEvent *wake, *due;
    const Store *store;
    Retention retention;
    Background *background; /* NULL once it is ending */
    bool has_resumed, is_surveying;
    VEC(StoredRun) runs; /* the survey's, while it runs */
};

static bool has_limits(const Upkeep *upkeep)
{
    return upkeep->retention.age_ns || upkeep->retention.total_bytes;
}

/* A run whose manifest cannot be read has no known age, and is left to its owner. */
static void note_run(const Manifest *manifest, void *context)
{
    Upkeep *upkeep = context;
    bool is_unfinished = manifest_is_unfinished(manifest);
    if (!manifest->capture_id || !(is_unfinished || has_limits(upkeep)))
        return;
    int64_t bytes =
        upkeep->retention.total_bytes ? store_run_bytes(upkeep->store, manifest->run) : 0;
    VEC_PUSH(&upkeep->runs,
             (StoredRun){g_strdup(manifest->run), manifest->start_ns, bytes, is_unfinished});
}

static int newest_first(const void *left, const void *right)
{
    const StoredRun *a = left, *b = right;
    return COMPARE(b->start_ns, a->start_ns) ?: strcmp(b->name, a->name);
}

static void survey(void *context)
{
    Upkeep *upkeep = context;
    store_empty_trash(upkeep->store);
    store_visit_runs(upkeep->store, note_run, upkeep);
    VEC_SORT(&upkeep->runs, newest_first);
}

static void apply_limits(const Upkeep *upkeep)
{
    Retention limit = upkeep->retention;
    int64_t bytes = 0, now_ns = clock_now().wall;
    VEC_EACH(run, &upkeep->runs) {
        bytes += run->bytes;
        bool is_old = limit.age_ns && run->start_ns < now_ns - limit.age_ns;
        /* The newest stays, however large, or a capture could vanish as it ends. */
        bool is_over = limit.total_bytes && bytes > limit.total_bytes && run != upkeep->runs.at;
        if ((is_old || is_over) && !run->is_unfinished &&
            collector_remove_run(upkeep->collector, run->name, NULL))
            log_info("run %s: removed, to keep to %s", run->name,
                     is_old ? "--keep-for" : "--keep-size");
    }
}

static void on_surveyed(void *context)
{
    Upkeep *upkeep = context;
    if (upkeep->background)
        apply_limits(upkeep);
    VEC_EACH(run, &upkeep->runs) {
        if (upkeep->background && run->is_unfinished && !upkeep->has_resumed)
            collector_resume(upkeep->collector, run->name);
        g_free(run->name);
    }
    VEC_FREE(&upkeep->runs);
    upkeep->has_resumed = true;
    upkeep->is_surveying = false;
    event_active(upkeep->wake, EV_TIMEOUT, 0);
    if (has_limits(upkeep) && !evtimer_pending(upkeep->due, NULL))
        loop_set_timer(upkeep->due, SURVEY_INTERVAL);
}

static void on_due(EVENT_ARGUMENTS, void *context)
{
    Upkeep *upkeep = context;
    if (!upkeep->is_surveying)
        background_run(upkeep->background, survey, on_surveyed, upkeep);
    upkeep->is_surveying = true;
}

void upkeep_soon(Upkeep *upkeep)
{
    if (has_limits(upkeep))
        loop_set_timer(upkeep->due, 0);
}

static void empty_trash(void *upkeep)
{
    store_empty_trash(((Upkeep *)upkeep)->store);
}

void upkeep_empty_trash(Upkeep *upkeep)
{
    background_run(upkeep->background, empty_trash, NULL, upkeep);
}

Upkeep *upkeep_new(Loop *loop, Collector *collector, LoopEvent *wake, const Store *store,
                   Retention retention)
{
    Upkeep *upkeep = g_new(Upkeep, 1);
    *upkeep = (Upkeep){collector, wake,      evtimer_new(loop, on_due, upkeep),
                       store,     retention, background_new(loop, 1)};
    loop_set_timer(upkeep->due, 0);
    return upkeep;
}

void upkeep_free(Upkeep *upkeep)
{
    if (!upkeep)
        return;
    background_free(g_steal_pointer(&upkeep->background));
    event_free(upkeep->due);
    g_free(upkeep);
}
