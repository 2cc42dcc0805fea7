/* Threads make or read the summaries; they are folded in one at a time, in the order of their
 * names, so that results do not depend on the number of threads. */
#include "common/file.h"
#include "common/mapping.h"
#include "common/parallel.h"
#include "merge/import/importer.h"
#include "merge/pod/stages.h"
#include "merge/summary/summary.h"

/* How far the threads may run ahead of the fold, which bounds the summaries in memory. */
enum { TASKS_AHEAD_PER_THREAD = 4 };

/* Below this, reading the summaries twice would delay the files for no gain that shows. */
enum { MIN_TRACES_FOR_TWO_PASSES = 256 };

typedef enum { PASS_ALL, PASS_PROFILES, PASS_TABLES } Pass;

typedef struct {
    Pass pass;
    const Input *input;
    ProgramCache *cache;
    unsigned threads; /* its own share, when there are fewer traces than threads */
    Arena *arena;
    Podprof__Summary *summary;
    GError *error;
} Task;

static Podprof__Summary *read_stored(const Task *task, GError **error)
{
    const char *path = task->input->summary_path;
    g_autoptr(GBytes) encoded = mapping_open(path, error);
    if (!encoded)
        return NULL;
    Podprof__Summary *summary = task->pass == PASS_PROFILES
                                    ? summary_decode_profile(task->arena, encoded, error)
                                    : summary_decode(task->arena, encoded, error);
    if (!summary)
        g_prefix_error(error, "%s: ", path);
    return summary;
}

/* A stored summary that is stale, damaged or of format 1 is no loss while the trace is here. */
static Podprof__Summary *obtain_summary(const Task *task, GError **error)
{
    Arena *arena = task->arena;
    const Input *input = task->input;
    if (!input->trace_path)
        return read_stored(task, error);
    g_autoptr(GBytes) trace = importers_open(input->trace_path, error);
    if (!trace)
        return NULL;
    Podprof__Summary *summary = input->summary_path ? read_stored(task, NULL) : NULL;
    uint64_t checksum = summary || input->record ? importers_checksum(trace) : 0;
    if (summary && summary->trace_checksum == checksum && summary->profile->ledger)
        return summary;
    summary = summarize(arena, trace, task->cache, task->threads, error);
    if (summary)
        summary->trace_checksum = checksum;
    else
        g_prefix_error(error, "%s: ", input->trace_path);
    return summary;
}

typedef struct {
    Pod *pod;
    Task *tasks;
    GError *tables_error; /* the first; the other passes mark such a trace absent */
} Folding;

static void run_task(void *context, size_t position)
{
    Task *task = &((Folding *)context)->tasks[position];
    task->arena = arena_new();
    task->summary = obtain_summary(task, &task->error);
    g_autoptr(GError) truncated = NULL;
    if (task->input->trace_path && !mapping_check(task->input->trace_path, &truncated)) {
        g_clear_error(&task->error);
        task->error = g_steal_pointer(&truncated);
        task->summary = NULL;
    }
}

static void fold_task(void *context, size_t position)
{
    Folding *folding = context;
    Task *task = &folding->tasks[position];
    if (!task->summary && task->pass == PASS_TABLES)
        folding->tables_error = folding->tables_error ?: g_steal_pointer(&task->error);
    else if (!task->summary)
        inputs_mark_absent(folding->pod->inputs, task->input->name, task->error->message);
    else if (task->pass == PASS_TABLES)
        pod_fold_tables(folding->pod, position, task->summary);
    else if (task->pass == PASS_PROFILES)
        pod_fold_profile(folding->pod, task->input, task->summary);
    else
        pod_fold(folding->pod, task->input, task->summary);
    g_clear_error(&task->error);
    arena_free(task->arena);
}

