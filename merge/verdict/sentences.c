#include "merge/verdict/sentences.h"

#include "merge/verdict/advice.h"
#include "proto/message.h"

enum { NAMES_SAID = 4, FINDINGS_SAID = 5, OBSERVATIONS_SAID = 2, CAUSE_CHARACTERS = 80 };

static char *say_names(char **names, size_t count, Arena *arena)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t said = count > NAMES_SAID ? NAMES_SAID - 1 : count;
    for (size_t i = 0; i < said; i++)
        g_string_append_printf(text, "%s%s", !i ? "" : i + 1 == count ? " and " : ", ", names[i]);
    if (said < count)
        g_string_append_printf(text, " and %zu more", count - said);
    return arena_strdup(arena, text->str);
}

/* C++ kernel names run to thousands of characters. */
static const char *shortened(const char *name, Arena *arena)
{
    if (g_utf8_strlen(name, -1) <= CAUSE_CHARACTERS || !g_utf8_validate(name, -1, NULL))
        return name;
    return arena_printf(arena, "%.*s...",
                        (int)(g_utf8_offset_to_pointer(name, CAUSE_CHARACTERS) - name), name);
}

/* Like "in load_batch (train.py:12)". */
static char *say_place(const Podprof__Finding *finding, Arena *arena)
{
    static const char *const places[] = {
        [CAUSE(UNTRACED)] = "in",
        [CAUSE(TF_DATA_STAGE)] = "waiting for the tf.data stage",
        [CAUSE(INPUT)] = "waiting for input in",
        [CAUSE(ANNOTATION)] = "in",
        [CAUSE(OP)] = "in the op",
        [CAUSE(KERNEL)] = "on the device, in",
        [CAUSE(COPY)] = "copying, in",
        [CAUSE(STARVED)] = "being",
        [CAUSE(COLLECTIVE)] = "in",
        [CAUSE(COMPILE)] = "compiling",
        [CAUSE(PROGRAM)] = "around the program",
        [CAUSE(GC)] = "in",
        [CAUSE(PYTHON)] = "in",
    };
    return arena_printf(arena, finding->where[0] ? "%s %s (%s)" : "%s %s%s",
                        places[finding->cause_kind], shortened(finding->cause, arena),
                        finding->where);
}

static char *say_cause(const Podprof__Finding *finding, Arena *arena)
{
    double extra_ms = finding->evidence->cause_extra_ms;
    const char *who = finding->pattern == PATTERN(MOVING) ? "The late host"
                      : finding->n_traces > 1             ? "The slowest"
                                                          : "It";
    if (finding->cause_kind == CAUSE(UNTRACED))
        return "The extra time is in no traced event.";
    if (finding->cause_kind == CAUSE(STARVED))
        return arena_printf(arena, "%s is %s, for %.3g ms a step more than its peers.", who,
                            finding->cause, extra_ms);
    return arena_printf(arena, "%s spends %.*f ms more than its peers %s.", who,
                        extra_ms < 10 ? 2 : extra_ms < 100, extra_ms, say_place(finding, arena));
}

static char *say_hosts(const Podprof__Finding *finding, Arena *arena)
{
    char *who = say_names(finding->traces, finding->n_traces, arena);
    return finding->n_nodes ? arena_printf(arena, "%s on %s", who,
                                           say_names(finding->nodes, finding->n_nodes, arena))
                            : who;
}

static char *say_cost(const Podprof__Finding *finding, Arena *arena)
{
    return arena_printf(arena, "%.*f ms a step (%.0f%%)", finding->cost_ms_per_step < 1 ? 3 : 1,
                        finding->cost_ms_per_step, 100 * finding->cost_share);
}

static char *say_occurrences(const Podprof__Evidence *evidence, Arena *arena)
{
    if (evidence->occurrences == 1)
        return arena_printf(arena,
                            " It was seen once and cost %.1f ms; how often it comes is not known.",
                            evidence->occurrence_ms);
    return evidence->occurrences
               ? arena_printf(arena, " It was seen %u times, and cost %.1f ms each time.",
                              evidence->occurrences, evidence->occurrence_ms)
               : "";
}

static char *say_straggler(const Podprof__Finding *finding, Arena *arena)
{
    const Podprof__Evidence *evidence = finding->evidence;
    char *who = say_hosts(finding, arena), *cost = say_cost(finding, arena);
    if (finding->pattern == PATTERN(MOVING))
        return arena_printf(arena,
                            "A delay moves from host to host (%s) and slows the job by %s. %s", who,
                            cost, say_cause(finding, arena));
    if (finding->n_devices)
        who = arena_printf(arena, "%s (%s)", who,
                           say_names(finding->devices, finding->n_devices, arena));
    bool is_one = finding->n_traces == 1;
    return arena_printf(arena, "%s slow%s the job by %s, and %s late in %u of %u steps. %s", who,
                        is_one ? "s" : "", cost, is_one ? "is" : "are", evidence->steps_late,
                        evidence->steps_compared, say_cause(finding, arena));
}

