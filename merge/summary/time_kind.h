/* What a moment of a step was spent on. Where several apply at once, the later one here wins. */
#pragma once

#include <stdint.h>

typedef enum {
    TIME_UNKNOWN,
    TIME_HOST_COMPUTE,
    TIME_COMPILE,
    TIME_HOST_TO_HOST,
    TIME_HOST_TO_DEVICE,
    TIME_KERNEL_LAUNCH,
    TIME_COLLECTIVE,
    TIME_HOST_WAIT_INPUT,
    TIME_DEVICE_TO_DEVICE,
    TIME_DEVICE_TO_HOST,
    TIME_COMPUTE_32,
    TIME_COMPUTE_16,
    TIME_DEVICE_WAIT_HOST, /* a TPU's infeed */
    TIME_KIND_COUNT,
} TimeKind;

/* Copies to the device, waits for input, and a TPU's infeed, from times by TimeKind. */
static inline int64_t time_input_ps(const int64_t *time_ps)
{
    return time_ps[TIME_HOST_WAIT_INPUT] + time_ps[TIME_HOST_TO_DEVICE] +
           time_ps[TIME_DEVICE_WAIT_HOST];
}
