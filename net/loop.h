/* The event loop as podprof's programs use it. */
#pragma once

#include <event2/event.h>
#include <glib.h>
#include <stdint.h>

typedef struct event_base Loop;
typedef struct event LoopEvent;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loop, event_base_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LoopEvent, event_free)

/* With precise timers. Also ignores SIGPIPE and SIGXFSZ, so that writes fail instead. */
Loop *loop_new(void);

/* Sets a timer `delay_ns` from now; a delay that is past fires on the loop's next turn. */
void loop_set_timer(LoopEvent *timer, int64_t delay_ns);

/* Calls `callback` on each such signal, until the event is freed. */
LoopEvent *loop_on_signal(Loop *loop, int signal, event_callback_fn callback, void *context);

/* The first two parameters of an event's callback, which few need. */
#define EVENT_ARGUMENTS G_GNUC_UNUSED evutil_socket_t fd, G_GNUC_UNUSED short what
