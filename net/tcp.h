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

/* A socket that holds a free port of 127.0.0.1 without listening, or -1. While it is open the
 * kernel gives that port to nobody else, but a server that is told its number can listen on it. */
int tcp_reserve_port(GError **error);

/* Whether a connection that was just accepted uses one of the process's last descriptors. A
 * listener drops it then, so that peers cannot take what is needed for files and children. */
bool tcp_takes_reserve(int fd);

/* The port that a socket is bound to. */
int tcp_port(int fd);
