/* CURVE key files. Each holds one role's secret key and the public keys of all three. */
#pragma once

#include <stdint.h>

#include "common/error.h"

typedef enum { KEY_ROLE_COLLECTOR, KEY_ROLE_WORKER, KEY_ROLE_OPERATOR, KEY_ROLE_COUNT } KeyRole;

enum { KEY_BYTES = 32 };

typedef struct {
    KeyRole role;
    uint8_t secret[KEY_BYTES];
    uint8_t public[KEY_ROLE_COUNT][KEY_BYTES];
} Keys;

const char *key_role_name(KeyRole role);

#define SECRET_VARIABLE "PODPROF_SECRET"

/* That variable, or NULL if it is unset or empty. */
const char *keys_secret(void);

/* Writes DIRECTORY/ROLE.key for each role, readable by the owner alone. Replaces nothing. The keys
 * follow from the secret `shared`, or are random if that is NULL. */
bool keys_generate(const char *directory, const char *shared, GError **error);
/* The same keys without files. The result is for g_free(). */
Keys *keys_derive(const char *shared, KeyRole role, GError **error);

/* Reads a key file, or that of `role` if `path` is a directory. Whether a worker's or an operator's
 * key may do what it is used for is for the collector to say. The result is for g_free(). */
Keys *keys_load(const char *path, KeyRole role, GError **error);
