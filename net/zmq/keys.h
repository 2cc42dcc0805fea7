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

/* Writes DIRECTORY/ROLE.key for each role, readable by the owner alone. Replaces nothing. */
bool keys_generate(const char *directory, GError **error);

/* Reads a key file, or that of `role` if `path` is a directory. Whether a worker's or an operator's
 * key may do what it is used for is for the collector to say. The result is for g_free(). */
Keys *keys_load(const char *path, KeyRole role, GError **error);
