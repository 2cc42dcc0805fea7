#include "collector/daemon/tasks.h"

#include <unistd.h>

#include "common/log.h"
#include "net/background.h"
#include "net/child.h"
#include "proto/json/json.h"
#include "proto/run_dir.h"

#define MERGE_TIMEOUT (3600 * SECOND)
#define HOOK_TIMEOUT (6 * 3600 * SECOND)

enum { COMMIT_THREADS = 4, MERGE_COMPLETE = 0, MERGE_PARTIAL = 3 };

struct Tasks {
    Loop *loop;
    Collector *collector;
    LoopEvent *wake;
    const Store *store;
    int64_t child_memory_bytes;
    const char *hook;
    Background *committers[2]; /* by Part, so that no summary waits behind a large trace */
    Background *savers, *lister, *aside;
    GHashTable *pending;
};

typedef struct {
    Tasks *tasks;
    Arena *arena;
    void *ticket;
    const char *run;
    Child *child;
    const char *verdict_path;

    Upload upload;
    FileFacts *facts;
    CommitOutcome outcome;
    GError *error;

    Manifest *manifest;
    void (*work)(void *job);
    void *work_job;

    Requester requester;
    const char *job; /* NULL unless it lists runs */
    Podprof__RunList *runs;
} Task;

static Task *task_new(Tasks *tasks, const char *run, void *ticket)
{
    Arena *arena = arena_new();
    Task *task = arena_array(arena, Task, 1);
    *task = (Task){tasks, arena, ticket, arena_strdup(arena, run)};
    g_hash_table_add(tasks->pending, task);
    return task;
}

static void task_free(void *data)
{
    Task *task = data;
    child_cancel(task->child);
    g_clear_error(&task->error);
    arena_free(task->arena);
}

static void task_end(Task *task)
{
    task->child = NULL;
    event_active(task->tasks->wake, EV_TIMEOUT, 0);
    g_hash_table_remove(task->tasks->pending, task);
}

static void commit(void *data)
{
    Task *task = data;
    task->outcome = store_commit(task->tasks->store, task->upload, task->facts, &task->error);
}

static void on_committed(void *data)
{
    Task *task = data;
    collector_committed(task->ticket, task->outcome, task->error ? task->error->message : "");
    task_end(task);
}

void tasks_commit(Tasks *tasks, Upload upload, const FileFacts *facts, void *ticket)
{
    Task *task = task_new(tasks, upload.run, ticket);
    task->upload =
        (Upload){task->run, arena_strdup(task->arena, upload.trace), upload.part, upload.format};
    task->facts = control_copy(task->arena, facts);
    background_run(tasks->committers[upload.part], commit, on_committed, task);
}

static void save(void *data)
{
    Task *task = data;
    store_save_run(task->tasks->store, task->manifest, &task->error);
}

static void on_saved(void *data)
{
    Task *task = data;
    collector_saved(task->ticket, task->error ? task->error->message : NULL);
    task_end(task);
}

void tasks_save(Tasks *tasks, const Manifest *manifest, void *ticket)
{
    Task *task = task_new(tasks, manifest->run, ticket);
    task->manifest = message_clone(task->arena, manifest);
    background_run(tasks->savers, save, on_saved, task);
}

static void work_aside(void *data)
{
    Task *task = data;
    task->work(task->work_job);
}

static void on_worked_aside(void *data)
{
    collector_worked_aside(((Task *)data)->ticket);
    task_end(data);
}

void tasks_work_aside(Tasks *tasks, void (*work)(void *job), void *job, void *ticket)
{
    Task *task = task_new(tasks, "", ticket);
    task->work = work;
    task->work_job = job;
    background_run(tasks->aside, work_aside, on_worked_aside, task);
}

static char *as_json(Arena *arena, const Podprof__Verdict *verdict)
{
    g_autofree char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    json_write_message(stream, verdict, JSON_OWN);
    fclose(stream);
    return arena_strdup(arena, text);
}

static void read_verdict(Task *task, MergeResult *result)
{
    g_autofree char *packed = NULL;
    size_t size;
    if (g_file_get_contents(task->verdict_path, &packed, &size, NULL))
        result->verdict = message_unpack(task->arena, &podprof__verdict__descriptor, packed, size);
    unlink(task->verdict_path);
    if (result->verdict && run_is_sample(task->run))
        result->verdict_json = as_json(task->arena, result->verdict);
}

static void on_merged(const ChildResult *child, void *context)
{
    Task *task = context;
    MergeResult result = {RUN_STATE(FAILED), .answer = child->output};
    if (child->exit_code == MERGE_COMPLETE || child->exit_code == MERGE_PARTIAL) {
        result.state =
            child->exit_code == MERGE_COMPLETE ? RUN_STATE(COMPLETE) : RUN_STATE(PARTIAL);
        read_verdict(task, &result);
    }
    if (result.state == RUN_STATE(FAILED))
        result.problem = arena_printf(task->arena, "the merge failed: %s", child->problem);
    else if (result.state == RUN_STATE(PARTIAL))
        result.problem = arena_printf(task->arena, "the merge says: %s", child->problem);
    collector_merged(task->ticket, &result);
    task_end(task);
}

