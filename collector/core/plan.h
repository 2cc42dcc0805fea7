/* The manifest that a run starts with: its name, and a record for every trace that it should get.
 */
#pragma once

#include "collector/core/registry.h"

/* A host that a capture is for. */
typedef struct {
    Host *host;
    Podprof__Ready *ready; /* NULL until it answers */
} Candidate;

/* The values of `candidates` are of type Candidate. Fails if no target can record. */
Manifest *plan_manifest(const CollectorEnv *env, Arena *arena, int64_t capture_id,
                        const CaptureRequest *request, GHashTable *candidates, GError **error);
