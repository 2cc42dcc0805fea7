#include "merge/summary/origins.h"

#include "merge/dialect/python.h"
#include "merge/summary/device/gpu.h"

/* The NAME of NAME:TYPE. XLA's kernels on a GPU all carry the op "XlaModule:". */
static char *scope_of_op(Arena *arena, Wire text)
{
    char *name = dialects_parse_op(arena, text_from_wire(arena, text)).name;
    return g_str_equal(name, "XlaModule") ? "" : name;
}

/* A TPU's ops are described once, with their type. */
static OpOrigin tpu_origin(const Summarizer *summarizer, const Plane *plane, const Event *event)
{
    Arena *arena = summarizer->arena;
    const EventType *type = &summarizer->trace->types.at[event->type];
    StatCursor stats = type_stats(plane, type);
    OpOrigin origin =
        programs_origin(summarizer->programs, arena, stat_find(stats, "program_id").bits,
                        type->display_name[0] ? type->display_name : type->name);
    if (!*origin.scope)
        origin.scope = scope_of_op(arena, stat_find(stats, "tf_op").text);
    /* The recorder's stack may begin at either end, so its own choice of a line comes first. */
    char *source = python_user_line(arena, stat_find(stats, "source").text);
    if (*source || !*origin.where)
        origin.where =
            *source ? source : python_user_line(arena, stat_find(stats, "source_stack").text);
    return origin;
}

OpOrigin event_origin(const Summarizer *summarizer, const Plane *plane, const Event *event)
{
    if (plane->kind >= PLANE_TPU)
        return tpu_origin(summarizer, plane, event);
    Arena *arena = summarizer->arena;
    KnownStats stats;
    event_known_stats(summarizer->trace, plane, event, &stats);
    OpOrigin origin = {"", ""};
    if (stats_have(&stats, STAT_HLO_OP)) {
        origin =
            programs_origin(summarizer->programs, arena, stats_integer(&stats, STAT_PROGRAM_ID),
                            text_from_wire(arena, innermost_hlo_op(&stats)));
        /* ROCm puts the word "kernel" where CUDA's recorder puts the scope. */
        char *name = text_from_wire(arena, stats_text(&stats, STAT_NAME));
        if (!*origin.scope && strchr(name, '/'))
            origin.scope = name;
    }
    if (!*origin.where)
        origin.where = python_user_line(arena, stats_text(&stats, STAT_SOURCE));
    if (!*origin.scope && plane->kind == PLANE_GPU)
        origin.scope = scope_of_op(arena, framework_op(&stats));
    return origin;
}

/* Cuts `scope` back to the whole parts that `other` begins with too. */
static void keep_shared_scope(char *scope, const char *other)
{
    size_t shared = 0;
    for (size_t i = 0;; i++) {
        if ((!scope[i] || scope[i] == '/') && (!other[i] || other[i] == '/'))
            shared = i;
        if (!scope[i] || scope[i] != other[i])
            break;
    }
    scope[shared] = '\0';
}

OpOrigin kernel_origin(const Summarizer *summarizer, const Plane *plane, const GpuUses *uses,
                       uint32_t type)
{
    const GpuUse *heaviest = NULL;
    uint64_t total_ps = 0;
    VEC_EACH(use, &uses->all) {
        if (use->example->type != type)
            continue;
        total_ps += use->time_ps;
        heaviest = heaviest && heaviest->time_ps >= use->time_ps ? heaviest : use;
    }
    if (!heaviest)
        return (OpOrigin){"", ""};
    OpOrigin shared = event_origin(summarizer, plane, heaviest->example);
    if (heaviest->time_ps > total_ps / 2)
        return shared;
    shared.scope = arena_strdup(summarizer->arena, shared.scope);
    /* A few of the others, spread over the program, show what is shared. */
    enum { SAMPLES = 16 };
    uint64_t since_sample_ps = 0;
    VEC_EACH(use, &uses->all) {
        since_sample_ps += use->example->type == type ? use->time_ps : 0;
        if (since_sample_ps <= total_ps / SAMPLES)
            continue;
        since_sample_ps = 0;
        OpOrigin other = event_origin(summarizer, plane, use->example);
        keep_shared_scope(shared.scope, other.scope);
        shared.where = g_str_equal(shared.where, other.where) ? shared.where : "";
    }
    return shared;
}
