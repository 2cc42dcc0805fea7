/* Addresses as users write them: HOST:PORT, [IPV6]:PORT, or ZeroMQ's tcp:// and ipc://. Results are
 * ZeroMQ addresses, for g_free(). Failures are ERROR_USAGE. */
#pragma once

#include "common/error.h"

#define DEFAULT_ENDPOINT "127.0.0.1:7420"

/* Leaves a host name as it is, so that each attempt to connect looks it up afresh. */
char *endpoint_to_connect(const char *endpoint, GError **error);

/* Resolves the host, where "*" or nothing is every interface. Port 0 is any free port. `local` is
 * set if no other machine can reach the address. */
char *endpoint_to_bind(const char *endpoint, bool *local, GError **error);

bool endpoint_is_ipv6(const char *zmq_address);
