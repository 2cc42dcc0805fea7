#pragma once

#include "common/arena.h"
#include "proto/podprof/verdict.pb-c.h"

/* Fills in each finding's text and the verdict's summary, from the other fields. */
void sentences_write(Podprof__Verdict *verdict, Arena *arena);
