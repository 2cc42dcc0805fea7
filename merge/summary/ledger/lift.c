#include "merge/summary/ledger/lift.h"

#include "merge/dialect/xla.h"
#include "merge/summary/ledger/writer.h"
#include "merge/summary/time_kind.h"
#include "proto/message.h"

typedef struct {
    LaneWriter lane;
    const Podprof__Core *core;
    size_t next_step;
    uint32_t work, input, idle;
} Lifter;

/* A step's input is taken to come first. Where no collective shows the waiting, its unexplained
 * time is taken to come last. */
static void work_until(Lifter *lifter, int64_t end_ps)
{
    const Podprof__Core *core = lifter->core;
    for (; lifter->next_step < core->n_steps && core->steps[lifter->next_step]->begin_ps < end_ps;
         lifter->next_step++) {
        const Podprof__CoreStep *step = core->steps[lifter->next_step];
        lane_fill(&lifter->lane, core->n_launches ? lifter->work : lifter->idle, step->begin_ps);
        int64_t begin_ps = MAX(step->begin_ps, lifter->lane.end_ns * PS_PER_NS);
        lane_fill(&lifter->lane, lifter->input,
                  MIN(begin_ps + time_input_ps(step->time_ps), end_ps));
        if (!core->n_launches)
            lane_fill(&lifter->lane, lifter->work,
                      step->begin_ps + step->duration_ps - step->time_ps[TIME_UNKNOWN]);
    }
    if (core->n_launches)
        lane_fill(&lifter->lane, lifter->work, end_ps);
}

static Podprof__Lane *lift_core(LedgerWriter *writer, const Podprof__Core *core)
{
    Lifter lifter = {lane_writer_new(writer),
                     core,
                     0,
                     ledger_label(writer, LABEL(WORK), "", ""),
                     ledger_label(writer, LABEL(INPUT), "", ""),
                     ledger_label(writer, LABEL(IDLE), "", "")};
    lane_fill(&lifter.lane, lifter.idle,
              core->n_steps ? core->steps[0]->begin_ps : core->launches[0]->first_start_ps[0]);
    for (uint32_t i = 0; i < core->n_launches; i++) {
        const Podprof__Launch *launch = core->launches[i];
        Span wait = {launch->end_ps - launch->wait_ps, launch->end_ps};
        work_until(&lifter, wait.start_ps);
        wait.start_ps = lifter.lane.end_ns * PS_PER_NS;
        lane_meet(&lifter.lane, i, wait.end_ps);
        lane_add_call(&lifter.lane, (LaneCall){i, launch->names[0], .span = wait});
    }
    if (core->n_steps) {
        const Podprof__CoreStep *last = core->steps[core->n_steps - 1];
        work_until(&lifter, last->begin_ps + last->duration_ps);
    }
    return lifter.lane.lane;
}

Podprof__Ledger *ledger_lift(const Podprof__Profile *profile, Arena *arena)
{
    g_auto(LedgerWriter) writer = ledger_writer_new(arena, 0);
    Podprof__Ledger *ledger = writer.ledger;
    ledger->events_dropped = (profile->ledger && profile->ledger->events_dropped) ||
                             xla_notes_report_drop(profile->warnings, profile->n_warnings) ||
                             xla_notes_report_drop(profile->errors, profile->n_errors);
    for (size_t i = 0; i < profile->n_cores; i++) {
        const Podprof__Core *core = profile->cores[i];
        if (core->is_sparse_core || !(core->n_steps || core->n_launches))
            continue;
        Podprof__Lane *lane = lift_core(&writer, core);
        lane->core = i;
        MESSAGE_APPEND(arena, ledger, cores, lane);
    }
    return ledger;
}
