/* Where each process counts its own program ids, as on CPUs and GPUs, hosts can give one id, and
 * even one name, to different programs. */
#include "merge/pod/programs.h"

#include <inttypes.h>

#include "merge/dialect/xla.h"

/* The keys of Pod.program_positions: the first program of an id and a name, and then its rivals. */
#define RIVAL_OF(first) (UINT64_C(1) << 32 | (first))

static PodProgram *add(Pod *pod, const PodProgram *wanted, const char *rival_in)
{
    PodProgram *program = arena_copy(pod->arena, wanted, sizeof *wanted);
    program->label = arena_printf(pod->arena, "%s(%" PRIu64 ")%s%s", wanted->name, wanted->id,
                                  rival_in ? "@" : "", rival_in ?: "");
    program->position = pod->programs.count;
    VEC_PUSH(&pod->programs, program);
    return program;
}

const PodProgram *pod_add_program(Pod *pod, PodProgram wanted, const char *trace)
{
    uint32_t name = names_intern(&pod->names, pod->arena, wanted.name, strlen(wanted.name));
    wanted.name = pod->names.texts.at[name];
    size_t next = pod->programs.count;
    uint32_t position = index_add(&pod->program_positions, wanted.id, name, next);
    PodProgram *first = position == next ? add(pod, &wanted, NULL) : pod->programs.at[position];
    first->outline_hash = first->outline_hash ?: wanted.outline_hash;
    first->has_hlo |= wanted.has_hlo;
    if (!wanted.outline_hash || wanted.outline_hash == first->outline_hash)
        return first;
    position = index_add(&pod->program_positions, wanted.outline_hash, RIVAL_OF(position), next);
    return position == next ? add(pod, &wanted, trace) : pod->programs.at[position];
}

char *pod_command_buffer_advice(const Pod *pod, Arena *arena)
{
    double hidden_ps = 0;
    VEC_EACH(op, &pod->device_ops.ops)
        hidden_ps += xla_is_command_buffer(op->metrics->name) ? op->metrics->self_time_ps : 0;
    if (!hidden_ps)
        return NULL;
    return arena_printf(
        arena,
        "%.3g%% of the op time is in XLA's command buffers, whose kernels do not "
        "name their ops. To see the ops, add --xla_gpu_enable_command_buffer= (with "
        "no value) to the job's XLA_FLAGS and capture again; launches may then be "
        "slower.",
        100 * hidden_ps / MAX(pod->device_ops.totals.total_op_time_ps, hidden_ps));
}
