/* The processes that beat in one job's directory, and which of them are ranks. proto/beats.h
 * describes what they share. The memory is read and not mapped, so a job cannot crash its worker.
 */
#pragma once

#include <sys/types.h>

#include "net/clock.h"
#include "proto/beats.h"
#include "proto/watch.h"

typedef struct {
    pid_t pid;
    int memory;
    BeatsHeader header; /* at the last scan */
    char label[32];     /* like "rank3"; empty for a launcher or a rank's helper */
    bool has_ranks_below;
    int64_t seen_alive_at, seen_gone_at; /* steady times; the latter is 0 while it lives */
} RankProcess;

typedef struct Ranks Ranks;

/* Only one reader may tidy away the files of ended processes: the one that tells how they ended. */
typedef enum { RANKS_ONLY_READ, RANKS_TIDY } RanksDuty;

Ranks *ranks_open(const char *job_dir, RanksDuty duty);
void ranks_close(Ranks *ranks);

/* Looks again. Returns the ranks, of RankProcess, by number. Those that have ended stay for a
 * while, unless another has their label. All of it is valid until the next scan. */
const GPtrArray *ranks_scan(Ranks *ranks);
const GPtrArray *ranks_listed(const Ranks *ranks);
/* From the last scan. NULL unless it lives. */
const RankProcess *ranks_find(const Ranks *ranks, const char *label);

/* Where its agent takes requests, for g_free(). */
char *ranks_socket_path(const Ranks *ranks, const RankProcess *process);
const char *ranks_job_dir(const Ranks *ranks);

/* How it ended, in `arena`. NULL while it runs. */
Podprof__RankEnd *ranks_end_of(const Ranks *ranks, const RankProcess *process, Instant now,
                               Arena *arena);
