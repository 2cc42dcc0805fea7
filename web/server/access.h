/* Who may ask. A page on another site can reach loopback through a name of its own that resolves
 * there, so without the token a request must name loopback as its Host. */
#pragma once

#include "common/error.h"

enum { TOKEN_BYTES = 16 };

typedef struct {
    char token[2 * TOKEN_BYTES + 1];
    bool is_local; /* only this machine can connect */
} Access;

bool access_init(Access *access, bool is_local, GError **error);
/* `host` is the request's Host header. Either may be NULL. */
bool access_check(const Access *access, const char *host, const char *token, GError **error);
