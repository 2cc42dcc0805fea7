/* Tells when a job's steps have become slower than its own past. It is given nothing but their
 * lengths. Checkpoints, evaluation and spikes are few and long, so every test here is one that a
 * few long steps cannot pass. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PACE_BLOCKS = 300 };

/* Under async dispatch, steps come in bursts and only a whole burst's length means anything. Very
 * short steps are taken together too. */
typedef struct {
    double ms;
    int64_t steps;
    int64_t ended_ns;
} StepBlock;

/* All zeros is a job with no past. */
typedef struct {
    StepBlock blocks[PACE_BLOCKS]; /* oldest first */
    size_t count;
    StepBlock open;
    double mean_ms; /* of the latest steps */
    int64_t blocks_seen, mean_is_stale_until;
    double best_ms;       /* the lowest that the usual step has been */
    int64_t near_best_ns; /* when it was last near that */
} Pace;

typedef struct {
    double usual_ms;
    int64_t since_ns;
} Slowing;

/* `ended_ns` is Unix time. True every few steps, when the questions below are worth asking. */
bool pace_add(Pace *pace, double step_ms, int64_t ended_ns);

/* 0 until the job has a past. */
double pace_usual_ms(const Pace *pace);
/* The mean of the steps since then, or of the latest if those are many, pauses aside. 0 if none. */
double pace_recent_ms(const Pace *pace, int64_t since_ns);

bool pace_find_slowing(const Pace *pace, Slowing *slowing);
/* Whether the latest steps are still clearly slower than `usual_ms`, or are like it again. Between
 * the two, neither holds. */
bool pace_is_still_slow(const Pace *pace, double usual_ms);
bool pace_has_recovered(const Pace *pace, double usual_ms);

/* Makes the slow steps the job's past, so that only a further slowing is found. */
void pace_accept(Pace *pace, const Slowing *slowing);
void pace_forget_all_but_latest(Pace *pace);
