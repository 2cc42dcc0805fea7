/* A job that exists only as arithmetic, behind real Watchers. Its ranks step together. */
#pragma once

#include "worker/services/watch/watcher.h"

#define MADE_UP_CULPRIT_LINE "data.py:7"

typedef enum { FAULT_NONE, FAULT_HANG, FAULT_DEATH, FAULT_SLOWDOWN } MadeUpFault;

typedef struct MadeUpJob MadeUpJob;
struct MadeUpJob {
    WatchSettings settings;
    unsigned world_size, culprit;
    double (*step_ms)(MadeUpJob *job, int64_t step); /* without the fault */
    MadeUpFault fault;
    int64_t fault_step;
    int64_t hang_ns; /* how long a hang lasts */
    double slowdown; /* 0.2 for steps that take 20% longer */
    Instant started;
    GRand *random;
    GArray *step_ends; /* steady times */
};

/* One host's part of it. */
typedef struct {
    MadeUpJob *job;
    unsigned first_rank, ranks;
    Watcher *watcher;
    int64_t now, steps_sent, sampled_at;
    GPtrArray *log; /* takes the notices' texts; may be NULL */
} MadeUpHost;

/* A watched job of steps of 500 ms, with 2% noise, that starts now. */
void made_up_job_init(MadeUpJob *job, unsigned world_size, uint32_t seed, Instant now);
void made_up_job_clear(MadeUpJob *job);
/* A factor around 1, with that standard deviation. */
double made_up_noise(GRand *random, double deviation);
/* When the step before the fault ended, in Unix time. */
int64_t made_up_fault_ns(const MadeUpJob *job);
int64_t made_up_steps_by(const MadeUpJob *job, int64_t wall_ns);

void made_up_host_attach(MadeUpHost *host, Worker *worker, int64_t now);
/* Call it before each worker_advance(). */
void made_up_host_advance(MadeUpHost *host, int64_t now);

/* What a round would find on that rank. */
RankStacks *made_up_stacks(const MadeUpJob *job, unsigned rank, bool has_struck, Arena *arena);
