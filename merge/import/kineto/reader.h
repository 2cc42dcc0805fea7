/* From a file to a Recording, within the limits of docs/limits.md. */
#pragma once

#include "common/error.h"
#include "merge/import/kineto/recording.h"

enum { RECORDING_MAX_GIB = 64 }; /* of JSON */

/* Invalid JSON and a cut file are no failure: the recording counts what was lost. The error gives
 * the cause but not the file's name. */
Recording *recording_read(GBytes *file, GError **error);
/* The same up to the first few events. NULL if that fails. */
Recording *recording_read_start(GBytes *file);
