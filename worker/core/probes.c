/* What the worker knows of its targets, and when it asks them again. */
#include "worker/core/state.h"

/* Every capture probes afresh, so these only keep `podprof hosts` current. */
#define PROBE_INTERVAL_WHILE_UP (20 * SECOND)
#define PROBE_INTERVAL_WHILE_DOWN (5 * SECOND)

static TargetStatus *new_status(Arena *arena, const TargetSpec *spec, const TargetMember *member)
{
    TargetStatus *status = MESSAGE_NEW(arena, podprof__target_status);
    status->label = arena_strdup(arena, member->label ?: spec->label);
    status->address = (char *)spec->address;
    status->state = (char *)target_outcome_name(member->outcome);
    status->condition = target_outcome_condition(member->outcome);
    status->cause = cause_new(arena, member->message);
    status->is_member = member->label != NULL;
    status->lead_ms = member->lead_ms;
    status->format = member->format;
    status->rank = member->rank;
    status->world_size = member->world_size;
    return status;
}

void probes_set_result(Worker *worker, size_t index, const TargetResult *result)
{
    ProbedTarget *target = &worker->targets[index];
    const TargetMember whole = {NULL, result->outcome, result->message, .format = result->format};
    arena_free(target->arena);
    target->arena = arena_new();
    target->count = MAX(result->member_count, 1);
    target->statuses = arena_array(target->arena, TargetStatus *, target->count);
    for (size_t i = 0; i < target->count; i++)
        target->statuses[i] = new_status(target->arena, &worker->config.targets[index],
                                         result->member_count ? &result->members[i] : &whole);
}

size_t probes_list_statuses(const Worker *worker, TargetStatus *statuses[MAX_TARGETS])
{
    size_t count = 0;
    for (size_t i = 0; i < worker->config.target_count; i++) {
        for (size_t j = 0; j < worker->targets[i].count; j++)
            statuses[count++] = worker->targets[i].statuses[j];
    }
    return count;
}

static void probe_target(Worker *worker, size_t index)
{
    if (!worker->targets[index].probing)
        worker->io.probe(worker->context, index);
    worker->targets[index].probing = true;
}

void probes_ask_all(Worker *worker)
{
    for (size_t i = 0; i < worker->config.target_count; i++)
        probe_target(worker, i);
}

/* The collector takes no more than MAX_TARGETS from a host, and no label twice. */
static bool members_fit(const Worker *worker, size_t index, const TargetResult *result)
{
    size_t count = result->member_count;
    bool clashes = false;
    for (size_t i = 0; i < worker->config.target_count && result->member_count; i++) {
        count += i == index ? 0 : worker->targets[i].count;
        for (size_t j = 0; i != index && j < result->member_count; j++)
            clashes |= g_str_equal(result->members[j].label, worker->config.targets[i].label);
    }
    return count <= MAX_TARGETS && !clashes;
}

static const TargetStatus *find_status(const ProbedTarget *target, const char *label)
{
    for (size_t i = 0; i < target->count; i++) {
        if (g_str_equal(target->statuses[i]->label, label))
            return target->statuses[i];
    }
    return NULL;
}

/* Returns whether there is any. */
static bool log_changes(Worker *worker, const ProbedTarget *before, const ProbedTarget *now)
{
    bool any = before->count != now->count;
    for (size_t i = 0; i < now->count; i++) {
        const TargetStatus *status = now->statuses[i], *old = find_status(before, status->label);
        if (old && old->condition == status->condition)
            continue;
        any = true;
        if (status->condition == TARGET_CONDITION(OK))
            worker_log(worker, "the target %s answers",
                       status->is_member ? status->label : status->address);
        else
            worker_log(worker, "%s", status->cause);
    }
    return any;
}

void worker_probed(Worker *worker, size_t index, const TargetResult *result)
{
    static const TargetResult too_many = {
        TARGET_FAILED, "this host has over 64 ranks and targets, or a target labelled like a rank; "
                       "run a worker for each job"};
    ProbedTarget *target = &worker->targets[index], before = *target;
    G_GNUC_UNUSED g_autoptr(Arena) old_statuses = g_steal_pointer(&target->arena);
    probes_set_result(worker, index, members_fit(worker, index, result) ? result : &too_many);
    bool is_up = true;
    for (size_t i = 0; i < target->count; i++)
        is_up &= target->statuses[i]->condition == TARGET_CONDITION(OK);
    target->probing = false;
    target->next_probe =
        worker_now(worker).steady + (is_up ? PROBE_INTERVAL_WHILE_UP : PROBE_INTERVAL_WHILE_DOWN);
    if (log_changes(worker, &before, target))
        worker->next_status = 0;
}

int64_t probes_advance(Worker *worker, Instant now)
{
    int64_t next = NEVER;
    if (recording_is_active(worker))
        return next;
    for (size_t i = 0; i < worker->config.target_count; i++) {
        if (now.steady >= worker->targets[i].next_probe)
            probe_target(worker, i);
        if (!worker->targets[i].probing)
            next = MIN(next, worker->targets[i].next_probe);
    }
    return next;
}
