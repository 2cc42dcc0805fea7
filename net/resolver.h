/* Looks up one HOST:PORT without blocking the loop, and remembers the answer, so that a slow or
 * absent name server delays only the first connection. */
#pragma once

#include "common/error.h"
#include "net/loop.h"

typedef struct Resolver Resolver;
typedef struct Lookup Lookup;

Resolver *resolver_new(Loop *loop, const char *address);
/* Cancel its lookups first. Accepts NULL. */
void resolver_free(Resolver *resolver);

/* As it was given. */
const char *resolver_address(const Resolver *resolver);

/* The last answer, as numeric HOST:PORT strings in the system's order, or NULL if there is none.
 * Valid until the loop next turns. */
char **resolver_numbers(const Resolver *resolver);

/* Gets resolver_numbers(), or else an error. The Lookup is gone by then. */
typedef void LookupDone(char **numbers, const GError *error, void *context);

/* Calls `done` once, from the loop. If there is an earlier answer it waits only briefly for a new
 * one, and asks for none unless `refresh`. Otherwise it waits for as long as the system does. */
Lookup *resolver_look_up(Resolver *resolver, bool refresh, LookupDone *done, void *context);

/* There will be no callback. Accepts NULL. */
void lookup_cancel(Lookup *lookup);
