#include "net/endpoint.h"

#include <netdb.h>
#include <netinet/in.h>
#include <string.h>

#define TCP "tcp://"
#define IPC "ipc://"

/* Gives the host, without brackets. */
static char *split(const char *endpoint, unsigned lowest_port, guint64 *port, GError **error)
{
    const char *host = endpoint + (g_str_has_prefix(endpoint, TCP) ? strlen(TCP) : 0);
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

char *endpoint_to_bind(const char *endpoint, bool *local, GError **error)
{
    if ((*local = g_str_has_prefix(endpoint, IPC)))
        return g_strdup(endpoint);
    guint64 port;
    g_autofree char *host = split(endpoint, 0, &port, error);
    if (!host)
        return NULL;
    /* Names are IPv4 at both ends, or a listener and its callers could pick differently. */
    struct addrinfo wanted = {.ai_family = strchr(host, ':') ? AF_INET6 : AF_INET}, *found;
    bool everywhere = !*host || g_str_equal(host, "*");
    int problem = getaddrinfo(everywhere ? "0.0.0.0" : host, NULL, &wanted, &found);
    if (problem) {
        fail_usage(error, "cannot listen on %s: %s", endpoint, gai_strerror(problem));
        return NULL;
    }
    char number[NI_MAXHOST] = "";
    getnameinfo(found->ai_addr, found->ai_addrlen, number, sizeof number, NULL, 0, NI_NUMERICHOST);
    *local = is_loopback(found);
    freeaddrinfo(found);
    return join(number, port);
}

bool endpoint_is_ipv6(const char *zmq_address)
{
    return g_str_has_prefix(zmq_address, TCP "[");
}
