/* Makes a C or C++ program a target for podprof, XProf and TensorBoard.
 *
 *     PodprofTracer *tracer = podprof_tracer_start("127.0.0.1:9012", NULL);
 *     for (int64_t step = 0; step < steps; step++) {
 *         PODPROF_SCOPE(podprof_begin_step(tracer, step));
 *         ...
 *     }
 *     podprof_tracer_stop(tracer);
 *
 * Spans may be used from any thread, though not from signal handlers. Strings are copied. Nothing
 * is recorded between captures, with a NULL tracer, or in a forked child. A span appears in a trace
 * if it begins and ends within the capture. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct PodprofTracer PodprofTracer;

/* Its members are private. */
typedef struct {
    struct PodprofThread *thread;
    uint32_t capture, index;
} PodprofSpan;

/* Serves captures at HOST:PORT from a thread of its own. Port 0 takes a free port. There is no
 * authentication, so prefer 127.0.0.1. On failure returns NULL and, if `error` is not NULL, sets it
 * to a message for free(). */
PodprofTracer *podprof_tracer_start(const char *address, char **error);

int podprof_tracer_port(const PodprofTracer *tracer);

/* Drops any capture and frees the tracer. No thread may use it, or its spans, from then on. */
void podprof_tracer_stop(PodprofTracer *tracer);

/* Any stretch of work. One named "name:Type", such as "layer1:MatMul", counts as an op. */
PodprofSpan podprof_begin(PodprofTracer *tracer, const char *name);

/* The same, recorded only if the capture's host_tracer_level is at least `level`, from 1 to 3.
 * Captures ask for 2 by default; all other spans have level 1. */
PodprofSpan podprof_begin_detail(PodprofTracer *tracer, const char *name, int level);

/* One training step. All hosts must give it the same number. Under `podprof run`, which finds the
 * tracer's port by itself, these are the steps that are watched. */
PodprofSpan podprof_begin_step(PodprofTracer *tracer, int64_t number);

/* A collective op such as "gradients:AllReduce", with its wait for the other hosts. All who take
 * part in this one call must give the same `key`, and no other call may have it. */
PodprofSpan podprof_begin_collective(PodprofTracer *tracer, const char *name, int64_t key);

/* The step's wait for its input. */
PodprofSpan podprof_begin_input(PodprofTracer *tracer);

/* One call to a stage of the input pipeline. `path` leads from the last stage to this one: "Batch"
 * pulls from "Batch::Map", within its own span, and that from "Batch::Map::TFRecord". */
PodprofSpan podprof_begin_stage(PodprofTracer *tracer, const char *path);

/* Attach a value to a span that has not ended. */
void podprof_set_int(PodprofSpan span, const char *key, int64_t value);
void podprof_set_double(PodprofSpan span, const char *key, double value);
void podprof_set_text(PodprofSpan span, const char *key, const char *value);

void podprof_end(PodprofSpan span);

#pragma GCC visibility pop

/* Ends the span when the enclosing block is left. */
#define PODPROF_SCOPE(span) PODPROF_NAMED_SCOPE(PODPROF_JOIN(podprof_scope_, __COUNTER__), span)
/* The same, declaring `variable` for podprof_set_int() and its kin. */
#define PODPROF_NAMED_SCOPE(variable, span)                                                        \
    __attribute__((cleanup(podprof_end_scope), unused)) PodprofSpan variable = (span)

#define PODPROF_JOIN(a, b) PODPROF_JOIN_EXPANDED(a, b)
#define PODPROF_JOIN_EXPANDED(a, b) a##b

static inline void podprof_end_scope(const PodprofSpan *span)
{
    if (span->thread)
        podprof_end(*span);
}

#ifdef __cplusplus
}
#endif
