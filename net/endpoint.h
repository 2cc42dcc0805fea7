/* Addresses as users write them: HOST:PORT, [IPV6]:PORT, or ZeroMQ's tcp:// and ipc://. Results are
 * ZeroMQ addresses, for g_free(). Failures are ERROR_USAGE. */
#pragma once

#include <netdb.h>

#include "common/error.h"

#define DEFAULT_ENDPOINT "127.0.0.1:7420"

/* Leaves a host name as it is. */
char *endpoint_to_connect(const char *endpoint, GError **error);

/* Resolves the host, which blocks. "*" or nothing is every interface, over IPv4 and IPv6, and gives
 * "*". Port 0 is any free port. `local` is set if no other machine can reach the address. */
char *endpoint_to_bind(const char *endpoint, bool *local, GError **error);

/* Whether its host is an IP address, or a well-formed name. Some, such as "*", are neither. */
bool endpoint_is_numeric(const char *endpoint);
bool endpoint_is_named(const char *endpoint);

bool endpoint_is_wildcard(const char *zmq_address);
bool endpoint_is_ipv6(const char *zmq_address);

/* Whether the address is one of this host's. */
bool endpoint_is_own(const struct addrinfo *address);

/* What follows "tcp://", if it starts so. */
const char *endpoint_without_scheme(const char *endpoint);
