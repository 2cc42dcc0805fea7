#include "worker/daemon/producer.h"

#include "net/background.h"
#include "net/child.h"
#include "worker/host/gpus.h"
#include "worker/host/load.h"
#include "worker/targets/targets.h"

#define SUMMARIZE_TIMEOUT (600 * SECOND)

enum { PROBE_TIMEOUT_MS = 3000, SYNC_THREADS = 2 };

/* The making of one file of the spool. */
typedef struct {
    Producer *producer;
    Arena *arena;
    TraceId *id;
    Part part;
    char *path;
    size_t target, sampled_as; /* the latter among the sampler's processes */
    const char *member;
    TargetCall *call;
    Child *child;
    int64_t origin_ns;
    HostSampler *sampler;
    Podprof__HostLoad load;
    GpuThrottling throttling;
    LineShares lines;
    FileFacts facts;
    GError *error;
    TargetCondition target_condition;
} Job;

typedef struct {
    Producer *producer;
    TargetCall *call;
} Probe;

struct Producer {
    Child *gpus_asked;
    GpuThrottling throttling; /* in the present window */
    Loop *loop;
    Worker *worker;
    LoopEvent *wake, *window_opens, *window_closes;
    const WorkerConfig *config;
    const Spool *spool;
    int64_t child_memory_bytes;
    Background *syncing;
    Background *sampling; /* one thread, so its steps keep their order */
    Targets *targets;
    HostSampler *sampler; /* NULL before the window; used on the sampling thread only */
    Probe probes[MAX_TARGETS];
    GPtrArray *jobs;
};

static Job *job_new(Producer *producer, const TraceId *id, Part part)
{
    Job *job = g_new(Job, 1);
    *job = (Job){producer, arena_new(), .part = part, .facts = PODPROF__FILE_FACTS__INIT};
    job->facts.checksum = NULL;
    job->id = control_copy(job->arena, id);
    job->path = spool_path(producer->spool, id, part);
    g_ptr_array_add(producer->jobs, job);
    return job;
}

static void job_free(void *data)
{
    Job *job = data;
    target_cancel(job->call);
    child_cancel(job->child);
    g_clear_error(&job->error);
    g_free(job->facts.checksum);
    g_free(job->path);
    arena_free(job->arena);
    g_free(job);
}

static void sync_file(void *data)
{
    Job *job = data;
    if (!job->error)
        spool_sync_and_measure(job->path, &job->facts, &job->error);
}

static void deliver(void *data)
{
    Job *job = data;
    Producer *producer = job->producer;
    SpoolFile file = job->error ? (SpoolFile){NULL, job->error->message, job->target_condition}
                                : (SpoolFile){.facts = &job->facts, .lines = job->lines};
    if (job->part == PART(RAW))
        worker_recorded(producer->worker, job->id, file, job->origin_ns, &job->load);
    else
        worker_summarized(producer->worker, job->id, file);
    g_ptr_array_remove(producer->jobs, job);
    event_active(producer->wake, EV_TIMEOUT, 0);
}

static void finish(void *job)
{
    background_run(((Job *)job)->producer->syncing, sync_file, deliver, job);
}

static void on_probed(const TargetResult *result, void *context)
{
    Probe *probe = context;
    Producer *producer = probe->producer;
    probe->call = NULL;
    worker_probed(producer->worker, probe - producer->probes, result);
    event_active(producer->wake, EV_TIMEOUT, 0);
}

void producer_probe(Producer *producer, size_t target)
{
    Probe *probe = &producer->probes[target];
    probe->producer = producer;
    probe->call = target_probe(producer->targets, target, PROBE_TIMEOUT_MS, on_probed, probe);
}

static void start_sampler(void *sampler)
{
    host_sampler_start(sampler);
}

static void stop_sampler(void *sampler)
{
    host_sampler_stop(sampler);
}

static void free_sampler(void *sampler)
{
    host_sampler_free(sampler);
}

static void with_sampler(Producer *producer, BackgroundStep *step)
{
    if (producer->sampler)
        background_run(producer->sampling, step, NULL, producer->sampler);
}

void producer_prepare(Producer *producer)
{
    evtimer_del(producer->window_opens);
    evtimer_del(producer->window_closes);
    with_sampler(producer, free_sampler);
    producer->sampler = NULL;
    targets_prepare(producer->targets);
}

static void make_sampler(Producer *producer)
{
    if (producer->sampler)
        return;
    pid_t pids[MAX_TARGETS];
    size_t count = 0;
    for (size_t i = 0; i < producer->jobs->len && count < MAX_TARGETS; i++) {
        Job *job = producer->jobs->pdata[i];
        if (!job->call)
            continue;
        job->sampled_as = count;
        pids[count++] = target_process_id(producer->targets, job->target, job->member);
    }
    producer->sampler = host_sampler_new(pids, count);
}

static void on_gpus_answered(const ChildResult *result, void *context)
{
    Producer *producer = context;
    producer->gpus_asked = NULL;
    producer->throttling = gpus_read_answer(result->output);
}

