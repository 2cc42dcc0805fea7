#include "worker/core/target.h"

const char *target_outcome_name(TargetOutcome outcome)
{
    static const char *const names[] = {
        [TARGET_OK] = "ok",
        [TARGET_DOWN] = "down",
        [TARGET_BUSY] = "busy",
        [TARGET_IDLE] = "idle",
        [TARGET_DIED] = "died",
        [TARGET_HUNG] = "hung",
        [TARGET_CANNOT_WRITE] = "cannot-write",
        [TARGET_FAILED] = "failed",
    };
    return outcome == TARGET_UNKNOWN ? "unknown" : names[outcome];
}
