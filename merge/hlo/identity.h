/* Telling modules apart. The functions of a proto neither read it whole nor check its bytes. */
#pragma once

#include "merge/hlo/module.h"

/* The module's name, without its program id; empty if it cannot be read. */
Wire hlo_proto_name(Wire proto);
/* The compiler's number for it, which on GPUs and CPUs is the program id. */
uint64_t hlo_proto_id(Wire proto);

/* Equal for two compilations of one program. Their bytes seldom are: the order of maps, source
 * paths and tuning results vary between hosts. */
uint64_t hlo_proto_fingerprint(Wire proto);

/* Far quicker, and blind to the inside of fusions: of the ops' names and shapes alone. Never 0. */
uint64_t hlo_outline_hash(const HloModule *module);

/* Whether the bytes are the same outside the schedule, a map that each host writes in its own
 * order. */
bool hlo_protos_equal_but_for_schedule(Wire a, Wire b);
