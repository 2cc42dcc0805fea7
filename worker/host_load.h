/* How loaded this host was during a window, from the kernel's counters at its two ends. */
#pragma once

#include <glib.h>

#include "proto/podprof/manifest.pb-c.h"

/* The counters of the host and of each target's process. */
typedef struct HostSampler HostSampler;

/* Finds the processes that listen on `addresses` (HOST:PORT, NULL-terminated). That walks /proc and
 * can take tens of milliseconds, so call it before the window. Never fails. */
HostSampler *host_sampler_new(const char *const *addresses);
void host_sampler_free(HostSampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostSampler, host_sampler_free)

/* Call these as the window opens and as it closes. A second stop is ignored. */
void host_sampler_start(HostSampler *sampler);
void host_sampler_stop(HostSampler *sampler);

/* Initializes `load` for addresses[target]. What could not be measured is -1. */
void host_sampler_load(const HostSampler *sampler, size_t target, Podprof__HostLoad *load);
