/* TensorFlow's EventListener without its sockets: events in, replies and records out.
 *
 * The sender blocks, with no time-out, after a graph, after a run's metadata and after a tensor
 * whose watch is read-write. Each gets exactly one reply, whatever became of the event. */
#pragma once

#include "proto/wire.h"
#include "worker/services/debug/backlog.h"

enum { LISTENER_MAX_UNFINISHED = 1024 };

typedef struct Listener Listener;
typedef struct ListenerStream ListenerStream;

/* `backlog` must outlive the listener, and the listener must outlive its streams. */
Listener *listener_new(Backlog *backlog);
void listener_free(Listener *listener);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listener, listener_free)

/* Takes effect from the next run of each process. False if there are too many watches. */
bool listener_set_watch(Listener *listener, const DebugWatch *watch);

ListenerStream *listener_open(Listener *listener);

/* Takes one Event. If a reply is due, appends the EventReply to `reply` and returns true. */
bool listener_receive(ListenerStream *stream, Wire message, int64_t now_ns, GString *reply);

/* Frees the stream. What it appends to `reply`, if anything, is a last EventReply. */
void listener_close(ListenerStream *stream, GString *reply);
