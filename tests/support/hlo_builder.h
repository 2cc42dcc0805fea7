/* HLO protos for tests, written as text. Results live in `arena`; bad text ends the process. */
#pragma once

#include "merge/hlo/module.h"

/* Any message, by field number: "1:'text' 2:-7 3{1:0 1:1}". */
Wire encode_fields(Arena *arena, const char *text);

/* An HloProto, with further fields in the notation above for the module and for the proto itself.
 * A line of `program` opens a computation or adds an instruction, which may have further fields:
 *
 *     main:
 *     x = f32[4,8] parameter()
 *     y = (f32[4],s32[]) fusion(x) calls=body 11:'kLoop'
 *
 * The last instruction is the root, and the last computation the entry. Each has its line's number
 * as its id. */
Wire encode_hlo(Arena *arena, const char *program, const char *module_fields,
                const char *proto_fields);
