/* The --target arguments: words of the form [LABEL=]ADDRESS, whose address a driver reads. */
#pragma once

#include "worker/core/worker.h"

/* An argument may hold several, separated by commas or spaces. Sets the targets of `config`, in
 * `arena`. Fails with ERROR_USAGE. */
bool target_list_parse(Arena *arena, const char *const *arguments, WorkerConfig *config,
                       GError **error);

/* For drivers. */
typedef struct TargetList TargetList;

typedef struct {
    const char *text;  /* all of it, for messages */
    const char *label; /* NULL if it has none */
    const char *address;
} TargetWord;

/* Copies both strings. Fails with ERROR_USAGE. */
bool target_list_add(TargetList *list, const char *label, const char *address, GError **error);
