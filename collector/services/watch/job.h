/* One job under watch. Each part below has a file of its name. */
#pragma once

#include "collector/services/watch/journal.h"
#include "collector/services/watch/pace.h"
#include "collector/services/watch/round.h"

typedef struct WatchedJob WatchedJob;

/* Gets the result, or else why there is none. */
typedef void CaptureDone(WatchedJob *job, const Podprof__RunResult *result, const char *problem,
                         Instant now);

typedef struct {
    int64_t request_id; /* of the one that goes on, or 0 */
    CaptureDone *done;
    bool timed_one_began;
    unsigned timed_tries;
    int64_t first_step_at, next_timed_try, next_automatic;
} CaptureState;

typedef struct {
    int64_t excused_until; /* silence before this steady time does not count */
    int64_t threshold_passed_ns;
    double longest_gap_ms;
} HangState;

typedef struct {
    int64_t news_at;    /* when a failure that is not yet explained was first heard of, or 0 */
    int64_t settled_ns; /* ends before this have been dealt with */
} DeathState;

typedef struct {
    enum { PACE_USUAL, PACE_SUSPECT, PACE_SAMPLING, PACE_CAPTURING } stage;
    Pace pace;
    int64_t pace_began_ns, next_suspicion, next_baseline;
    Slowing slowing;
    Arena *arena; /* of the next two */
    Incident *draft;
    struct Suspects *suspects;
    Arena *baseline_arena;
    GHashTable *baseline; /* a rank's full name to its LineShares, from when the pace was usual */
} SlowdownState;

/* For `podprof stacks`. Times are steady. */
typedef struct {
    int64_t asked_at, read_at;
    Arena *arena;
    Podprof__PodStacks *stacks;
} AskedStacks;

struct WatchedJob {
    char *name;
    const ServiceLink *link;
    WatchSettings settings;
    WatchedHosts hosts;
    Journal journal;
    Round round;
    CaptureState captures;
    HangState hang;
    DeathState death;
    SlowdownState slowdown;
    AskedStacks asked;
    int64_t steps_seen;
    int64_t notice_sent;
};

/* `jobs_dir` is LOGDIR/podprof/jobs. */
WatchedJob *job_new(const ServiceLink *link, const char *jobs_dir, const char *name);
void job_free(WatchedJob *job);

/* Takes the arena, which holds the digest. */
void job_take_digest(WatchedJob *job, const HostStatus *from, Arena *arena, const Digest *digest,
                     Instant now);
void job_advance(WatchedJob *job, Instant now);
/* Whether it has something to finish that its log should get. */
bool job_is_busy(const WatchedJob *job);
/* Whether nothing is left of it but its files. */
bool job_is_over(const WatchedJob *job);
