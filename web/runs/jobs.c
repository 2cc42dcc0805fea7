#include "web/runs/jobs.h"

#include "common/file.h"
#include "common/text.h"
#include "proto/watch.h"

static bool check_files(const Root *root, const char *job_dir, GError **error)
{
    g_autoptr(GPtrArray) names = file_list(job_dir, LIST_ALL);
    for (size_t i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(job_dir, names->pdata[i], NULL);
        if (!root_check_inside(root, path, error))
            return false;
    }
    return true;
}

static void read_job(const Root *root, const char *job_dir, Podprof__JobList__Job *job,
                     Arena *arena)
{
    g_autoptr(GError) error = NULL;
    if (check_files(root, job_dir, &error)) {
        job->history = history_load(arena, job_dir, &error);
        job->incidents = incidents_load(arena, job_dir, error ? NULL : &error);
    }
    if (error)
        job->problem = arena_valid_text(arena, error->message, strlen(error->message));
}

Podprof__JobList *jobs_list(const Root *root, Arena *arena)
{
    Podprof__JobList *list = MESSAGE_NEW(arena, podprof__job_list);
    g_autofree char *jobs_dir = g_build_filename(root->path, "podprof", WATCH_JOBS_FOLDER, NULL);
    g_autoptr(GPtrArray) names = file_list(jobs_dir, LIST_DIRECTORIES);
    for (size_t i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *job_dir = g_build_filename(jobs_dir, name, NULL);
        if (!root_holds(root, job_dir))
            continue;
        Podprof__JobList__Job *job = MESSAGE_ADD(arena, list, jobs, podprof__job_list__job);
        job->name = arena_valid_text(arena, name, strlen(name));
        read_job(root, job_dir, job, arena);
    }
    return list;
}
