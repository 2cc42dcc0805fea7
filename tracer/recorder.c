#include "tracer/recorder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "net/clock.h"

enum {
    ALLOWANCE_BYTES = 4 << 10, /* what a thread takes from the shared budget at a time */
    STRING_OVERHEAD = 48,
};

/* Outlives its thread, whose spans may be in use elsewhere; a later thread takes it over. */
typedef struct PodprofThread {
    Recorder *recorder;
    atomic_bool vacant;
    GMutex lock; /* guards the rest; contended only as a capture stops */
    uint32_t capture;
    int64_t allowance;
    uint64_t dropped;
    ThreadLog log;
} Thread;

struct Recorder {
    RecorderSwitch *state;
    pthread_key_t current_thread;
    GMutex threads_lock;
    VEC(Thread *) threads;

    int64_t budget_bytes;
    _Atomic int64_t bytes_left;
    uint32_t captures;
    Instant start;
};

/* Half the cost of clock_now(), which reads both clocks. */
static int64_t steady_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static void vacate(void *thread)
{
    ((Thread *)thread)->vacant = true;
}

Recorder *recorder_new(int64_t budget_bytes, GError **error)
{
    Recorder *recorder = g_new(Recorder, 1);
    *recorder = (Recorder){.budget_bytes = budget_bytes};
    recorder->state = mmap(NULL, sizeof *recorder->state, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (recorder->state != MAP_FAILED) {
        madvise(recorder->state, sizeof *recorder->state, MADV_WIPEONFORK);
        errno = pthread_key_create(&recorder->current_thread, vacate);
        if (!errno)
            return recorder;
        munmap(recorder->state, sizeof *recorder->state);
    }
    fail_errno(error, "cannot set up the tracer");
    g_free(recorder);
    return NULL;
}

void recorder_free(Recorder *recorder)
{
    if (!recorder)
        return;
    G_GNUC_UNUSED g_auto(Recording) unwanted = recorder_stop(recorder);
    pthread_key_delete(recorder->current_thread);
    VEC_EACH(thread, &recorder->threads)
        g_free(*thread);
    VEC_FREE(&recorder->threads);
    munmap(recorder->state, sizeof *recorder->state);
    g_free(recorder);
}

const RecorderSwitch *recorder_switch(const Recorder *recorder)
{
    return recorder->state;
}

void recorder_start(Recorder *recorder, int level)
{
    recorder->bytes_left = recorder->budget_bytes;
    recorder->start = clock_now();
    recorder->state->capture = ++recorder->captures;
    recorder->state->level = level;
}

Recording recorder_stop(Recorder *recorder)
{
    recorder->state->level = 0;
    recorder->state->capture = 0;
    Recording recording = {.start_ns = recorder->start.wall};
    g_mutex_lock(&recorder->threads_lock);
    VEC_EACH(each, &recorder->threads) {
        Thread *thread = *each;
        g_mutex_lock(&thread->lock);
        if (thread->capture)
            VEC_PUSH(&recording.threads, thread->log);
        recording.dropped += thread->dropped;
        thread->capture = thread->allowance = thread->dropped = 0;
        thread->log = (ThreadLog){0};
        g_mutex_unlock(&thread->lock);
    }
    g_mutex_unlock(&recorder->threads_lock);
    recording.stop_ns = recorder->start.wall + (steady_ns() - recorder->start.steady);
    return recording;
}

void recording_clear(Recording *recording)
{
    VEC_EACH(log, &recording->threads) {
        VEC_FREE(&log->spans);
        VEC_FREE(&log->stats);
        g_hash_table_destroy(log->strings);
    }
    VEC_FREE(&recording->threads);
}

/* A thread that takes over a buffer within a capture continues its line. */
static Thread *adopt_thread(Recorder *recorder)
{
    Thread *thread = NULL;
    g_mutex_lock(&recorder->threads_lock);
    VEC_EACH(each, &recorder->threads)
        if (!thread && atomic_exchange(&(*each)->vacant, false))
            thread = *each;
    if (!thread) {
        thread = g_new0(Thread, 1);
        thread->recorder = recorder;
        VEC_PUSH(&recorder->threads, thread);
    }
    g_mutex_unlock(&recorder->threads_lock);
    pthread_setspecific(recorder->current_thread, thread);
    return thread;
}

static bool afford(Thread *thread, int64_t bytes)
{
    if (thread->allowance < bytes) {
        int64_t part = MAX(bytes, ALLOWANCE_BYTES);
        if (thread->recorder->bytes_left < part) {
            thread->dropped++;
            return false;
        }
        thread->recorder->bytes_left -= part;
        thread->allowance += part;
    }
    thread->allowance -= bytes;
    return true;
}

/* The log's copy of `text`, or NULL if there is no room. */
static const char *intern(Thread *thread, const char *text)
{
    char *copy = g_hash_table_lookup(thread->log.strings, text);
    if (!copy && afford(thread, strlen(text) + STRING_OVERHEAD)) {
        copy = g_strdup(text);
        g_hash_table_add(thread->log.strings, copy);
    }
    return copy;
}

static void open_log(Thread *thread, uint32_t capture)
{
    thread->capture = capture;
    thread->log.thread_id = syscall(SYS_gettid); /* glibc 2.28 has no gettid() */
    prctl(PR_GET_NAME, thread->log.thread_name);
    thread->log.strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

PodprofSpan recorder_begin(Recorder *recorder, const char *name)
{
    Thread *thread = pthread_getspecific(recorder->current_thread);
    if (!thread)
        thread = adopt_thread(recorder);
    PodprofSpan span = {0};
    g_mutex_lock(&thread->lock);
    uint32_t capture = recorder->state->capture;
    if (capture && !thread->capture)
        open_log(thread, capture);
    if (capture && (name = intern(thread, name)) && afford(thread, sizeof(RecordedSpan))) {
        span = (PodprofSpan){thread, capture, thread->log.spans.count};
        VEC_PUSH(&thread->log.spans, (RecordedSpan){name, steady_ns() - recorder->start.steady});
    }
    g_mutex_unlock(&thread->lock);
    return span;
}

/* The span's record with its thread locked, or NULL if its capture is over. */
static RecordedSpan *lock_span(PodprofSpan span)
{
    Thread *thread = span.thread;
    if (thread->recorder->state->capture != span.capture)
        return NULL;
    g_mutex_lock(&thread->lock);
    if (thread->capture == span.capture)
        return &thread->log.spans.at[span.index];
    g_mutex_unlock(&thread->lock);
    return NULL;
}

void recorder_annotate(PodprofSpan span, RecordedStat stat)
{
    Thread *thread = span.thread;
    RecordedSpan *record = lock_span(span);
    if (!record)
        return;
    if ((stat.key = intern(thread, stat.key)) &&
        (stat.type != RECORDED_TEXT || (stat.text = intern(thread, stat.text))) &&
        afford(thread, sizeof stat)) {
        stat.previous = record->last_stat;
        VEC_PUSH(&thread->log.stats, stat);
        record->last_stat = thread->log.stats.count;
    }
    g_mutex_unlock(&thread->lock);
}

void recorder_end(PodprofSpan span)
{
    RecordedSpan *record = lock_span(span);
    if (!record)
        return;
    record->end_ns = steady_ns() - span.thread->recorder->start.steady;
    g_mutex_unlock(&span.thread->lock);
}
