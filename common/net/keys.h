/* CURVE key files. Each holds one role's secret key and the public keys of all three. */
#pragma once

#include <stdint.h>

#include "common/error.h"

typedef enum { ROLE_COLLECTOR, ROLE_WORKER, ROLE_OPERATOR, ROLE_COUNT } Role;

enum { KEY_BYTES = 32 };

typedef struct {
    Role role;
    uint8_t secret[KEY_BYTES];
    uint8_t public[ROLE_COUNT][KEY_BYTES];
} Keys;

const char *role_name(Role role);

/* Writes DIRECTORY/ROLE.key for each role, readable by the owner alone. Replaces nothing. */
bool keys_generate(const char *directory, GError **error);

/* Reads a key file, or that of `role` if `path` is a directory. Whether a worker's or an operator's
 * key may do what it is used for is for the collector to say. The result is for g_free(). */
Keys *keys_load(const char *path, Role role, GError **error);
