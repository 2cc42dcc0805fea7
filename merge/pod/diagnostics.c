/* What a reader must know to trust the results: everything missing or doubtful, by name. */
#include "common/text.h"
#include "merge/pod/stages.h"
#include "proto/message.h"

#define NOTE(pod, list, ...) VEC_PUSH(&(pod)->list, arena_printf((pod)->arena, __VA_ARGS__))

/* The same remark about many traces is made once, with all their names. */
typedef struct {
    Names remarks;
    GPtrArray *names; /* a GString for each remark */
} Remarks;

static void free_string(void *string)
{
    g_string_free(string, TRUE);
}

static void remark(Pod *pod, Remarks *remarks, const PodTrace *trace, const char *text)
{
    uint32_t position = names_intern(&remarks->remarks, pod->arena, text, strlen(text));
    if (!remarks->names)
        remarks->names = g_ptr_array_new_with_free_func(free_string);
    if (position == remarks->names->len)
        g_ptr_array_add(remarks->names, g_string_new(trace->name));
    else
        g_string_append_printf(remarks->names->pdata[position], ", %s", trace->name);
}

static void flush(Pod *pod, Remarks *remarks, Notes *notes)
{
    for (size_t i = 0; i < remarks->remarks.texts.count; i++)
        VEC_PUSH(notes,
                 arena_printf(pod->arena, "%s: %s", ((GString *)remarks->names->pdata[i])->str,
                              remarks->remarks.texts.at[i]));
    names_clear(&remarks->remarks);
    g_clear_pointer(&remarks->names, g_ptr_array_unref);
}

typedef struct {
    Remarks info, warnings, errors;
} AllRemarks;

#define REMARK(list, ...) remark(pod, &all->list, trace, arena_printf(pod->arena, __VA_ARGS__))

static void remark_on_steps(Pod *pod, AllRemarks *all, const PodTrace *trace)
{
    const Podprof__Profile *profile = trace->profile;
    size_t lacking = pod->steps.count - profile->n_steps;
    if (!profile->n_steps) {
        REMARK(warnings, "no steps, because %s", profile->step_note);
        return;
    }
    if (profile->step_source == PODPROF__PROFILE__STEP_SOURCE__INFERRED)
        REMARK(info, "nothing marks the steps; they are inferred from %s", profile->step_note);
    if (profile->malformed_steps)
        REMARK(info, "%u incomplete step%s left out", profile->malformed_steps,
               plural(profile->malformed_steps));
    if (trace->numbers_defy_time)
        REMARK(warnings, "%s",
               "its steps are paired by number, but ran at another time than the other traces'; "
               "either its clock is off or it is from another capture");
    if (trace->steps_unpaired)
        REMARK(warnings, "%s",
               "its steps share no launch, number or time with the other traces', so "
               "they are listed apart; check that all traces are from one capture");
    else if (lacking)
        REMARK(info, "%zu of the pod's %zu steps did not fall within the window", lacking,
               pod->steps.count);
}

static void remark_on_trace(Pod *pod, AllRemarks *all, const PodTrace *trace)
{
    const Podprof__Profile *profile = trace->profile;
    for (size_t i = 0; i < profile->n_errors; i++)
        remark(pod, &all->errors, trace, profile->errors[i]);
    for (size_t i = 0; i < profile->n_warnings; i++)
        remark(pod, &all->warnings, trace, profile->warnings[i]);
    if (trace->checksum_differs)
        REMARK(warnings, "%s", "it is not the trace that the manifest lists: the checksums differ");
    if (trace->clock == CLOCK_ESTIMATED)
        REMARK(
            info,
            "its clock is off by %+.3f ms, judging by the ends of collectives, and was corrected",
            trace->clock_offset_ns / 1e6);
    if (trace->first_core < trace->end_core)
        remark_on_steps(pod, all, trace);
    else
        REMARK(warnings, "it has no device trace, unlike its peers, and gives no steps; %s",
               profile->n_errors
                   ? arena_printf(pod->arena, "its profiler said: %s", profile->errors[0])
               : profile->n_warnings
                   ? arena_printf(pod->arena, "its profiler said: %s", profile->warnings[0])
                   : "unless it is a coordinator, check its device tracer");
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static void find_absent_ranks(Pod *pod)
{
    enum { MAX_TEXT_BYTES = 200 };
    g_autofree uint32_t *ranks = g_new(uint32_t, pod->traces.count + 1);
    uint32_t count = 0, world_size = 0, absent = 0;
    VEC_EACH(trace, &pod->traces) {
        if (trace->profile->rank < trace->profile->world_size)
            ranks[count++] = trace->profile->rank;
        world_size = MAX(world_size, trace->profile->world_size);
    }
    ranks[count++] = world_size;
    SORT(ranks, count, compare_ranks);
    g_autoptr(GString) list = g_string_new(NULL);
    for (uint32_t i = 0, first = 0; i < count; first = ranks[i++] + 1) {
        absent += MAX(ranks[i], first) - first;
        if (ranks[i] <= first || g_str_has_suffix(list->str, "..."))
            continue;
        g_string_append(list, list->len ? ", " : "");
        if (list->len > MAX_TEXT_BYTES)
            g_string_append(list, "...");
        else
            g_string_append_printf(list, ranks[i] - first > 1 ? "%u-%u" : "%u", first,
                                   ranks[i] - 1);
    }
    /* A trace that gives no rank, or could not be read, may be any of them. */
    if (absent <= pod->traces.count - (count - 1) + pod->inputs->absent.count)
        return;
    pod->absent_ranks = arena_printf(pod->arena, "rank%s %s", plural(absent), list->str);
    NOTE(pod, warnings, "The job has %u ranks, and there is no trace of %s.", world_size,
         pod->absent_ranks);
}

void pod_diagnose(Pod *pod)
{
    find_absent_ranks(pod);
    VEC_EACH(absence, &pod->inputs->absent)
        NOTE(pod, errors, "%s is left out: %s", absence->name, absence->cause);
    if (pod->step_pairing != PAIRED_NOTHING)
        NOTE(pod, info, "Steps are paired by %s.", pairing_name(pod->step_pairing));
    if (pod->launch_pairing_ambiguous)
        NOTE(pod, warnings, "%s",
             "The pairing of collectives is ambiguous: the hosts' clocks differ, nobody measured "
             "them, "
             "and the steps are unnumbered and alike. Capture with podprof, or number the steps.");
    AllRemarks all = {0};
    VEC_EACH(trace, &pod->traces)
        remark_on_trace(pod, &all, trace);
    flush(pod, &all.info, &pod->info);
    flush(pod, &all.warnings, &pod->warnings);
    flush(pod, &all.errors, &pod->errors);
}

Xprof__Diagnostics *pod_diagnostics(const Pod *pod, Arena *arena)
{
    Xprof__Diagnostics *out = MESSAGE_NEW(arena, xprof__diagnostics);
    VEC_EACH(text, &pod->info)
        MESSAGE_APPEND(arena, out, info, *text);
    VEC_EACH(text, &pod->warnings)
        MESSAGE_APPEND(arena, out, warnings, *text);
    VEC_EACH(text, &pod->errors)
        MESSAGE_APPEND(arena, out, errors, *text);
    return out;
}
