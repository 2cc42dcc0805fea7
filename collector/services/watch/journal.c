#include "collector/services/watch/journal.h"

#define HISTORY_SAVE_INTERVAL (15 * SECOND)
#define RETRY_INTERVAL (15 * SECOND)

enum {
    MAX_INCIDENTS = 200,
    MAX_NOTICES = 32,
    MAX_NOTICE_BYTES = 256 << 10,
    GROUPS_KEPT = 16,
    NAMES_KEPT = 16,
    CULPRITS_KEPT = 1024,
};

typedef struct {
    Arena *arena;
    Podprof__Notice notice;
} KeptNotice;

/* A load or a save. */
typedef struct {
    Journal *journal;
    Arena *arena;
    const char *directory;
    Podprof__History *history;
    Podprof__IncidentList *incidents;
    GError *error;
} Files;

static void notice_free(void *kept)
{
    arena_free(((KeptNotice *)kept)->arena);
}

static void add_notice(Journal *journal, const char *text, const Incident *incident)
{
    Arena *arena = arena_new();
    KeptNotice *kept = arena_array(arena, KeptNotice, 1);
    *kept = (KeptNotice){arena, PODPROF__NOTICE__INIT};
    /* By the clock, so that a worker takes those of a restarted collector as new. */
    kept->notice.id = journal->last_notice_id =
        MAX(journal->last_notice_id + 1, service_link_now(journal->link).wall);
    kept->notice.text = arena_valid_text(arena, text, MIN(strlen(text), MAX_NOTICE_BYTES));
    kept->notice.incident = incident ? message_clone(arena, incident) : NULL;
    if (journal->notices.length == MAX_NOTICES)
        notice_free(g_queue_pop_head(&journal->notices));
    g_queue_push_tail(&journal->notices, kept);
}

void journal_announce(Journal *journal, const char *text)
{
    add_notice(journal, text, NULL);
}

const Podprof__Notice *journal_next_notice(const Journal *journal)
{
    return journal->notices.head ? &((KeptNotice *)journal->notices.head->data)->notice : NULL;
}

void journal_note_printed(Journal *journal, int64_t notice_id)
{
    const Podprof__Notice *next = journal_next_notice(journal);
    if (next && next->id == notice_id)
        notice_free(g_queue_pop_head(&journal->notices));
}

static void warn_once(Journal *journal, const GError *error)
{
    g_autofree char *text =
        g_strdup_printf("warning: the history and incidents of job %s are not stored: %s",
                        journal->job, error->message);
    if (journal->has_warned)
        return;
    journal->has_warned = true;
    service_link_log(journal->link, text);
    journal_announce(journal, text);
}

static Files *files_new(Journal *journal)
{
    Arena *arena = arena_new();
    Files *files = arena_array(arena, Files, 1);
    *files = (Files){journal, arena, arena_strdup(arena, journal->directory)};
    journal->slow_jobs++;
    return files;
}

static void files_free(void *job)
{
    Files *files = job;
    g_clear_error(&files->error);
    arena_free(files->arena);
}

static void load(void *job)
{
    Files *files = job;
    files->incidents = incidents_load(files->arena, files->directory, &files->error);
    if (files->incidents)
        files->history = history_load(files->arena, files->directory, &files->error);
}

/* Copies the newest of `list` to a fresh arena, so that memory stays bounded. */
static void keep_incidents(Journal *journal, const Podprof__IncidentList *list)
{
    Arena *arena = arena_new();
    Podprof__IncidentList *kept = MESSAGE_NEW(arena, podprof__incident_list);
    kept->format = WATCH_FORMAT;
    size_t count = list ? list->n_incidents : 0;
    for (size_t i = count - MIN(count, MAX_INCIDENTS); i < count; i++)
        MESSAGE_APPEND(arena, kept, incidents, message_clone(arena, list->incidents[i]));
    arena_free(journal->arena);
    journal->arena = arena;
    journal->incidents = kept;
}

static bool take_loaded(void *job, G_GNUC_UNUSED ProtobufCBinaryData *answer,
                        G_GNUC_UNUSED GError **error)
{
    Files *files = job;
    Journal *journal = files->journal;
    journal->slow_jobs--;
    journal->is_loaded = true;
    journal->is_foreign = files->error;
    keep_incidents(journal, files->incidents);
    if (files->error)
        warn_once(journal, files->error);
    else
        history_restore(&journal->history, files->history);
    return true;
}

void journal_init(Journal *journal, const ServiceLink *link, const char *jobs_dir, const char *job)
{
    static const SlowSteps steps = {load, take_loaded, files_free};
    journal->link = link;
    journal->job = job;
    journal->directory = g_build_filename(jobs_dir, job, NULL);
    keep_incidents(journal, NULL);
    service_link_work_later(link, &steps, files_new(journal));
}

