#include "collector/chores.h"

#include <jansson.h>

#include "common/log.h"
#include "net/background.h"
#include "net/child.h"
#include "proto/run_dir.h"

#define MERGE_TIMEOUT (3600 * SECOND)
#define HOOK_TIMEOUT (6 * 3600 * SECOND)

enum { COMMIT_THREADS = 4, MERGE_COMPLETE = 0, MERGE_PARTIAL = 3 };

struct Chores {
    Loop *loop;
    Collector *collector;
    LoopEvent *wake;
    const Store *store;
    int64_t child_memory_bytes;
    const char *hook;
    Background *committers[2]; /* by Part, so that no summary waits behind a large trace */
    Background *lister;
    GHashTable *pending;
};

typedef struct {
    Chores *chores;
    Arena *arena;
    void *ticket;
    const char *run;
    Child *child;

    Upload upload;
    FileFacts *facts;
    CommitOutcome outcome;
    GError *error;

    PeerId peer;
    Podprof__Request *request;
    Podprof__RunList *runs;
} Chore;

static Chore *chore_new(Chores *chores, const char *run, void *ticket)
{
    Arena *arena = arena_new();
    Chore *chore = arena_array(arena, Chore, 1);
    *chore = (Chore){chores, arena, ticket, arena_strdup(arena, run)};
    g_hash_table_add(chores->pending, chore);
    return chore;
}

static void chore_free(void *data)
{
    Chore *chore = data;
    child_cancel(chore->child);
    g_clear_error(&chore->error);
    arena_free(chore->arena);
}

static void chore_end(Chore *chore)
{
    chore->child = NULL;
    event_active(chore->chores->wake, EV_TIMEOUT, 0);
    g_hash_table_remove(chore->chores->pending, chore);
}

static void commit(void *data)
{
    Chore *chore = data;
    chore->outcome = store_commit(chore->chores->store, chore->upload, chore->facts, &chore->error);
}

static void on_committed(void *data)
{
    Chore *chore = data;
    collector_committed(chore->ticket, chore->outcome, chore->error ? chore->error->message : "");
    chore_end(chore);
}

void chores_commit(Chores *chores, Upload upload, const FileFacts *facts, void *ticket)
{
    Chore *chore = chore_new(chores, upload.run, ticket);
    chore->upload = (Upload){chore->run, arena_strdup(chore->arena, upload.trace), upload.part};
    chore->facts = control_copy(chore->arena, facts);
    background_run(chores->committers[upload.part], commit, on_committed, chore);
}

