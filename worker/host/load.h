/* How loaded this host was during a window, from the kernel's counters at its two ends. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "proto/podprof/manifest.pb-c.h"

/* The counters of the host and of each target's process. */
typedef struct HostSampler HostSampler;

/* `pids` has each target's process, or 0 where that is not known. */
HostSampler *host_sampler_new(const pid_t *pids, size_t count);
void host_sampler_free(HostSampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HostSampler, host_sampler_free)

/* Call these as the window opens and as it closes. A second stop is ignored. */
void host_sampler_start(HostSampler *sampler);
void host_sampler_stop(HostSampler *sampler);

/* Initializes `load` for pids[target]. What could not be measured is -1. */
void host_sampler_load(const HostSampler *sampler, size_t target, Podprof__HostLoad *load);

/* The sum of the error counters of all ports below /sys/class/infiniband. */
double host_infiniband_errors(const char *class_directory);