static void on_window_opens(EVENT_ARGUMENTS, void *context)
{
    Producer *producer = context;
    producer->throttling = (GpuThrottling){0};
    producer->gpus_asked =
        producer->gpus_asked ?: gpus_ask(producer->loop, on_gpus_answered, producer);
    make_sampler(producer);
    with_sampler(producer, start_sampler);
}

static void on_window_closes(EVENT_ARGUMENTS, void *producer)
{
    with_sampler(producer, stop_sampler);
}

static void take_load(void *data)
{
    Job *job = data;
    host_sampler_stop(job->sampler);
    host_sampler_load(job->sampler, job->sampled_as, &job->load);
    job->load.gpu_throttling = job->throttling.text;
    job->load.gpu_is_unwell = job->throttling.is_unwell;
}

static void on_profiled(const TargetResult *result, void *context)
{
    Job *job = context;
    if (result->outcome == TARGET_OK)
        make_sampler(job->producer);
    job->call = NULL;
    job->origin_ns = result->origin_ns;
    job->lines.at = arena_array(job->arena, Podprof__LineShare *, result->lines.count);
    for (size_t i = 0; i < result->lines.count; i++)
        job->lines.at[job->lines.count++] = control_copy(job->arena, result->lines.at[i]);
    if (result->outcome == TARGET_OK) {
        job->sampler = job->producer->sampler;
        job->throttling = job->producer->throttling;
        background_run(job->producer->sampling, take_load, finish, job);
    } else {
        fail(&job->error, "%s", result->message);
        job->target_condition = target_outcome_condition(result->outcome);
        finish(job);
    }
}

void producer_record(Producer *producer, size_t target, const TraceId *id,
                     const TargetRequest *request)
{
    /* Reading the counters at the very start would take a core from the targets as they begin. */
    const int64_t sampling_lead = 20 * MILLISECOND;
    Job *job = job_new(producer, id, PART(RAW));
    job->target = target;
    job->member = request->member ? job->id->label : NULL;
    if (!spool_begin(producer->spool, id, &job->error)) {
        finish(job);
        return;
    }
    int64_t lead = request->start_ns - clock_now().wall;
    loop_set_timer(producer->window_opens, lead - sampling_lead);
    loop_set_timer(producer->window_closes, lead + request->duration_ms * MILLISECOND);
    TargetRequest placed = *request;
    placed.path = job->path;
    job->call = target_start(producer->targets, target, &placed, on_profiled, job);
}

void producer_end(Producer *producer, bool discard)
{
    for (size_t i = producer->jobs->len; i-- > 0;) {
        Job *job = producer->jobs->pdata[i];
        if (job->call && discard)
            g_ptr_array_remove_index(producer->jobs, i);
        else if (job->call)
            target_stop(job->call);
    }
}

static void on_summarized(const ChildResult *result, void *context)
{
    Job *job = context;
    job->child = NULL;
    if (result->exit_code != 0)
        fail(&job->error, "summarize failed on the host: %s", result->problem);
    finish(job);
}

void producer_summarize(Producer *producer, const TraceId *id)
{
    Job *job = job_new(producer, id, PART(SUMMARY));
    g_autofree char *trace = spool_path(producer->spool, id, PART(RAW));
    ChildRequest request = {
        .program = THIS_PROGRAM,
        .argv = (const char *const[]){"podprof", "summarize", trace, "--out", job->path, NULL},
        .memory_bytes = producer->child_memory_bytes,
        .timeout_ns = SUMMARIZE_TIMEOUT,
    };
    job->child = child_start(producer->loop, &request, on_summarized, job);
}

Producer *producer_new(Loop *loop, Worker *worker, LoopEvent *wake, const WorkerConfig *config,
                       const Spool *spool, int64_t child_memory_bytes, GError **error)
{
    Targets *targets = targets_open(loop, config->targets, config->target_count, error);
    if (!targets)
        return NULL;
    Producer *producer = g_new(Producer, 1);
    *producer = (Producer){
        .loop = loop,
        .worker = worker,
        .wake = wake,
        .window_opens = evtimer_new(loop, on_window_opens, producer),
        .window_closes = evtimer_new(loop, on_window_closes, producer),
        .config = config,
        .spool = spool,
        .child_memory_bytes = child_memory_bytes,
        .syncing = background_new(loop, SYNC_THREADS),
        .sampling = background_new(loop, 1),
        .targets = targets,
        .jobs = g_ptr_array_new_with_free_func(job_free),
    };
    return producer;
}

void producer_free(Producer *producer)
{
    if (!producer)
        return;
    background_free(producer->sampling);
    background_free(producer->syncing);
    g_ptr_array_unref(producer->jobs);
    for (size_t i = 0; i < producer->config->target_count; i++)
        target_cancel(producer->probes[i].call);
    child_cancel(producer->gpus_asked);
    targets_close(producer->targets);
    g_clear_pointer(&producer->sampler, host_sampler_free);
    event_free(producer->window_opens);
    event_free(producer->window_closes);
    g_free(producer);
}