static void read_verdict(Chore *chore, MergeResult *result)
{
    g_autofree char *directory = store_run_directory(chore->chores->store, chore->run);
    g_autofree char *results = run_dir_results(directory);
    g_autofree char *path = g_build_filename(results, "verdict.json", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return;
    json_auto_t *verdict = json_loads(text, 0, NULL);
    result->step_time_ms = json_number_value(json_object_get(verdict, "step_time_ms"));
    result->steps = json_integer_value(json_object_get(verdict, "steps"));
    if (run_is_sample(chore->run))
        result->verdict_json = arena_strdup(chore->arena, text);
}

static void on_merged(const ChildResult *child, void *context)
{
    Chore *chore = context;
    MergeResult result = {RUN_STATE(FAILED), .answer = child->output};
    if (child->exit_code == MERGE_COMPLETE || child->exit_code == MERGE_PARTIAL) {
        result.state =
            child->exit_code == MERGE_COMPLETE ? RUN_STATE(COMPLETE) : RUN_STATE(PARTIAL);
        read_verdict(chore, &result);
    }
    if (result.state == RUN_STATE(FAILED))
        result.problem = arena_printf(chore->arena, "the merge failed: %s", child->problem);
    else if (result.state == RUN_STATE(PARTIAL))
        result.problem = arena_printf(chore->arena, "the merge says: %s", child->problem);
    collector_merged(chore->ticket, &result);
    chore_end(chore);
}

void chores_merge(Chores *chores, const char *run, void *ticket)
{
    Chore *chore = chore_new(chores, run, ticket);
    g_autofree char *directory = store_run_directory(chores->store, run);
    g_autofree char *results = run_dir_results(directory);
    ChildRequest request = {
        .program = THIS_PROGRAM,
        .argv = (const char *const[]){"podprof", "merge", directory, "--out", results, NULL},
        .memory_bytes = chores->child_memory_bytes,
        .timeout_ns = MERGE_TIMEOUT,
    };
    chore->child = child_start(chores->loop, &request, on_merged, chore);
}

static void on_hook_ended(const ChildResult *child, void *context)
{
    Chore *chore = context;
    if (child->exit_code == 0)
        log_info("run %s: the --on-complete command has finished", chore->run);
    else
        log_warning("run %s: the --on-complete command failed: %s", chore->run, child->problem);
    collector_hook_ended(chore->ticket);
    chore_end(chore);
}

void chores_run_hook(Chores *chores, const Manifest *manifest, void *ticket)
{
    Chore *chore = chore_new(chores, manifest->run, ticket);
    g_autofree char *directory = store_run_directory(chores->store, manifest->run);
    g_auto(GStrv) environment = g_get_environ();
    environment = g_environ_setenv(environment, "PODPROF_RUN_DIR", directory, TRUE);
    environment = g_environ_setenv(environment, "PODPROF_RUN", manifest->run, TRUE);
    environment = g_environ_setenv(environment, "PODPROF_JOB", manifest->job, TRUE);
    environment =
        g_environ_setenv(environment, "PODPROF_RUN_STATE", run_state_name(manifest->state), TRUE);
    ChildRequest request = {
        .program = "/bin/sh",
        .argv = (const char *const[]){"sh", "-c", chores->hook, NULL},
        .environment = environment,
        .timeout_ns = HOOK_TIMEOUT,
    };
    chore->child = child_start(chores->loop, &request, on_hook_ended, chore);
}

static void list_runs(void *data)
{
    Chore *chore = data;
    chore->runs = store_list_runs(chore->chores->store, chore->arena, chore->request->runs->job);
}

static void on_listed(void *data)
{
    Chore *chore = data;
    Podprof__Reply reply = PODPROF__REPLY__INIT;
    reply.kind_case = REPLY(RUNS);
    reply.runs = chore->runs;
    collector_reply(chore->chores->collector, chore->peer, chore->request->id, &reply);
    chore_end(chore);
}

static gboolean is_for_request(void *key, G_GNUC_UNUSED void *value, void *request)
{
    const Chore *chore = key;
    return chore->request && chore->request->id == ((const Podprof__Request *)request)->id;
}

void chores_list_runs(Chores *chores, PeerId peer, const Podprof__Request *request)
{
    Chore *chore = g_hash_table_find(chores->pending, is_for_request, (void *)request);
    if (chore) {
        /* Reading thousands of manifests takes a while; tell the operator to hold on. */
        Podprof__Progress progress = PODPROF__PROGRESS__INIT;
        Podprof__Reply reply = PODPROF__REPLY__INIT;
        reply.kind_case = REPLY(PROGRESS);
        reply.progress = &progress;
        collector_reply(chores->collector, peer, request->id, &reply);
    } else {
        chore = chore_new(chores, "", NULL);
        chore->request = control_copy(chore->arena, request);
        background_run(chores->lister, list_runs, on_listed, chore);
    }
    chore->peer = peer;
}

Chores *chores_new(Loop *loop, Collector *collector, LoopEvent *wake, const Store *store,
                   int64_t child_memory_bytes, const char *hook)
{
    Chores *chores = g_new(Chores, 1);
    *chores = (Chores){
        .loop = loop,
        .collector = collector,
        .wake = wake,
        .store = store,
        .child_memory_bytes = child_memory_bytes,
        .hook = hook,
        .committers = {background_new(loop, COMMIT_THREADS), background_new(loop, COMMIT_THREADS)},
        .lister = background_new(loop, 1),
        .pending = g_hash_table_new_full(NULL, NULL, chore_free, NULL),
    };
    return chores;
}

void chores_free(Chores *chores)
{
    if (!chores)
        return;
    background_free(chores->committers[PART(SUMMARY)]);
    background_free(chores->committers[PART(RAW)]);
    background_free(chores->lister);
    g_hash_table_unref(chores->pending);
    g_free(chores);
}