/* Returns Folding.tables_error. */
static GError *fold_all(Pod *pod, Pass pass, unsigned threads)
{
    size_t count = pass == PASS_TABLES ? pod->traces.count : pod->inputs->items.count;
    g_autofree Task *tasks = g_new0(Task, count);
    g_autoptr(ProgramCache) cache = program_cache_new();
    threads = threads ?: parallel_cores();
    for (size_t i = 0; i < count; i++) {
        const Input *input =
            pass == PASS_TABLES ? pod->traces.at[i].input : &pod->inputs->items.at[i];
        tasks[i] = (Task){pass, input, cache, MAX(threads / count, 1)};
    }
    Folding folding = {pod, tasks};
    parallel_for_ordered(count, threads, (size_t)threads * TASKS_AHEAD_PER_THREAD, run_task,
                         fold_task, &folding);
    return folding.tables_error;
}

static void account_for_inputs(const Pod *pod)
{
    g_autoptr(GHashTable) used = g_hash_table_new(NULL, NULL);
    VEC_EACH(trace, &pod->traces)
        g_hash_table_add(used, (void *)trace->input);
    inputs_account(pod->inputs, used);
}

static Pod *build(Inputs *inputs, Pass pass, unsigned threads, GError **error)
{
    g_autoptr(Pod) pod = g_new0(Pod, 1);
    pod->arena = arena_new();
    pod->inputs = inputs;
    pod->lacks_tables = pass == PASS_PROFILES;
    fold_all(pod, pass, threads);
    account_for_inputs(pod);
    if (!pod->traces.count) {
        fail(error, "no trace could be read");
        return NULL;
    }
    pod_finish_folding(pod);
    pod_set_clocks(pod);
    pod_match_launches(pod);
    pod_pair_steps(pod);
    pod_diagnose(pod);
    return g_steal_pointer(&pod);
}

Pod *pod_build(Inputs *inputs, unsigned threads, GError **error)
{
    return build(inputs, PASS_ALL, threads, error);
}

Pod *pod_build_for_verdict(Inputs *inputs, unsigned threads, GError **error)
{
    size_t alone = 0;
    VEC_EACH(input, &inputs->items)
        alone += !input->trace_path;
    /* A raw trace would be read twice. */
    bool defers = alone >= MIN_TRACES_FOR_TWO_PASSES && alone * 10 >= inputs->items.count * 9;
    return build(inputs, defers ? PASS_PROFILES : PASS_ALL, threads, error);
}

bool pod_add_tables(Pod *pod, unsigned threads, GError **error)
{
    if (!pod->lacks_tables)
        return true;
    GError *failure = fold_all(pod, PASS_TABLES, threads);
    if (failure) {
        g_propagate_error(error, failure);
        return false;
    }
    pod_finish_tables(pod);
    pod->lacks_tables = false;
    return true;
}

static void free_table(OpTable *table)
{
    VEC_EACH(op, &table->ops)
        shares_clear(&op->shares);
    VEC_FREE(&table->ops);
    index_clear(&table->positions);
}

void pod_free(Pod *pod)
{
    free_table(&pod->host_ops);
    free_table(&pod->device_ops);
    VEC_EACH(kernel, &pod->kernels)
        shares_clear(&kernel->shares);
    VEC_EACH(step, &pod->steps)
        VEC_FREE(&step->cells);
    g_clear_pointer(&pod->kernel_positions, g_hash_table_unref);
    names_clear(&pod->names);
    index_clear(&pod->module_positions);
    index_clear(&pod->program_positions);
    index_clear(&pod->function_positions);
    VEC_FREE(&pod->traces);
    VEC_FREE(&pod->cores);
    VEC_FREE(&pod->steps);
    VEC_FREE(&pod->participants);
    VEC_FREE(&pod->meetings);
    VEC_FREE(&pod->kernels);
    VEC_FREE(&pod->modules);
    VEC_FREE(&pod->programs);
    VEC_FREE(&pod->functions);
    VEC_FREE(&pod->info);
    VEC_FREE(&pod->warnings);
    VEC_FREE(&pod->errors);
    arena_free(pod->arena);
    g_free(pod);
}
