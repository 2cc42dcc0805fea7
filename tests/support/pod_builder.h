/* Pods for tests, made from summaries that are written by hand. Everything lives in `arena`. */
#pragma once

#include "merge/pod/pod.h"

#define MS INT64_C(1000000000) /* in picoseconds */

/* One host's window on a job whose steps each end in a collective, at one instant on all hosts. */
typedef struct {
    int first, count; /* the job's steps that it recorded; the window opens with `first` */
    int64_t clock_ms; /* how far its clock is ahead */
    bool measured;    /* a capture measured that, to 1 ms */
    bool numbered;    /* its steps have the job's numbers, plus `renumbered` */
    int64_t renumbered;
    bool launch_ids; /* they hold across hosts */
    bool no_launches;
    bool even; /* every step takes 100 ms, instead of 100 to 116 */
    bool cpu;  /* instead of one GPU */
} TestHost;

typedef struct {
    Input input;
    Podprof__Summary *summary;
} TestTrace;

/* From the start of the job's step 0, with uneven steps. */
int64_t job_step_start_ps(int step);

/* The traces are named host0, host1 and so on. Their tables of ops and kernels are empty. */
TestTrace *test_traces(Arena *arena, const TestHost *hosts, size_t count);
/* The caller frees the pod. */
Pod *test_pod(Arena *arena, const TestTrace *traces, size_t count);

#define HOSTS(...) (TestHost[]){__VA_ARGS__}, sizeof((TestHost[]){__VA_ARGS__}) / sizeof(TestHost)
Pod *test_pod_of(Arena *arena, const TestHost *hosts, size_t count);
