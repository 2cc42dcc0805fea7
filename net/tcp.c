#include "net/tcp.h"

#include <netinet/in.h>
#include <unistd.h>

#include "net/endpoint.h"

#define SCHEME "tcp://"

TcpAddresses *tcp_resolve(const char *address, GError **error)
{
    const char *colon = strrchr(address, ':');
    if (!colon || colon == address ||
        !g_ascii_string_to_unsigned(colon + 1, 10, 0, G_MAXUINT16, NULL, NULL)) {
        fail_usage(error, "'%s' is not HOST:PORT, such as 127.0.0.1:9012", address);
        return NULL;
    }
    size_t bracket = address[0] == '[' && colon[-1] == ']';
    g_autofree char *host = g_strndup(address + bracket, colon - address - 2 * bracket);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    TcpAddresses *found = NULL;
    int problem = getaddrinfo(host, colon + 1, &hints, &found);
    if (problem)
        fail(error, "cannot resolve %s: %s", host, gai_strerror(problem));
    return found;
}

int tcp_listen(const char *address, bool insecure, GError **error)
{
    bool local;
    g_autofree char *endpoint = endpoint_to_bind(address, &local, error);
    if (!endpoint)
        return -1;
    if (!local && !insecure) {
        fail_usage(error,
                   "%s is open to other hosts and has no authentication; listen on "
                   "127.0.0.1, or add --insecure",
                   address);
        return -1;
    }
    g_autoptr(TcpAddresses) found = tcp_resolve(
        g_str_has_prefix(endpoint, SCHEME) ? endpoint + strlen(SCHEME) : endpoint, error);
    if (!found)
        return -1;
    const int on = 1;
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    fail_errno(error, "cannot listen on %s", address);
    if (fd >= 0)
        close(fd);
    return -1;
}

int tcp_port(int fd)
{
    struct sockaddr_in6 address = {0}; /* IPv4 keeps its port in the same place */
    socklen_t size = sizeof address;
    getsockname(fd, (struct sockaddr *)&address, &size);
    return ntohs(address.sin6_port);
}
