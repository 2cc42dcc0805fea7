#include "net/tcp.h"

#include <netinet/in.h>
#include <sys/resource.h>
#include <unistd.h>

#include "net/endpoint.h"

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

static bool has_ipv6(void)
{
    int fd = socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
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
    g_autofree char *number =
        endpoint_is_wildcard(endpoint)
            ? g_strconcat(has_ipv6() ? "[::]" : "0.0.0.0", strrchr(endpoint, ':'), NULL)
            : g_strdup(endpoint_without_scheme(endpoint));
    g_autoptr(TcpAddresses) found = tcp_resolve(number, error);
    if (!found)
        return -1;
    const int on = 1, off = 0;
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && found->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    fail_errno(error, "cannot listen on %s", address);
    if (fd >= 0)
        close(fd);
    return -1;
}

int tcp_reserve_port(GError **error)
{
    const struct sockaddr_in any_port = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int on = 1;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, (const struct sockaddr *)&any_port, sizeof any_port) == 0)
        return fd;
    fail_errno(error, "cannot find a free port");
    if (fd >= 0)
        close(fd);
    return -1;
}

/* The kernel gives out the lowest free number, so `fd` is also a count of those in use. */
bool tcp_takes_reserve(int fd)
{
    enum { RESERVED_ONE_IN = 4, MAX_RESERVED = 128 };
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    return (rlim_t)fd >= limit.rlim_cur - MIN(limit.rlim_cur / RESERVED_ONE_IN, MAX_RESERVED);
}

int tcp_port(int fd)
{
    struct sockaddr_in6 address = {0}; /* IPv4 keeps its port in the same place */
    socklen_t size = sizeof address;
    getsockname(fd, (struct sockaddr *)&address, &size);
    return ntohs(address.sin6_port);
}
