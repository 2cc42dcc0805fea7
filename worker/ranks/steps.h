/* A rank's steps, from its beats. */
#pragma once

#include "worker/ranks/ranks.h"

/* In `arena`. NULL until it has two beats that can be compared. */
Podprof__StepParts *steps_recent(const RankProcess *process, Arena *arena);

/* How far one rank's steps have been read. All zeros is the start. */
typedef struct {
    pid_t pid;
    int64_t first_comparable_step, steps;
} StepCursor;

/* Adds the steps that are new to the digest. Those that were overwritten meanwhile are left out. */
void steps_take_new(const RankProcess *process, StepCursor *cursor, Arena *arena, Digest *digest);
