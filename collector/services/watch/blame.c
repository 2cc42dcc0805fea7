#include "collector/services/watch/blame.h"

#include "collector/services/watch/words.h"

#define KIND(name) PODPROF__FINDING__KIND__##name
#define CAUSE(name) PODPROF__FINDING__CAUSE_KIND__##name
/* Of the lost time, what a finding must cost to be its cause, and not something that was before. */
#define PART_OF_LOSS 0.4

static bool names_culprits(const Podprof__Finding *finding)
{
    return finding && (finding->kind == KIND(STRAGGLER) || finding->kind == KIND(SLOW_LINK));
}

static bool finding_names(const Podprof__Finding *finding, const char *name)
{
    bool found = false;
    for (size_t i = 0; names_culprits(finding) && i < finding->n_traces; i++)
        found |= g_str_equal(finding->traces[i], name);
    return found;
}

static const Podprof__Finding *find_cause(const Incident *incident, const Podprof__Verdict *verdict)
{
    double lost_share = 1 - incident->usual_step_time_ms / incident->step_time_ms;
    const Podprof__Finding *cause = NULL;
    for (size_t i = 0; verdict && i < verdict->n_findings; i++) {
        const Podprof__Finding *finding = verdict->findings[i];
        if (finding->cost_share >= PART_OF_LOSS * lost_share &&
            (!cause || (names_culprits(finding) && !names_culprits(cause))))
            cause = finding;
    }
    return cause;
}

/* Ranks that wait in a call which is not known as a wait differ from the slow ones just as much.
 * So the verdict chooses among the suspects, and without it they must not be everybody. */
static const Suspect *name_suspects(Incident *incident, const Suspects *suspects,
                                    const Podprof__Finding *cause, Arena *arena)
{
    const Suspect *clearest = NULL;
    bool any_confirmed = false;
    for (size_t i = 0; i < suspects->count; i++)
        any_confirmed |= finding_names(cause, suspects->at[i].name);
    bool are_few = 2 * suspects->count < suspects->ranks_sampled ||
                   (!names_culprits(cause) && suspects->count < suspects->ranks_sampled);
    for (size_t i = 0; i < suspects->count; i++) {
        const Suspect *suspect = &suspects->at[i];
        if (any_confirmed ? !finding_names(cause, suspect->name) : !are_few)
            continue;
        clearest = clearest ?: suspect;
        MESSAGE_APPEND(arena, incident, traces, suspect->name);
    }
    return clearest;
}

static const Suspect *find_helper(const Suspects *suspects, const Podprof__Finding *cause)
{
    for (size_t i = 0; i < suspects->helper_count; i++) {
        if (finding_names(cause, suspects->helpers[i].name))
            return &suspects->helpers[i];
    }
    return NULL;
}

/* What a line does not show by itself. */
static void describe_kind(GString *text, const Podprof__Finding *cause, const char *rank)
{
    if (!finding_names(cause, rank))
        return;
    if (cause->cause_kind == CAUSE(COMPILE))
        g_string_append_printf(text, " It compiles there. %s", cause->next_step);
    else if (cause->cause_kind == CAUSE(GC))
        g_string_append_printf(text, " It collects garbage there. %s", cause->next_step);
}

static void describe_cause(GString *text, Incident *incident, const Suspects *suspects,
                           const Podprof__Finding *cause, Arena *arena)
{
    const Suspect *suspect = name_suspects(incident, suspects, cause, arena);
    const Suspect *common = &suspects->common, *helper = find_helper(suspects, cause);
    if (suspect) {
        incident->where = suspect->line->where;
        g_string_append_printf(text, " %s spend%s %s a step more than the other ranks in %s.",
                               words_for_names(arena, incident->traces, incident->n_traces),
                               incident->n_traces == 1 ? "s" : "",
                               words_for_time(arena, suspect->excess * incident->step_time_ms),
                               words_for_line(arena, suspect->line));
        describe_kind(text, cause, suspect->name);
    } else if (helper) {
        MESSAGE_APPEND(arena, incident, traces, helper->name);
        incident->where = helper->line->where;
        g_string_append_printf(text,
                               " %s is late. What is new there is %s, which may keep the GIL or "
                               "the CPU from the training thread.",
                               helper->name, words_for_line(arena, helper->line));
    } else if (common->line && !names_culprits(cause)) {
        incident->where = common->line->where;
        g_string_append_printf(text, " %s %s a step more than before in %s.",
                               suspects->ranks_sampled == 1 ? "It spends" : "Most ranks spend",
                               words_for_time(arena, common->excess * incident->step_time_ms),
                               words_for_line(arena, common->line));
    } else if (cause) {
        for (size_t i = 0; names_culprits(cause) && i < cause->n_traces; i++)
            MESSAGE_APPEND(arena, incident, traces, cause->traces[i]);
        incident->where = cause->where;
        g_string_append_printf(text, " The capture finds: %s", cause->text);
    } else {
        g_string_append(text, " No rank or line stands out.");
    }
}

void blame_slowdown(Incident *incident, const Suspects *suspects, const Podprof__RunResult *capture,
                    const char *problem, Arena *arena)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "Since %s, steps take %s, up %.0f%% from %s.",
                    words_for_moment(arena, incident->since_ns),
                    words_for_time(arena, incident->step_time_ms),
                    100 * (incident->step_time_ms / incident->usual_step_time_ms - 1),
                    words_for_time(arena, incident->usual_step_time_ms));
    describe_cause(text, incident, suspects,
                   find_cause(incident, capture ? capture->verdict : NULL), arena);
    if (*suspects->shortfall)
        g_string_append_printf(text, " %s.", suspects->shortfall);
    if (capture) {
        const Podprof__Manifest *manifest = capture->manifest;
        incident->run = manifest->run;
        for (size_t i = 0; i < manifest->n_traces; i++)
            incident->run_bytes += manifest->traces[i]->size_bytes;
        problem = manifest->state == RUN_STATE(FAILED) ? manifest->cause : NULL;
    }
    if (problem)
        g_string_append_printf(text, " There is no capture: %s.", problem);
    else if (capture)
        g_string_append_printf(text, " The report: %s/podprof/report.html", capture->directory);
    incident->text = arena_strdup(arena, text->str);
}
