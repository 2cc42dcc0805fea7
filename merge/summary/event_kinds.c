/* What kind of work an event is. */
#include "merge/dialect/xla.h"
#include "merge/summary/summarizer.h"

/* The first TPU category, so that every type starts with it. */
static const char unknown[] = "unknown";

TimeKind tpu_time_kind(const char *category)
{
    static const TimeKind kinds[] = {
        [XLA_COMPUTE] = TIME_COMPUTE_32,
        [XLA_COLLECTIVE] = TIME_COLLECTIVE,
        [XLA_FROM_HOST] = TIME_DEVICE_WAIT_HOST,
        [XLA_TO_HOST] = TIME_DEVICE_TO_HOST,
        [XLA_BETWEEN_DEVICES] = TIME_DEVICE_TO_DEVICE,
    };
    return kinds[xla_category_work(category)];
}

/* JAX names an instruction after its primitive, as psum.7, so only the module has the opcode. */
static void find_cpu_collectives(Summarizer *summarizer)
{
    const Trace *trace = summarizer->trace;
    g_autofree bool *judged = g_new0(bool, trace->types.count);
    VEC_EACH(line, &summarizer->host->lines) {
        if (!(line->flags & EVENT_HLO_OP))
            continue;
        LINE_EACH(event, trace, line) {
            if (!(event->flags & EVENT_HLO_OP) || judged[event->type])
                continue;
            const char *name = event_name(trace, event);
            uint64_t program = event_integer(trace, summarizer->host, event, STAT_PROGRAM_ID);
            const char *opcode = programs_opcode(summarizer->programs, program, name);
            summarizer->collective_types[event->type] = xla_is_collective(opcode ?: name);
            judged[event->type] = true;
        }
    }
}

static void find_tpu_categories(Summarizer *summarizer, const Plane *plane)
{
    Names *names = &summarizer->tpu_categories;
    for (uint32_t i = plane->first_type; i < plane->end_type; i++) {
        Stat stat = stat_find(type_stats(plane, &summarizer->trace->types.at[i]), "hlo_category");
        Wire text = stat.kind ? stat.text : wire_over(unknown, strlen(unknown));
        summarizer->tpu_category_of_type[i] =
            names_intern(names, summarizer->arena, text.at, wire_size(text));
        summarizer->collective_types[i] = xla_is_collective(tpu_category(summarizer, i));
    }
}

void find_kinds_of_types(Summarizer *summarizer)
{
    const Trace *trace = summarizer->trace;
    summarizer->collective_types = arena_array(summarizer->arena, bool, trace->types.count);
    summarizer->tpu_category_of_type = arena_array(summarizer->arena, uint32_t, trace->types.count);
    names_intern(&summarizer->tpu_categories, summarizer->arena, unknown, strlen(unknown));
    VEC_EACH(core, &summarizer->cores) {
        const Plane *plane = core->plane;
        if (runs_on_cpu(summarizer))
            find_cpu_collectives(summarizer);
        else if (plane->kind != PLANE_GPU)
            find_tpu_categories(summarizer, plane);
        for (uint32_t i = plane->first_type; plane->kind == PLANE_GPU && i < plane->end_type; i++)
            summarizer->collective_types[i] =
                dialects_is_collective_kernel(trace->types.at[i].name);
    }
}

static bool mentions_16_bits(const char *text, size_t size)
{
    static const char *const words[] = {"half", "fp16", "bf16", "bfloat16"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (memmem(text, size, words[i], strlen(words[i])))
            return true;
    }
    return false;
}

TimeKind gpu_time_kind(const Summarizer *summarizer, const Plane *plane, const Event *event)
{
    switch (event_info(summarizer->grouping, event)->op_kind) {
    case OP_COPY_TO_DEVICE:
        return TIME_HOST_TO_DEVICE;
    case OP_COPY_TO_HOST:
        return TIME_DEVICE_TO_HOST;
    case OP_COPY_ON_DEVICE:
        return TIME_DEVICE_TO_DEVICE;
    default:
        break;
    }
    if (is_collective(summarizer, event))
        return TIME_COLLECTIVE;
    KnownStats stats;
    event_known_stats(summarizer->trace, plane, event, &stats);
    Wire shape = stats_text(&stats, STAT_SHAPE);
    const char *name = event_name(summarizer->trace, event);
    bool narrow = wire_done(&shape) ? mentions_16_bits(name, strlen(name))
                                    : mentions_16_bits((const char *)shape.at, wire_size(shape));
    return narrow ? TIME_COMPUTE_16 : TIME_COMPUTE_32;
}

Wire innermost_hlo_op(const KnownStats *stats)
{
    Wire name = stats_text(stats, STAT_HLO_OP);
    const uint8_t *colon = wire_done(&name) ? NULL : memrchr(name.at, ':', wire_size(name));
    return colon ? (Wire){colon + 1, name.end} : name;
}

/* Recorders before 2021 called it "level 0". */
Wire framework_op(const KnownStats *stats)
{
    return stats_text(stats, stats_have(stats, STAT_TF_OP) ? STAT_TF_OP : STAT_LEVEL_0);
}

int64_t event_self_ps(const Trace *trace, const Event *event)
{
    int64_t self_ps = event->duration_ps;
    const Event *end = trace->events + event->after;
    for (const Event *child = event + 1; child < end; child = trace->events + child->after) {
        if (!(child->flags & EVENT_ASYNC))
            self_ps -= child->duration_ps;
    }
    return MAX(self_ps, 0);
}
