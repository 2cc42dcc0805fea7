/* Telling modules apart without reading them whole. None of this checks the bytes. */
#pragma once

#include "merge/hlo/fields.h"

/* The module's name, without its program id; empty if it cannot be read. */
Wire hlo_proto_name(Wire proto);
/* The compiler's number for it, which on GPUs and CPUs is the program id. */
uint64_t hlo_proto_id(Wire proto);

/* Equal for two compilations of one program. Their bytes seldom are: the order of maps, source
 * paths and tuning results vary between hosts. */
uint64_t hlo_proto_fingerprint(Wire proto);

/* Whether the bytes are the same outside the schedule, a map that each host writes in its own
 * order. */
bool hlo_protos_equal_but_for_schedule(Wire a, Wire b);
