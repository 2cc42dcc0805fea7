/* A kind of device says where in a trace its cores' work and waits are found. One trace has one
 * kind: that of its first device with any events, or else the CPU. */
#pragma once

#include "merge/summary/collectives.h"
#include "merge/summary/ledger/core_lane.h"
#include "merge/summary/op_rows.h"
#include "merge/summary/summarizer.h"

/* The functions are called in this order. They run beside other analyses, so each writes only its
 * own part of the summary. */
struct DeviceKind {
    Xprof__HardwareType hardware;
    uint32_t plane_kinds; /* 1 << PlaneKind for each kind of plane that is one of its cores */
    bool runs_on_host;    /* its work is on the host's own threads */
    bool needs_op_costs;  /* its events lack flops and bytes, so those come from the programs */
    /* Ends the sentence "its marked steps ran no work ...". */
    const char *no_work_advice;

    /* Sets profile->device_type, and summary->perf_env if it knows the peak rates. */
    void (*describe)(Summarizer *summarizer, const Plane *first_core);
    /* Fills the core's lists that the later functions share. Cores run side by side. May be NULL.
     */
    void (*list_work)(const Trace *trace, CoreSource *core);
    /* Sets collective_types, and whatever else it judges once for each type of event. */
    void (*classify_types)(Summarizer *summarizer);
    /* Adds to each core a CoreStep for every well-formed group, with the group's id as `step`. */
    void (*measure_steps)(Summarizer *summarizer);
    /* Fills summary->kernels. May be NULL. */
    void (*count_kernels)(Summarizer *summarizer);
    /* Adds the ops of all cores. NULL if they are the host's ops. */
    void (*count_ops)(Summarizer *summarizer, OpRows *rows);
    /* Lists one core's collectives, and sets its async_dispatch. */
    void (*find_collectives)(Collectives *found, const CoreSource *core);
    /* Lists when one core did anything but collectives, and in which program. */
    void (*list_ledger_work)(const Summarizer *summarizer, const CoreSource *core, CoreWork *work);
};

/* merge/summary/device/NAME.c defines NAME_device. */
#define DEVICE_KINDS(X) X(cpu) X(gpu) X(tpu)

#define DECLARE_DEVICE_KIND(name) extern const DeviceKind name##_device;
DEVICE_KINDS(DECLARE_DEVICE_KIND)

/* The CPU's for a plane that is no device's. */
const DeviceKind *device_kind_of(const Plane *plane);

#define NO_WORK_ON_A_DEVICE "on a device within the window; capture for longer"
