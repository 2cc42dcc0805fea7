/* What the worker asks of a target, and what it can hear back. A target is one training process, or
 * stands for several, its members, which may come and go. */
#pragma once

#include "net/control/control.h"
#include "proto/line_shares.h"

typedef struct {
    const char *label, *address;
} TargetSpec;

typedef enum {
    TARGET_UNKNOWN = -1, /* not probed yet */
    TARGET_OK,
    TARGET_DOWN,         /* nothing listens */
    TARGET_BUSY,         /* another capture holds the profiler */
    TARGET_IDLE,         /* the capture worked and recorded nothing */
    TARGET_DIED,         /* the connection broke during the call */
    TARGET_HUNG,         /* it accepted the connection and did not answer in time */
    TARGET_CANNOT_WRITE, /* the target, or we, could not store the trace */
    TARGET_FAILED,       /* anything else, such as a port that is not a profiler's */
} TargetOutcome;

/* The same as the collector is told it. */
TargetCondition target_outcome_condition(TargetOutcome outcome);
/* The word that users see, such as "ok" or "cannot-write". */
const char *target_outcome_name(TargetOutcome outcome);

typedef struct {
    const char *label;
    TargetOutcome outcome;
    const char *message;
    int64_t lead_ms; /* how long before a window it must be asked */
    TraceFormat format;
    uint32_t rank, world_size; /* the size is 0 if they are not known */
} TargetMember;

/* Valid during the callback. */
typedef struct {
    TargetOutcome outcome;
    const char *message; /* names the target, the cause and the next step; "" for TARGET_OK */
    /* When recording began, for traces that do not say: the later of the requested start and the
     * moment that the request was sent. Unix time on this host's clock. */
    int64_t origin_ns;
    /* Of a probe. A target that has members records through them alone. */
    const TargetMember *members;
    size_t member_count;
    TraceFormat format; /* of a target that has no members */
    LineShares lines;   /* of a capture that sampled stacks */
} TargetResult;

typedef struct {
    /* Unix time on this host's clock; 0 is now. The call may be made long before: it holds the
     * request back until shortly before the start, because a target cannot abort its own wait. */
    int64_t start_ns;
    int64_t duration_ms;
    /* KEY=VALUE strings as net/profiler/options.h reads them; NULL-terminated, or NULL. */
    const char *const *options;
    /* Where the trace goes; it appears whole, and only for TARGET_OK. Syncing it would stall the
     * loop, and is left to the caller. TensorFlow writes the file itself, in a temporary directory
     * beside this path, which it must be able to see. */
    const char *path;
    /* The whole trace must have come this long after the window, however slowly it arrives. 0 gives
     * two minutes. A target that sends nothing and ignores probes for 10 s is hung sooner. */
    int64_t export_timeout_ms;
    const char *member; /* its label, or NULL for a target that has none */
} TargetRequest;
