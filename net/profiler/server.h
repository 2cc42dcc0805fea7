/* The server side of ProfilerService: one session at a time, its window, Terminate, cancellation.
 * The owner does the recording. A session ends when the owner answers or fails it, which it may do
 * at any time, or when it is abandoned. */
#pragma once

#include "net/grpc/server.h"
#include "proto/upstream/profiler_service.pb-c.h"

#define PROFILER_SERVICE "/tensorflow.ProfilerService/"
/* The frameworks give these answers no status of their own, so only the text identifies them. */
#define PROFILER_BUSY_TEXT "Another profiling session active."
#define PROFILER_NO_MONITOR_TEXT "unimplemented."
/* Under this name in tool_data, stock clients save a trace where XProf looks for it. */
#define PROFILER_TRACE_TOOL "xplane.pb"

enum { PROFILE_RESPONSE_TOOL_DATA = 6, PROFILE_RESPONSE_EMPTY = 7, PROFILE_RESPONSE_XSPACE = 8 };

typedef struct ProfilerServer ProfilerServer;

typedef struct {
    /* The start has come. The request lasts as long as the session; its `opts` is never NULL and
     * has the defaults filled in. */
    void (*start)(const Xprof__ProfileRequest *request, void *context);
    /* The duration has passed, or Terminate came. Called at most once. */
    void (*stop)(void *context);
    /* The client of a started session has gone; no answer is wanted. */
    void (*abandon)(void *context);
    /* Starts a session for Monitor. NULL answers as the frameworks do. */
    void (*monitor)(const Xprof__MonitorRequest *request, void *context);
    /* The owner ends the window itself, so only Terminate calls `stop`. */
    bool times_window;
    /* Added to this host's time to get the clock that start times refer to. */
    int64_t clock_offset_ns;
} ProfilerOwner;

/* Takes over `listener`, from tcp_listen(). */
ProfilerServer *profiler_server_new(struct event_base *base, int listener,
                                    const ProfilerOwner *owner, void *context);
void profiler_server_free(ProfilerServer *server);

/* Each ends the session. `response` is emptied. */
void profiler_server_answer(ProfilerServer *server, GrpcBody *response);
void profiler_server_answer_empty(ProfilerServer *server);
void profiler_server_fail(ProfilerServer *server, GrpcStatus status, const char *message);

/* Adds a tool_data entry to a ProfileResponse. */
void profiler_response_add_tool(GrpcBody *response, const char *name, GBytes *data);
