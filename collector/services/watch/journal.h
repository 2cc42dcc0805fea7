/* What is kept of a job and said about it: its history and incidents, their files, and the notices
 * for its log. */
#pragma once

#include "collector/core/service.h"
#include "collector/services/watch/history.h"

typedef struct {
    const ServiceLink *link;
    const char *job;
    char *directory;
    StepHistory history;
    Arena *arena; /* of the incidents */
    Podprof__IncidentList *incidents;
    bool is_loaded;  /* until then there may be no new incident */
    bool is_foreign; /* its files could not be read, and so are left alone */
    bool has_warned, incidents_changed, history_changed;
    unsigned slow_jobs; /* that point here */
    int64_t next_history_save, next_incidents_save;
    GQueue notices;
    int64_t last_notice_id;
} Journal;

/* It borrows `job`, and starts to read what an earlier collector stored. */
void journal_init(Journal *journal, const ServiceLink *link, const char *jobs_dir, const char *job);
/* Saves what has changed, at once. */
void journal_clear(Journal *journal);
void journal_advance(Journal *journal, Instant now);

void journal_add_step(Journal *journal, double step_ms, int64_t ended_ns);

/* Copies, stores and announces a new one. Earlier pointers to incidents go stale. */
void journal_open_incident(Journal *journal, Incident *incident);
/* The newest of that kind that has not cleared, or NULL. */
Incident *journal_find_open(const Journal *journal, Podprof__Incident__Kind kind);
/* `text` is for the job's log, and may be NULL. */
void journal_clear_incident(Journal *journal, Incident *incident, const char *text, Instant now);

void journal_announce(Journal *journal, const char *text);
/* The oldest that no worker has printed, or NULL. */
const Podprof__Notice *journal_next_notice(const Journal *journal);
void journal_note_printed(Journal *journal, int64_t notice_id);