static Files *copy_changes(Journal *journal, bool with_history, bool with_incidents)
{
    Files *files = files_new(journal);
    if (with_history) {
        files->history = MESSAGE_NEW(files->arena, podprof__history);
        files->history->format = WATCH_FORMAT;
        files->history->job = arena_strdup(files->arena, journal->job);
        files->history->n_points =
            history_copy(&journal->history, HISTORY_POINTS, files->arena, &files->history->points);
    }
    files->incidents = with_incidents ? message_clone(files->arena, journal->incidents) : NULL;
    journal->history_changed &= !with_history;
    journal->incidents_changed &= !with_incidents;
    return files;
}

static void save(void *job)
{
    Files *files = job;
    if ((!files->incidents || incidents_save(files->incidents, files->directory, &files->error)) &&
        files->history)
        history_save(files->history, files->directory, &files->error);
}

static bool take_saved(void *job, G_GNUC_UNUSED ProtobufCBinaryData *answer,
                       G_GNUC_UNUSED GError **error)
{
    Files *files = job;
    Journal *journal = files->journal;
    journal->slow_jobs--;
    if (files->error) {
        warn_once(journal, files->error);
        journal->incidents_changed |= files->incidents != NULL;
        journal->next_incidents_save = service_link_now(journal->link).steady + RETRY_INTERVAL;
    }
    return true;
}

void journal_advance(Journal *journal, Instant now)
{
    static const SlowSteps steps = {save, take_saved, files_free};
    bool history_due = journal->history_changed && now.steady >= journal->next_history_save;
    bool incidents_due = journal->incidents_changed && now.steady >= journal->next_incidents_save;
    if (journal->slow_jobs || journal->is_foreign || (!history_due && !incidents_due))
        return;
    if (history_due)
        journal->next_history_save = now.steady + HISTORY_SAVE_INTERVAL;
    service_link_work_later(journal->link, &steps,
                            copy_changes(journal, history_due, incidents_due));
}

void journal_clear(Journal *journal)
{
    if (journal->is_loaded && !journal->is_foreign) {
        /* A save that was waiting has been given up. */
        bool all = journal->slow_jobs;
        Files *files = copy_changes(journal, all || journal->history_changed,
                                    all || journal->incidents_changed);
        save(files);
        if (files->error)
            warn_once(journal, files->error);
        files_free(files);
    }
    g_queue_clear_full(&journal->notices, notice_free);
    arena_free(journal->arena);
    g_free(journal->directory);
}

void journal_add_step(Journal *journal, double step_ms, int64_t ended_ns)
{
    history_add_step(&journal->history, step_ms, ended_ns);
    journal->history_changed = true;
}

/* The largest groups show what is usual, and the smallest what is odd. */
static void shorten(Incident *incident)
{
    incident->n_traces = MIN(incident->n_traces, CULPRITS_KEPT);
    if (incident->n_stacks > GROUPS_KEPT) {
        memmove(incident->stacks + GROUPS_KEPT / 2,
                incident->stacks + incident->n_stacks - GROUPS_KEPT / 2,
                GROUPS_KEPT / 2 * sizeof(StackGroup *));
        incident->n_stacks = GROUPS_KEPT;
    }
    for (size_t i = 0; i < incident->n_stacks; i++)
        incident->stacks[i]->n_traces = MIN(incident->stacks[i]->n_traces, NAMES_KEPT);
}

void journal_open_incident(Journal *journal, Incident *incident)
{
    shorten(incident);
    incident->job = (char *)journal->job;
    MESSAGE_APPEND(journal->arena, journal->incidents, incidents, incident);
    keep_incidents(journal, journal->incidents);
    journal->incidents_changed = true;
    g_autofree char *text = g_strdup_printf("%s in job %s: %s", incident_kind_name(incident->kind),
                                            journal->job, incident->text);
    service_link_log(journal->link, text);
    add_notice(journal, text, incident);
}

Incident *journal_find_open(const Journal *journal, Podprof__Incident__Kind kind)
{
    for (size_t i = journal->incidents->n_incidents; i-- > 0;) {
        Incident *incident = journal->incidents->incidents[i];
        if (incident->kind == kind && !incident->cleared_ns)
            return incident;
    }
    return NULL;
}

void journal_clear_incident(Journal *journal, Incident *incident, const char *text, Instant now)
{
    incident->cleared_ns = now.wall;
    journal->incidents_changed = true;
    if (text)
        journal_announce(journal, text);
}