void tasks_merge(Tasks *tasks, const char *run, void *ticket)
{
    Task *task = task_new(tasks, run, ticket);
    g_autofree char *directory = store_run_directory(tasks->store, run);
    g_autofree char *results = run_dir_results(directory);
    task->verdict_path = arena_printf(task->arena, "%s/.partial-verdict", results);
    ChildRequest request = {
        .program = THIS_PROGRAM,
        .argv = (const char *const[]){"podprof", "merge", directory, "--out", results,
                                      "--packed-verdict", task->verdict_path, NULL},
        .memory_bytes = tasks->child_memory_bytes,
        .timeout_ns = MERGE_TIMEOUT,
    };
    task->child = child_start(tasks->loop, &request, on_merged, task);
}

static void on_hook_ended(const ChildResult *child, void *context)
{
    Task *task = context;
    if (child->exit_code == 0)
        log_info("run %s: the --on-complete command has finished", task->run);
    else
        log_warning("run %s: the --on-complete command failed: %s", task->run, child->problem);
    collector_hook_ended(task->ticket);
    task_end(task);
}

void tasks_run_hook(Tasks *tasks, const Manifest *manifest, void *ticket)
{
    Task *task = task_new(tasks, manifest->run, ticket);
    g_autofree char *directory = store_run_directory(tasks->store, manifest->run);
    g_auto(GStrv) environment = g_get_environ();
    environment = g_environ_setenv(environment, "PODPROF_RUN_DIR", directory, TRUE);
    environment = g_environ_setenv(environment, "PODPROF_RUN", manifest->run, TRUE);
    environment = g_environ_setenv(environment, "PODPROF_JOB", manifest->job, TRUE);
    environment =
        g_environ_setenv(environment, "PODPROF_RUN_STATE", run_state_name(manifest->state), TRUE);
    ChildRequest request = {
        .program = "/bin/sh",
        .argv = (const char *const[]){"sh", "-c", tasks->hook, NULL},
        .environment = environment,
        .timeout_ns = HOOK_TIMEOUT,
    };
    task->child = child_start(tasks->loop, &request, on_hook_ended, task);
}

static void list_runs(void *data)
{
    Task *task = data;
    task->runs = store_list_runs(task->tasks->store, task->arena, task->job);
}

static void on_listed(void *data)
{
    Task *task = data;
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    reply.kind_case = REPLY(RUNS);
    reply.runs = task->runs;
    collector_reply(task->tasks->collector, task->requester, &reply);
    task_end(task);
}

static gboolean is_for_request(void *key, G_GNUC_UNUSED void *value, void *requester)
{
    const Task *task = key;
    return task->job && task->requester.request_id == ((const Requester *)requester)->request_id;
}

void tasks_list_runs(Tasks *tasks, Requester requester, const char *job)
{
    Task *task = g_hash_table_find(tasks->pending, is_for_request, &requester);
    if (task) {
        /* Reading thousands of manifests takes a while; tell the operator to hold on. */
        Podprof__Progress progress = PODPROF__PROGRESS__INIT;
        Podprof__Reply reply = PODPROF__REPLY__INIT;
        reply.kind_case = REPLY(PROGRESS);
        reply.progress = &progress;
        collector_reply(tasks->collector, requester, &reply);
    } else {
        task = task_new(tasks, "", NULL);
        task->job = arena_strdup(task->arena, job);
        background_run(tasks->lister, list_runs, on_listed, task);
    }
    task->requester = requester;
}

Tasks *tasks_new(Loop *loop, Collector *collector, LoopEvent *wake, const Store *store,
                 int64_t child_memory_bytes, const char *hook)
{
    Tasks *tasks = g_new(Tasks, 1);
    *tasks = (Tasks){
        .loop = loop,
        .collector = collector,
        .wake = wake,
        .store = store,
        .child_memory_bytes = child_memory_bytes,
        .hook = hook,
        .committers = {background_new(loop, COMMIT_THREADS), background_new(loop, COMMIT_THREADS)},
        .savers = background_new(loop, COMMIT_THREADS),
        .lister = background_new(loop, 1),
        .aside = background_new(loop, 1),
        .pending = g_hash_table_new_full(NULL, NULL, task_free, NULL),
    };
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    if (!tasks)
        return;
    background_free(tasks->committers[PART(SUMMARY)]);
    background_free(tasks->committers[PART(RAW)]);
    background_free(tasks->savers);
    background_free(tasks->lister);
    background_free(tasks->aside);
    g_hash_table_unref(tasks->pending);
    g_free(tasks);
}
