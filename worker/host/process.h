/* What /proc says about the process behind a target. */
#pragma once

#include <glib.h>
#include <sys/types.h>

/* The contents of the file that the arguments name, for g_free(); "" if it cannot be read. */
char *proc_read(const char *path_format, ...) G_GNUC_PRINTF(1, 2);

/* Each string of `addresses` (NULL-terminated) has the HOST:PORTs of one listener, separated by
 * spaces. Gives the process of each, or 0 if it is on another host, or hidden by a namespace or by
 * its owner. For g_free(). It walks all of /proc, so keep it off the event loop. */
pid_t *process_find_listeners(const char *const *addresses);

/* The directories of the process's CPU cgroup and its ancestors, for g_strfreev(). */
char **process_cpu_groups(pid_t pid);
