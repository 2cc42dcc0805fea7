/* A capture's options as users write them, KEY=VALUE, and as profiler servers take them.
 *
 * The keys host_tracer_level, device_tracer_level, python_tracer_level, include_dataset_ops and
 * enable_hlo_proto set the field of that name. Any other goes into advanced_configuration, as a
 * boolean or an integer if it reads as one and else as text. The last of equal keys counts.
 * enable_continuous_profiling is left out, because it shortens the window. */
#pragma once

#include "proto/message.h"
#include "proto/upstream/profiler_service.pb-c.h"

/* The frameworks' defaults, changed by `options` (NULL-terminated, or NULL). Logs a warning for
 * each key that is unknown or left out. Fails with ERROR_USAGE. */
Xprof__ProfileOptions *profile_options_parse(Arena *arena, const char *const *options,
                                             GError **error);

/* The reverse, for g_strfreev(). Options of version 0 stand for the defaults and give none. */
char **profile_options_format(const Xprof__ProfileOptions *options);
