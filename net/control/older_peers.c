#include "net/control/older_peers.h"

/* Release 0.1 gives a target's condition only as a word. */
static void fill_in_targets(TargetStatus *const *targets, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (TargetCondition known = TARGET_CONDITION(OK);
             !targets[i]->condition && known <= TARGET_CONDITION(FAILED); known++) {
            if (g_str_equal(targets[i]->state, target_condition_name(known)))
                targets[i]->condition = known;
        }
    }
}

/* It says that a target was idle only in a cause, with this phrase. */
static void fill_in_idle(TargetCondition *condition, const char *cause)
{
    if (!*condition && strstr(cause, " is idle: "))
        *condition = TARGET_CONDITION(IDLE);
}

void envelope_fill_in_new_fields(Envelope *in)
{
    if (in->body_case == BODY(STATUS)) {
        fill_in_targets(in->status->targets, in->status->n_targets);
        for (size_t i = 0; i < in->status->n_reports; i++)
            fill_in_idle(&in->status->reports[i]->target_condition, in->status->reports[i]->cause);
    } else if (in->body_case == BODY(READY)) {
        fill_in_targets(in->ready->targets, in->ready->n_targets);
    } else if (in->body_case == BODY(REPORT)) {
        fill_in_idle(&in->report->target_condition, in->report->cause);
    } else if (in->body_case == BODY(REPLY) && in->reply->kind_case == REPLY(RESULT)) {
        const Podprof__Manifest *manifest = in->reply->result->manifest;
        for (size_t i = 0; i < manifest->n_traces; i++)
            fill_in_idle(&manifest->traces[i]->target_condition, manifest->traces[i]->cause);
    }
}
