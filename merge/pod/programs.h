/* The XLA programs that the pod's ops belong to. */
#pragma once

#include "merge/pod/pod.h"

/* The pod's program with that id, name and hash, which is added if it is new. A hash of 0 matches
 * the first of that id and name. `trace` is the name of the trace that has it. */
const PodProgram *pod_add_program(Pod *pod, PodProgram wanted, const char *trace);

/* What to tell a user whose ops are hidden in command buffers; else NULL. */
char *pod_command_buffer_advice(const Pod *pod, Arena *arena);
