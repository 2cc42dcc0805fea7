/* Which job this process belongs to, and which host is its first, from what launchers set. */
#pragma once

#include <stdbool.h>

#include "common/arena.h"

typedef enum {
    HEAD_IS_HERE,
    HEAD_IS_ELSEWHERE,
    HEAD_BY_ADDRESS, /* it is the host that has the address */
} HeadPlace;

typedef struct {
    const char *job;  /* the same on all its hosts; NULL if this process is the whole job */
    const char *head; /* a host's name or address; NULL if the launcher does not tell the others */
    HeadPlace place;
    const char *hosts; /* as a host list; may be NULL */
} Launch;

/* `command` is the job's, which may be a launcher itself. The texts belong to `arena`. */
Launch launch_detect(char *const *command, Arena *arena);

/* The host of HOST, HOST:PORT or [IPV6]:PORT. `port` is set to NULL if there is none. */
char *launch_split_address(const char *address, const char **port, Arena *arena);
bool launch_host_is_loopback(const char *host);
