#include "worker/ranks/sampling.h"

#include <unistd.h>

#include "common/file.h"
#include "net/child.h"
#include "net/control/control.h"
#include "net/detached.h"
#include "worker/host/process.h"
#include "worker/ranks/agent_call.h"
#include "worker/ranks/samples.h"

#define PY_SPY_ALLOWANCE (5 * SECOND)
#define AGENT_ALLOWANCE SECOND

enum { MOST_SAMPLES = 250, FASTEST_RATE = 50, MAX_SAMPLES_BYTES = 32 << 20 };

/* The part of the work that leaves the loop: /proc can hang, and the samples can be large. */
typedef struct {
    Arena *arena;
    SampledRank rank;
    char *path, *text; /* one of them, or neither */
    RankStacks *stacks;
    bool has_samples;
} Reading;

struct Sampling {
    Loop *loop;
    Arena *arena;
    SampledRank rank;
    char *label, *socket_path, *output_path;
    char *shortfall; /* NULL until py-spy has failed */
    int seconds, rate;
    bool has_agent;
    Child *py_spy;
    AgentCall *agent;
    Detached *reading;
    SamplingDone *done;
    void *context;
};

void sampling_cancel(Sampling *sampling)
{
    if (!sampling)
        return;
    child_cancel(sampling->py_spy);
    agent_call_end(sampling->agent, NULL);
    detached_abandon(sampling->reading);
    unlink(sampling->output_path);
    arena_free(sampling->arena);
}

static void read_samples(void *job)
{
    Reading *reading = job;
    g_autofree char *stat = proc_read("/proc/%d/stat", reading->rank.pid);
    reading->stacks->is_stopped = g_str_has_prefix(strrchr(stat, ')') ?: "", ") T");
    g_autoptr(GBytes) samples = reading->path
                                    ? file_map(reading->path, NULL)
                                    : g_bytes_new_static(reading->text, strlen(reading->text));
    size_t size = 0;
    const char *text = samples ? g_bytes_get_data(samples, &size) : NULL;
    reading->has_samples =
        size && size <= MAX_SAMPLES_BYTES &&
        samples_reduce(text, size, &reading->rank, reading->arena, reading->stacks);
}

static void free_reading(void *job)
{
    arena_free(((Reading *)job)->arena);
}

static void ask_agent(Sampling *sampling, const char *py_spy_problem);

static void on_read(void *job, void *context)
{
    Sampling *sampling = context;
    Reading *reading = job;
    sampling->reading = NULL;
    if (!reading->has_samples && !sampling->shortfall && sampling->has_agent) {
        ask_agent(sampling, "it gave no sample");
        return;
    }
    RankStacks *stacks = reading->stacks;
    stacks->name = sampling->label;
    stacks->shortfall = sampling->shortfall ?: "";
    if (!reading->has_samples)
        stacks->problem = !sampling->has_agent ? "it is not a Python process"
                          : stacks->is_stopped ? "it is stopped"
                                               : "its agent does not answer, as when native code "
                                                 "keeps the GIL";
    sampling->done(stacks, sampling->context);
    sampling_cancel(sampling);
}

static void start_reading(Sampling *sampling, const char *path, const char *text)
{
    static const DetachedSteps steps = {read_samples, on_read, free_reading};
    Arena *arena = arena_new();
    Reading *reading = arena_array(arena, Reading, 1);
    *reading = (Reading){arena, sampling->rank, path ? arena_strdup(arena, path) : NULL,
                         arena_strdup(arena, text ?: ""), MESSAGE_NEW(arena, podprof__rank_stacks)};
    sampling->reading = detached_start(sampling->loop, &steps, reading, sampling);
}

static void on_agent_answered(const char *line, void *sampling)
{
    start_reading(sampling, NULL, line);
}

static void ask_agent(Sampling *sampling, const char *py_spy_problem)
{
    Arena *arena = sampling->arena;
    sampling->shortfall = arena_printf(
        arena,
        "py-spy could not be used (%.300s), so child processes and ranks that keep the GIL are not "
        "seen",
        cause_new(arena, py_spy_problem));
    sampling->agent =
        agent_call_start(sampling->loop, sampling->socket_path,
                         arena_printf(arena, "stacks %d %d", sampling->seconds, sampling->rate),
                         sampling->seconds * SECOND + AGENT_ALLOWANCE, on_agent_answered, sampling);
}

static void on_py_spy_ended(const ChildResult *result, void *context)
{
    Sampling *sampling = context;
    sampling->py_spy = NULL;
    if (result->exit_code == 0)
        start_reading(sampling, sampling->output_path, NULL);
    else
        ask_agent(sampling, result->problem);
}

/* The wheel installs it beside this program, in a folder that need not be in PATH. */
static char *find_py_spy(void)
{
    g_autofree char *program = g_file_read_link(THIS_PROGRAM, NULL);
    g_autofree char *folder = g_path_get_dirname(program ?: "");
    g_autofree char *beside = g_build_filename(folder, "py-spy", NULL);
    return g_find_program_in_path(beside) ?: g_find_program_in_path("py-spy");
}

static void start_py_spy(Sampling *sampling, const char *program)
{
    Arena *arena = sampling->arena;
    const ChildRequest request = {
        .program = program,
        .argv = (const char *const[]){"py-spy", "record", "--nonblocking", "--idle",
                                      "--subprocesses", "--full-filenames", "--format=speedscope",
                                      arena_printf(arena, "--rate=%d", sampling->rate),
                                      arena_printf(arena, "--duration=%d", sampling->seconds),
                                      arena_printf(arena, "--pid=%d", sampling->rank.pid),
                                      "--output", sampling->output_path, NULL},
        .timeout_ns = sampling->seconds * SECOND + PY_SPY_ALLOWANCE,
        .keeps_priority = true,
    };
    sampling->py_spy = child_start(sampling->loop, &request, on_py_spy_ended, sampling);
}

Sampling *sampling_start(Loop *loop, const Ranks *ranks, const RankProcess *process, int seconds,
                         SamplingDone *done, void *context)
{
    Arena *arena = arena_new();
    g_autofree char *socket_path = ranks_socket_path(ranks, process), *py_spy = find_py_spy();
    Sampling *sampling = arena_array(arena, Sampling, 1);
    *sampling = (Sampling){
        .loop = loop,
        .arena = arena,
        .rank = {process->pid, (pid_t)process->header.thread_id},
        .label = arena_strdup(arena, process->label),
        .socket_path = arena_strdup(arena, socket_path),
        .output_path = arena_printf(arena, "%s/samples-%08x", ranks_job_dir(ranks), g_random_int()),
        .seconds = seconds,
        .rate = CLAMP(MOST_SAMPLES / seconds, 1, FASTEST_RATE),
        .has_agent = process->header.framework != FRAMEWORK_NATIVE,
        .done = done,
        .context = context,
    };
    const GPtrArray *all = ranks_listed(ranks);
    for (size_t i = 0, count = 0; i < all->len && count < MAX_OTHER_RANKS; i++) {
        if (all->pdata[i] != process)
            sampling->rank.other_ranks[count++] = ((const RankProcess *)all->pdata[i])->pid;
    }
    if (!sampling->has_agent)
        start_reading(sampling, NULL, NULL);
    else if (py_spy)
        start_py_spy(sampling, py_spy);
    else
        ask_agent(sampling, "it is not installed; run `pip install py-spy`");
    return sampling;
}
