#include "worker/host/gpus.h"

#include "net/clock.h"

#define TIMEOUT (20 * SECOND)

/* NVML's bits for the reasons. */
enum { POWER_CAP = 0x4, HARDWARE_SLOWDOWN = 0x8, HEAT = 0x20 | 0x40, POWER_BRAKE = 0x80 };

Child *gpus_ask(Loop *loop, ChildDone *done, void *context)
{
    g_autofree char *program = g_find_program_in_path("nvidia-smi");
    const ChildRequest request = {
        .program = program,
        .argv =
            (const char *const[]){"nvidia-smi", "--query-gpu=index,clocks_throttle_reasons.active",
                                  "--format=csv,noheader", NULL},
        .timeout_ns = TIMEOUT,
    };
    return program ? child_start(loop, &request, done, context) : NULL;
}

/* Heat and the brake also set the bit for any slowdown by the hardware. */
static const char *reason_of(guint64 bits)
{
    return bits & HEAT                ? "heat"
           : bits & POWER_BRAKE       ? "the power brake"
           : bits & HARDWARE_SLOWDOWN ? "a hardware slowdown"
           : bits & POWER_CAP         ? "the power cap"
                                      : NULL;
}

GpuThrottling gpus_read_answer(const char *output)
{
    GpuThrottling result = {0};
    g_auto(GStrv) lines = g_strsplit(output, "\n", 0);
    for (char **line = lines; *line; line++) {
        char *rest;
        unsigned index = (unsigned)g_ascii_strtoull(*line, &rest, 10);
        guint64 bits = g_str_has_prefix(rest, ", 0x") ? g_ascii_strtoull(rest + 2, NULL, 16) : 0;
        if (!reason_of(bits))
            continue;
        g_autofree char *part = g_strdup_printf("%sGPU %u held back by %s",
                                                *result.text ? ", " : "", index, reason_of(bits));
        g_strlcat(result.text, part, sizeof result.text);
        result.is_unwell |= bits & (HEAT | POWER_BRAKE | HARDWARE_SLOWDOWN);
    }
    return result;
}
