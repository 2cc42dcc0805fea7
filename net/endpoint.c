#include "net/endpoint.h"

#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

#define TCP "tcp://"
#define IPC "ipc://"

const char *endpoint_without_scheme(const char *endpoint)
{
    return endpoint + (g_str_has_prefix(endpoint, TCP) ? strlen(TCP) : 0);
}

/* Gives the host, without brackets. */
static char *split(const char *endpoint, unsigned lowest_port, guint64 *port, GError **error)
{
    const char *host = endpoint_without_scheme(endpoint);
    const char *colon = strrchr(host, ':');
    if (!colon || strchr(host, '/') ||
        !g_ascii_string_to_unsigned(colon + 1, 10, lowest_port, G_MAXUINT16, port, NULL)) {
        fail_usage(error, "'%s' is not an endpoint; write HOST:PORT, as in %s", endpoint,
                   DEFAULT_ENDPOINT);
        return NULL;
    }
    bool bracketed = *host == '[' && colon[-1] == ']';
    return g_strndup(host + bracketed, colon - host - 2 * bracketed);
}

static char *join(const char *host, unsigned port)
{
    return g_strdup_printf(strchr(host, ':') ? TCP "[%s]:%u" : TCP "%s:%u", host, port);
}

char *endpoint_to_connect(const char *endpoint, GError **error)
{
    if (g_str_has_prefix(endpoint, IPC))
        return g_strdup(endpoint);
    guint64 port;
    g_autofree char *host = split(endpoint, 1, &port, error);
    return host ? join(host, port) : NULL;
}

static bool is_loopback(const struct addrinfo *address)
{
    if (address->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((struct sockaddr_in6 *)address->ai_addr)->sin6_addr);
    in_addr_t number = ntohl(((struct sockaddr_in *)address->ai_addr)->sin_addr.s_addr);
    return number >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

/* Only an address of this host can be bound. */
bool endpoint_is_own(const struct addrinfo *address)
{
    struct sockaddr_in6 any_port = {0}; /* IPv4 keeps its port in the same place */
    memcpy(&any_port, address->ai_addr, MIN(address->ai_addrlen, sizeof any_port));
    any_port.sin6_port = 0;
    int fd = socket(address->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    bool own = bind(fd, (struct sockaddr *)&any_port, address->ai_addrlen) == 0;
    close(fd);
    return own;
}

/* Picks one of this host's addresses. IPv4 is preferred: workers of 0.1.0 look up nothing else. */
static const struct addrinfo *choose(const struct addrinfo *found)
{
    const struct addrinfo *best = NULL;
    for (const struct addrinfo *each = found; each; each = each->ai_next) {
        if (endpoint_is_own(each) &&
            (!best || (best->ai_family != AF_INET && each->ai_family == AF_INET)))
            best = each;
    }
    return best ?: found;
}

char *endpoint_to_bind(const char *endpoint, bool *local, GError **error)
{
    if ((*local = g_str_has_prefix(endpoint, IPC)))
        return g_strdup(endpoint);
    guint64 port;
    g_autofree char *host = split(endpoint, 0, &port, error);
    if (!host)
        return NULL;
    if (!*host || g_str_equal(host, "*"))
        return join("*", port);
    struct addrinfo *found;
    int problem = getaddrinfo(host, NULL, NULL, &found);
    if (problem) {
        fail_usage(error, "cannot listen on %s: %s", endpoint, gai_strerror(problem));
        return NULL;
    }
    const struct addrinfo *chosen = choose(found);
    char number[NI_MAXHOST] = "";
    getnameinfo(chosen->ai_addr, chosen->ai_addrlen, number, sizeof number, NULL, 0,
                NI_NUMERICHOST);
    *local = is_loopback(chosen);
    freeaddrinfo(found);
    return join(number, port);
}

bool endpoint_is_numeric(const char *endpoint)
{
    guint64 port;
    g_autofree char *host = split(endpoint, 0, &port, NULL);
    return host && g_hostname_is_ip_address(host);
}

bool endpoint_is_named(const char *endpoint)
{
    guint64 port;
    g_autofree char *host = split(endpoint, 0, &port, NULL);
    return host && g_ascii_isalnum(*host) && !g_hostname_is_ip_address(host) &&
           !host[strspn(host, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-")];
}

bool endpoint_is_wildcard(const char *zmq_address)
{
    return g_str_has_prefix(zmq_address, TCP "*:");
}

bool endpoint_is_ipv6(const char *zmq_address)
{
    return g_str_has_prefix(zmq_address, TCP "[");
}
