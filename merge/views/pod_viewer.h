#pragma once

#include "merge/pod/pod.h"
#include "proto/upstream/pod_viewer.pb-c.h"

/* The result lives in `arena` and borrows from the pod. */
Xprof__PodViewerDatabase *pod_viewer_build(const Pod *pod, Arena *arena);
