/* What a moment of a step was spent on. Where several apply at once, the later one here wins. */
#pragma once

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
