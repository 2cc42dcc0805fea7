/* One rank's capture: the order that it gets at its next poll, and the file that follows. Kineto
 * acknowledges nothing, so its polls and its files are all the evidence there is. */
#pragma once

#include "worker/targets/driver.h"
#include "worker/targets/kineto/clients.h"

/* After an order, Kineto may take this long to look at it, and drops it if the start is past. */
#define ORDER_NOTICE (1300 * MILLISECOND)

typedef struct Order Order;

/* `orders` has the Order of each client, by sender, for as long as it hears polls. `client` may be
 * NULL, which fails the call. The rank writes its trace below `directory`. */
TargetCall *order_start(Loop *loop, GHashTable *orders, const Client *client, const char *directory,
                        const TargetRequest *request, TargetDone *done, void *context);
/* Returns the reply. */
const char *order_hear(Order *order, const Client *client);
