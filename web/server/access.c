#include "web/server/access.h"

#include <errno.h>
#include <stdint.h>
#include <sys/random.h>

bool access_init(Access *access, bool is_local, GError **error)
{
    uint8_t bytes[TOKEN_BYTES];
    if (getrandom(bytes, sizeof bytes, 0) != sizeof bytes)
        return fail_errno(error, "cannot make a token");
    for (size_t i = 0; i < sizeof bytes; i++)
        g_snprintf(access->token + 2 * i, 3, "%02x", bytes[i]);
    access->is_local = is_local;
    return true;
}

/* Takes as long wherever they differ. */
static bool is_token(const Access *access, const char *token)
{
    if (!token || strlen(token) != strlen(access->token))
        return false;
    volatile char difference = 0;
    for (size_t i = 0; token[i]; i++)
        difference |= token[i] ^ access->token[i];
    return !difference;
}

/* On any port, since an ssh tunnel may have another. */
static bool names_loopback(const char *host)
{
    return host && g_regex_match_simple("^(localhost|127(\\.\\d+){3}|\\[::1\\])(:\\d+)?\\z", host,
                                        G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

bool access_check(const Access *access, const char *host, const char *token, GError **error)
{
    if (is_token(access, token) || (access->is_local && names_loopback(host)))
        return true;
    return fail(error, "%s; add the ?token= that `podprof view` printed to the address",
                access->is_local ? "this request is for another host than localhost"
                                 : "this request lacks the token");
}
