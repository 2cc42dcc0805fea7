/* A temporary directory in which a target, which may run as another user, can leave its trace.
 *
 * ROOT cannot be listed, and ROOT/SESSION is open to all: so whoever is told the session's random
 * name can write there, and we can move and remove what they wrote. */
#pragma once

#include "common/error.h"

#define HANDOVER_HOST_NAME "trace"

typedef struct {
    char *root; /* absolute */
    char *session;
    char *trace; /* where TensorFlow writes, given the two above and HANDOVER_HOST_NAME */
} HandoverDir;

/* Makes it in `parent`. Clear it whatever the result. */
bool handover_dir_open(HandoverDir *handover, const char *parent, GError **error);

/* Removes the directory and all in it. Accepts one of all zeros. */
void handover_dir_clear(HandoverDir *handover);
