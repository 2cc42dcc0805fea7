#include "merge/verdict/sentences.h"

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

static char *say_cause(const Podprof__Finding *finding, Arena *arena)
{
    static const char *const places[] = {
        [PODPROF__FINDING__CAUSE_KIND__TF_DATA_STAGE] = "waiting for the tf.data stage",
        [PODPROF__FINDING__CAUSE_KIND__INPUT] = "waiting for input in",
        [PODPROF__FINDING__CAUSE_KIND__ANNOTATION] = "in",
        [PODPROF__FINDING__CAUSE_KIND__OP] = "in the op",
        [PODPROF__FINDING__CAUSE_KIND__KERNEL] = "on the device, in",
        [PODPROF__FINDING__CAUSE_KIND__COPY] = "copying, in",
    };
    double extra_ms = finding->evidence->cause_extra_ms;
    if (finding->cause_kind == PODPROF__FINDING__CAUSE_KIND__UNTRACED)
        return "The extra time is in no traced event; annotate the step's parts, or capture with "
               "the Python tracer on.";
    if (finding->cause_kind == PODPROF__FINDING__CAUSE_KIND__STARVED)
        return arena_printf(arena,
                            "It is %s, for %.3g ms a step more than its peers; look for other "
                            "processes or a low quota.",
                            finding->cause, extra_ms);
    return arena_printf(arena, "It spends %.3g ms more than its peers %s %s.", extra_ms,
                        places[finding->cause_kind], shortened(finding->cause, arena));
}

static char *say_straggler(const Podprof__Finding *finding, const char *cost, Arena *arena)
{
    const Podprof__Evidence *evidence = finding->evidence;
    char *who = say_names(finding->traces, finding->n_traces, arena);
    if (finding->n_nodes)
        who = arena_printf(arena, "%s on %s", who,
                           say_names(finding->nodes, finding->n_nodes, arena));
    if (finding->pattern == PODPROF__FINDING__PATTERN__MOVING)
        return arena_printf(arena,
                            "A delay moves from host to host (%s) and slows the job by %s. %s", who,
                            cost, say_cause(finding, arena));
    if (finding->n_devices)
        who = arena_printf(arena, "%s (%s)", who,
                           say_names(finding->devices, finding->n_devices, arena));
    return arena_printf(arena, "%s slows the job by %s, and is late in %u of %u steps. %s", who,
                        cost, evidence->steps_late, evidence->steps_compared,
                        say_cause(finding, arena));
}

static char *say_finding(const Podprof__Finding *finding, Arena *arena)
{
    char *cost =
        arena_printf(arena, "%.*f ms a step (%.0f%%)", finding->cost_ms_per_step < 1 ? 3 : 1,
                     finding->cost_ms_per_step, 100 * finding->cost_share);
    if (finding->kind == PODPROF__FINDING__KIND__STRAGGLER)
        return say_straggler(finding, cost, arena);
    if (finding->kind == PODPROF__FINDING__KIND__COMMUNICATION_BOUND)
        return arena_printf(arena,
                            "The job is communication-bound: even the host that waits least spends "
                            "%s in collectives, mostly in %s.",
                            cost, shortened(finding->cause, arena));
    if (finding->cause_kind == PODPROF__FINDING__CAUSE_KIND__TF_DATA_STAGE)
        return arena_printf(
            arena, "Every host waits for input, for at least %s, mostly on the tf.data stage %s.",
            cost, finding->cause);
    return arena_printf(arena, "Every host waits for input, for at least %s.", cost);
}

#define SAY(...) MESSAGE_APPEND(arena, verdict, summary, arena_printf(arena, __VA_ARGS__))

void sentences_write(Podprof__Verdict *verdict, Arena *arena)
{
    for (size_t i = 0; i < verdict->n_findings; i++) {
        verdict->findings[i]->text = say_finding(verdict->findings[i], arena);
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
    else if (!verdict->n_findings)
        SAY("Nothing stands out: no host steadily costs %.3g%% of the step or more.",
            100 * verdict->min_effect);
    for (size_t i = 0; i < verdict->n_observations; i++) {
        verdict->observations[i]->text = say_finding(verdict->observations[i], arena);
        if (i < OBSERVATIONS_SAID)
            SAY("Too small or too rare to be a finding: %s", verdict->observations[i]->text);
    }
    if (verdict->n_missing)
        SAY("This leaves out %s.", say_names(verdict->missing, verdict->n_missing, arena));
}
