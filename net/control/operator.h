/* Asking the collector for something. The request is repeated until it is answered, so a call
 * outlives lost messages, cuts and a restart of the collector. */
#pragma once

#include "net/control/control.h"
#include "net/loop.h"
#include "net/zmq/keys.h"

typedef struct OperatorCall OperatorCall;

/* The arguments are valid during the call, which must not free the OperatorCall. */
typedef struct {
    /* May be NULL. */
    void (*progress)(const Podprof__Progress *progress, void *context);
    /* Called once, with either a reply of the kind that the request asks for, or an error. */
    void (*finished)(const Podprof__Reply *reply, const GError *error, void *context);
} OperatorEvents;

/* Copies the request and gives it an id. `keys` may be NULL. */
OperatorCall *operator_call(Loop *loop, const char *endpoint, const Keys *keys,
                            const Podprof__Request *request, const OperatorEvents *events,
                            void *context, GError **error);

/* Ends a capture early, or cancels it. */
void operator_wish(OperatorCall *call, Podprof__CaptureRequest__Wish wish);

/* Stops listening; the collector carries on. */
void operator_call_free(OperatorCall *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OperatorCall, operator_call_free)

/* One call on a loop of its own. The reply belongs to `arena`. */
Podprof__Reply *operator_ask(Arena *arena, const char *endpoint, const Keys *keys,
                             const Podprof__Request *request, GError **error);
