/* TCP addresses as users write them: HOST:PORT, with an IPv6 host in brackets. */
#pragma once

#include <netdb.h>

#include "common/error.h"

typedef struct addrinfo TcpAddresses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TcpAddresses, freeaddrinfo)

/* Blocks while a name is looked up. Bad syntax is an ERROR_USAGE. */
TcpAddresses *tcp_resolve(const char *address, GError **error);

/* A non-blocking, listening socket, or -1. The host * is every interface, and port 0 any free one.
 * Our TCP services have no authentication, so an address beyond loopback is an ERROR_USAGE unless
 * `insecure`. */
int tcp_listen(const char *address, bool insecure, GError **error);

/* Whether a connection that was just accepted uses one of the process's last descriptors. A
 * listener drops it then, so that peers cannot take what is needed for files and children. */
bool tcp_takes_reserve(int fd);

/* The port that a socket is bound to. */
int tcp_port(int fd);
