#include "worker/core/target.h"

TargetCondition target_outcome_condition(TargetOutcome outcome)
{
    static const TargetCondition conditions[] = {
        [TARGET_OK] = TARGET_CONDITION(OK),
        [TARGET_DOWN] = TARGET_CONDITION(DOWN),
        [TARGET_BUSY] = TARGET_CONDITION(BUSY),
        [TARGET_IDLE] = TARGET_CONDITION(IDLE),
        [TARGET_DIED] = TARGET_CONDITION(DIED),
        [TARGET_HUNG] = TARGET_CONDITION(HUNG),
        [TARGET_CANNOT_WRITE] = TARGET_CONDITION(CANNOT_WRITE),
        [TARGET_FAILED] = TARGET_CONDITION(FAILED),
    };
    return outcome == TARGET_UNKNOWN ? TARGET_CONDITION(UNKNOWN) : conditions[outcome];
}

const char *target_outcome_name(TargetOutcome outcome)
{
    return target_condition_name(target_outcome_condition(outcome));
}
