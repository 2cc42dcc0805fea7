/* The socket that PyTorch's profiler, Kineto, polls for orders. Its clients take us for dynolog. */
#pragma once

#include <sys/types.h>

#include "common/error.h"
#include "net/loop.h"

typedef struct DaemonSocket DaemonSocket;

enum { POLL_MAX_ANCESTORS = 16 };

typedef struct {
    const char *sender; /* its socket's name, which is unique to one process */
    /* From the kernel. `pid` is 0 for a process that our namespace hides. */
    pid_t pid;
    uid_t uid;
    /* As the process sees them: itself, and then its ancestors. */
    int32_t own_pids[POLL_MAX_ANCESTORS];
    int64_t slurm_job; /* 0 if it has none */
    bool is_free;      /* to take an order */
    /* A reply would abort a process that knows our directory by another path. */
    bool has_other_path;
    bool can_answer; /* neither that, nor so old that the process has stopped listening */
    int64_t sent_ns; /* Unix time */
} Poll;

/* Returns the reply, which may be "" and is borrowed until the next call, or NULL for none. */
typedef const char *PollHandler(const Poll *poll, void *context);
/* Follows a reply that came too late. Its process will read each later reply one poll late, until
 * a poll goes unanswered. */
typedef void LateReplyHandler(const char *sender, void *context);

/* A NULL `directory` is the abstract socket that Kineto uses by default. */
DaemonSocket *daemon_socket_open(Loop *loop, const char *directory, PollHandler *polled,
                                 LateReplyHandler *was_late, void *context, GError **error);
void daemon_socket_close(DaemonSocket *socket);
