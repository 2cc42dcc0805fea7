#include "collector/core/headline.h"

#include <stdbool.h>

#define KIND(name) PODPROF__FINDING__KIND__##name

char *headline_of_verdict(Arena *arena, const Podprof__Verdict *verdict)
{
    bool is_doubtful =
        *verdict->cannot_tell || verdict->n_doubts ||
        (verdict->n_observations && verdict->observations[0]->cost_share >= verdict->min_effect);
    if (!verdict->n_findings)
        return is_doubtful ? "cannot tell" : "nothing stands out";
    const Podprof__Finding *first = verdict->findings[0];
    const ProtobufCEnumValue *kind =
        protobuf_c_enum_descriptor_get_value(&podprof__finding__kind__descriptor, first->kind);
    g_autoptr(GString) text = g_string_ascii_down(g_string_new(kind ? kind->name : "slow"));
    if (first->n_traces && (first->kind == KIND(STRAGGLER) || first->kind == KIND(SLOW_LINK))) {
        g_string_append_printf(text, " %s", first->traces[0]);
        if (first->n_traces > 1)
            g_string_append_printf(text, " and %zu more", first->n_traces - 1);
    }
    if (first->kind != KIND(STALLED))
        g_string_append_printf(text, ", %.0f%%", 100 * first->cost_share);
    return arena_strdup(arena, text->str);
}
