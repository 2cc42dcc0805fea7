/* The PATH that `view` serves, and the only way from a request to a file. Safe on any thread. */
#pragma once

#include "merge/inputs/inputs.h"

/* The id of the run that is PATH itself. Any other is its path below PATH, escaped as in a URI. */
#define ROOT_RUN "."

typedef struct {
    char *path;   /* with links resolved */
    char *folder; /* the same, or its directory if it is a file */
} Root;

bool root_open(Root *root, const char *path, GError **error);
void root_clear(Root *root);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Root, root_clear)

/* Whether `path` exists and, with links followed, lies within the root. */
bool root_holds(const Root *root, const char *path);
/* Fails if `path` is a link that leads out. It may be NULL, or not exist. */
bool root_check_inside(const Root *root, const char *path, GError **error);
/* The run's path, which the caller owns. */
char *root_find_run(const Root *root, const char *run, GError **error);
/* Fails if any of the run's files is a link that leads out. */
Inputs *root_find_inputs(const Root *root, const char *run, GError **error);

/* When the file last changed, as Unix time; 0 if there is none. */
int64_t file_changed_ns(const char *path);
