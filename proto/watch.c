#include "proto/watch.h"

#include <math.h>

#include "common/file.h"
#include "common/vec.h"
#include "proto/json/json.h"

#define HISTORY_FILE "history.json"
#define INCIDENTS_FILE "incidents.json"

enum {
    USUAL_STEPS = 10,
    FEWEST_STEPS = 3,
    SHORTEST_WINDOW_MS = 50,
    SHORTEST_USUAL_WINDOW_MS = 1000,
    LONGEST_USUAL_WINDOW_MS = 60 * 1000,
};

const char *incident_kind_name(Podprof__Incident__Kind kind)
{
    static const char *const names[] = {"slowdown", "hang", "death"};
    return (size_t)kind < G_N_ELEMENTS(names) ? names[kind] : "incident";
}

/* The steps at the window's two edges are cut, which costs one; and steps vary. */
static double window_for(double step_ms, unsigned steps)
{
    return (steps + 1.0) * step_ms * 1.1;
}

double watch_window_ms(double step_ms, unsigned steps)
{
    double window_ms = window_for(step_ms, steps ?: USUAL_STEPS);
    if (steps)
        return ceil(MAX(window_ms, SHORTEST_WINDOW_MS));
    double most = MAX(LONGEST_USUAL_WINDOW_MS, window_for(step_ms, FEWEST_STEPS));
    return ceil(CLAMP(window_ms, SHORTEST_USUAL_WINDOW_MS, most));
}

/* The format is the first field of both kinds of file. */
static void *load(Arena *arena, const ProtobufCMessageDescriptor *type, const char *job_dir,
                  const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(job_dir, name, NULL);
    bool exists = g_file_test(path, G_FILE_TEST_EXISTS);
    char *message = exists ? json_load_message(arena, type, path, error) : message_new(arena, type);
    if (!message)
        return NULL;
    uint32_t *format = (uint32_t *)(message + type->fields[0].offset);
    if (exists && (*format < 1 || *format > WATCH_FORMAT)) {
        fail(error, "%s has format %u, and this podprof reads up to %d; upgrade it", path, *format,
             WATCH_FORMAT);
        return NULL;
    }
    *format = WATCH_FORMAT;
    return message;
}

static bool save(const void *message, const char *job_dir, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(job_dir, name, NULL);
    return file_make_directory(job_dir, error) && json_save_message(path, message, JSON_OWN, error);
}

Podprof__History *history_load(Arena *arena, const char *job_dir, GError **error)
{
    return load(arena, &podprof__history__descriptor, job_dir, HISTORY_FILE, error);
}

Podprof__IncidentList *incidents_load(Arena *arena, const char *job_dir, GError **error)
{
    return load(arena, &podprof__incident_list__descriptor, job_dir, INCIDENTS_FILE, error);
}

bool history_save(const Podprof__History *history, const char *job_dir, GError **error)
{
    return save(history, job_dir, HISTORY_FILE, error);
}

bool incidents_save(const Podprof__IncidentList *incidents, const char *job_dir, GError **error)
{
    return save(incidents, job_dir, INCIDENTS_FILE, error);
}

static int oldest_first(const void *left, const void *right)
{
    const Incident *a = *(Incident *const *)left, *b = *(Incident *const *)right;
    return COMPARE(a->noticed_ns, b->noticed_ns) ?: strcmp(a->job, b->job);
}

Podprof__IncidentList *incidents_load_all(Arena *arena, const char *jobs_dir, const char *job,
                                          GError **error)
{
    Podprof__IncidentList *all = MESSAGE_NEW(arena, podprof__incident_list);
    all->format = WATCH_FORMAT;
    g_autoptr(GPtrArray) jobs = file_list(jobs_dir, LIST_DIRECTORIES);
    for (size_t i = 0; i < jobs->len; i++) {
        if (*job && !g_str_equal(job, jobs->pdata[i]))
            continue;
        g_autofree char *job_dir = g_build_filename(jobs_dir, jobs->pdata[i], NULL);
        const Podprof__IncidentList *own = incidents_load(arena, job_dir, *error ? NULL : error);
        for (size_t j = 0; own && j < own->n_incidents; j++)
            MESSAGE_APPEND(arena, all, incidents, own->incidents[j]);
    }
    SORT(all->incidents, all->n_incidents, oldest_first);
    return all;
}