static char *say_input_bound(const Podprof__Finding *finding, Arena *arena)
{
    char *place =
        finding->cause_kind == CAUSE(TF_DATA_STAGE)
            ? arena_printf(arena, "on the tf.data stage %s", finding->cause)
        : finding->cause_kind == CAUSE(COPY)
            ? say_place(finding, arena)
            : say_place(&(Podprof__Finding){.cause = finding->cause, .where = finding->where},
                        arena);
    return arena_printf(arena, "Every host waits for input, for at least %s, mostly %s.%s",
                        say_cost(finding, arena), place, say_occurrences(finding->evidence, arena));
}

static char *say_stalled(const Podprof__Finding *finding, Arena *arena)
{
    return arena_printf(
        arena,
        "The job stopped stepping for the last %.1f s of the window. %s%s This is a "
        "hang, a long compile or save, or the end of the job.",
        finding->evidence->occurrence_ms / 1000, say_hosts(finding, arena),
        finding->n_traces ? " stopped first." : "The traces do not show who stopped first.");
}

static char *say_finding(const Podprof__Finding *finding, Arena *arena)
{
    switch (finding->kind) {
    case KIND(STRAGGLER):
        return say_straggler(finding, arena);
    case KIND(INPUT_BOUND):
        return say_input_bound(finding, arena);
    case KIND(STALLED):
        return say_stalled(finding, arena);
    case KIND(COMMUNICATION_BOUND):
        return arena_printf(arena,
                            "The job is communication-bound: even the host that waits least spends "
                            "%s in collectives, mostly in %s.",
                            say_cost(finding, arena), shortened(finding->cause, arena));
    case KIND(SLOW_LINK):
        return arena_printf(arena,
                            "A slow link costs %s: %s takes %.3g ms longer in some groups than in "
                            "like ones. %s.",
                            say_cost(finding, arena), shortened(finding->cause, arena),
                            finding->evidence->cause_extra_ms,
                            finding->n_traces ? arena_printf(arena, "The slow groups share %s",
                                                             say_hosts(finding, arena))
                                              : "The traces cannot place it");
    default:
        return arena_printf(arena, "Every host loses %s outside training, mostly %s.%s",
                            say_cost(finding, arena), say_place(finding, arena),
                            say_occurrences(finding->evidence, arena));
    }
}

static void describe(Podprof__Finding *finding, Arena *arena)
{
    if (!finding->next_step[0])
        finding->next_step = (char *)advice_for(finding);
    char *text = say_finding(finding, arena);
    for (size_t i = 0; i < MIN(finding->evidence->n_hardware, NAMES_SAID); i++)
        text = arena_join(arena, text, " ", finding->evidence->hardware[i]);
    finding->text = arena_join(arena, text, " ", finding->next_step);
}

#define SAY(...) MESSAGE_APPEND(arena, verdict, summary, arena_printf(arena, __VA_ARGS__))

void sentences_write(Podprof__Verdict *verdict, Arena *arena)
{
    for (size_t i = 0; i < verdict->n_findings; i++) {
        describe(verdict->findings[i], arena);
        if (i < FINDINGS_SAID)
            SAY("%s", verdict->findings[i]->text);
    }
    if (verdict->n_findings > FINDINGS_SAID)
        SAY("verdict.json has %zu more.", verdict->n_findings - FINDINGS_SAID);
    if (verdict->cannot_tell[0])
        SAY("We cannot tell whether one host slows the job: %s.", verdict->cannot_tell);
    else if (!verdict->n_findings && verdict->n_observations &&
             verdict->observations[0]->cost_share >= verdict->min_effect)
        SAY("%s",
            "No host is slow again and again in this window; a longer capture may show a pattern.");
    else if (!verdict->n_findings && verdict->n_doubts)
        SAY("%s", "No cause was found, which does not show that the job is healthy.");
    else if (!verdict->n_findings)
        SAY("Nothing stands out: no host steadily costs %.3g%% of the step or more.",
            100 * verdict->min_effect);
    for (size_t i = 0; i < verdict->n_observations; i++) {
        describe(verdict->observations[i], arena);
        if (i < OBSERVATIONS_SAID)
            SAY("Too small or too rare to be a finding: %s",
                say_finding(verdict->observations[i], arena));
    }
    for (size_t i = 0; i < verdict->n_doubts; i++)
        SAY("%s", verdict->doubts[i]);
    if (verdict->n_missing)
        SAY("This leaves out %s.", say_names(verdict->missing, verdict->n_missing, arena));
}
