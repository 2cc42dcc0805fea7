#include "merge/summary/group_calls.h"

#define DIRECTION(name) PODPROF__COLLECTIVE_OP__DIRECTION__##name

static Podprof__CollectiveOp__Direction direction_of(const char *opcode)
{
    return g_str_equal(opcode, "send")        ? DIRECTION(SEND)
           : g_str_equal(opcode, "recv")      ? DIRECTION(RECEIVE)
           : g_str_equal(opcode, "send-recv") ? DIRECTION(EITHER)
                                              : DIRECTION(GROUP);
}

/* In the others, a rank that has done its part need not wait for the rest. */
static bool ends_at_once(const char *opcode)
{
    static const char *const opcodes[] = {"all-reduce", "all-gather", "reduce-scatter", "barrier",
                                          NULL};
    return g_strv_contains(opcodes, opcode);
}

static void add_facts(Collectives *found, const CollectiveCall *call, const char *opcode,
                      StatCursor stats)
{
    Arena *arena = found->summarizer->arena;
    Podprof__CollectiveOp *facts =
        MESSAGE_ADD(arena, found->summarizer->profile, collective_ops, podprof__collective_op);
    facts->module = found->modules.texts.at[call->module];
    facts->name = found->names.texts.at[call->name];
    facts->opcode = arena_strdup(arena, opcode);
    facts->direction = direction_of(opcode);
    facts->operand_bytes = MAX(stat_number(stat_find(stats, "operand_bytes")), 0);
    facts->group_size = facts->direction ? 2 : stat_find(stats, "group_size").bits;
    facts->group_kind = text_from_wire(arena, stat_find(stats, "process_group_kind").text);
}

static char *text_of(StatCursor stats, const char *name)
{
    Wire text = stat_find(stats, name).text;
    return wire_done(&text) ? g_strdup("") : g_strndup((const char *)text.at, wire_size(text));
}

CollectiveCall group_call_name(Collectives *found, const Plane *plane, const Event *event)
{
    StatCursor stats = event_stats(found->summarizer->trace, plane, event);
    g_autofree char *opcode = text_of(stats, "collective_opcode");
    g_autofree char *group = text_of(stats, "process_group");
    bool is_message = direction_of(opcode) != DIRECTION(GROUP);
    g_autofree char *module = g_strconcat(group, is_message && group[0] ? ", " : "",
                                          is_message ? "point to point" : "", NULL);
    CollectiveCall call = {.name =
                               collectives_name(found, stat_find(stats, "collective_call").text),
                           .module = collectives_module(found, wire_of_text(module)),
                           .of_group = true,
                           .group_is_known = group[0],
                           .is_message = is_message,
                           .ends_at_once = ends_at_once(opcode)};
    size_t known = found->described.count;
    if (index_add(&found->described, call.module, call.name, known) == known)
        add_facts(found, &call, opcode, stats);
    return call;
}

void group_calls_add_of_host(Collectives *found)
{
    const Summarizer *summarizer = found->summarizer;
    VEC_EACH(wait, &summarizer->grouping->collective_waits) {
        CollectiveCall call = group_call_name(found, wait->plane, wait->call);
        call.span = wait->span;
        call.ready_before_ps = MAX(wait->span.start_ps - wait->call->start_ps, 0);
        call.step = step_of_event(summarizer, wait->call);
        call.run =
            summarizer->profile->hardware > XPROF__HARDWARE_TYPE__CPU_ONLY ? wait->call->group : 0;
        VEC_PUSH(&found->calls, call);
    }
}

void group_calls_judge_launches(const Trace *trace, const CoreSource *core)
{
    bool has_subgroups = trace->process_groups > 1;
    VEC_EACH(call, &core->calls)
        has_subgroups |= call->is_message;
    VEC_EACH(call, &core->calls) {
        Podprof__Launch *launch = core->out->launches[call->launch];
        /* Subgroups, such as each stage's of a pipeline, look alike unless they are named. */
        if (call->of_group && call->span.end_ps == launch->end_ps)
            launch->ends_apart = !call->ends_at_once || (has_subgroups && !call->group_is_known);
    }
}
