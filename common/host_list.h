/* Lists of hosts as Slurm writes them: "node[01-16,20],login1" or "rack[1-2]-gpu[0-7]". */
#pragma once

#include "common/error.h"

/* The names in order, for g_strfreev(). Commas and white space separate them. Fails with
 * ERROR_USAGE, also if there are more than `limit`. */
char **host_list_expand(const char *list, size_t limit, GError **error);
