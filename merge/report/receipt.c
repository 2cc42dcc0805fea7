/* What was captured, what is missing, and how good the clocks are. */
#include "merge/report/sections.h"

#define NS_IN_MS 1e6
enum { MAX_NOTES = 50 };

static char *const clock_names[] = {
    [CLOCK_ASSUMED] = "assumed", [CLOCK_MEASURED] = "measured", [CLOCK_ESTIMATED] = "estimated"};

/* The record's status is left out: it changes as raw traces arrive, after the page is written. */
static void describe_host(Podprof__Report__Host *host, const PodTrace *trace, Arena *arena)
{
    host->name = trace->name;
    host->cores = trace->end_core - trace->first_core;
    host->steps = trace->profile->n_steps;
    host->window_ms = trace->profile->window_ps / PS_PER_MS;
    host->start_ms = trace->shift_ps / PS_PER_MS;
    host->events = trace->profile->event_count;
    host->clock = clock_names[trace->clock];
    host->clock_offset_ms = trace->clock_offset_ns / NS_IN_MS;
    host->clock_bound_ms = trace->clock_bound_ns / NS_IN_MS;
    const Podprof__TraceRecord *record = trace->input->record;
    if (!record)
        return;
    host->size_bytes = record->size_bytes;
    host->remark = report_shorten(record->cause, arena);
    host->node = record->node;
    host->load = record->load;
}

static Podprof__Report__Notes *list_notes(const Notes *notes, size_t first, Arena *arena)
{
    Podprof__Report__Notes *out = MESSAGE_NEW(arena, podprof__report__notes);
    for (size_t i = first; i < notes->count; i++) {
        if (out->n_texts < MAX_NOTES)
            MESSAGE_APPEND(arena, out, texts, notes->at[i]);
        else
            out->left_out++;
    }
    return out;
}

void report_add_receipt(Podprof__Report *report, const Pod *pod, Arena *arena)
{
    const Podprof__Manifest *manifest = pod->inputs->manifest;
    if (manifest) {
        report->run = manifest->run;
        report->job = manifest->job;
        report->requested_ms = manifest->duration_ms;
    }
    report->start_unix_ms = pod->origin_ns / NS_IN_MS;
    report->device_type = pod->device_type;
    report->has_devices = pod->hardware > XPROF__HARDWARE_TYPE__CPU_ONLY;
    VEC_EACH(trace, &pod->traces)
        describe_host(MESSAGE_ADD(arena, report, hosts, podprof__report__host), trace, arena);
    VEC_EACH(absence, &pod->inputs->absent) {
        Podprof__Report__Absence *out =
            MESSAGE_ADD(arena, report, absent, podprof__report__absence);
        out->name = absence->name;
        out->cause = absence->cause;
    }
    /* The first errors repeat the absences. */
    report->errors = list_notes(&pod->errors, pod->inputs->absent.count, arena);
    report->warnings = list_notes(&pod->warnings, 0, arena);
    report->info = list_notes(&pod->info, 0, arena);
}
