#include "merge/summary/device/device_kind.h"

#define DEVICE_KIND_ADDRESS(name) &name##_device,
static const DeviceKind *const kinds[] = {DEVICE_KINDS(DEVICE_KIND_ADDRESS)};

const DeviceKind *device_kind_of(const Plane *plane)
{
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (kinds[i]->plane_kinds & (1u << plane->kind))
            return kinds[i];
    }
    return &cpu_device;
}
