/* How a notice gets from the worker to the log of one rank, where each rank has its own `podprof
 * run`: that process keeps the folder JOB_DIR/for-PID, and prints the files that appear in it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* For `podprof run` itself. Closing prints what is left. */
void mailbox_open(const char *job_dir);
void mailbox_print(const char *job_dir, FILE *log);
void mailbox_close(const char *job_dir, FILE *log);

/* False if that process keeps no mailbox, or no longer does. Ids must grow. */
bool mailbox_deliver(const char *job_dir, int64_t pid, int64_t id, const char *text);
