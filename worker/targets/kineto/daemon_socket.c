#include "worker/targets/kineto/daemon_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "net/clock.h"

#define SOCKET_NAME "dynolog"
/* A client listens for 80 ms after it has polled. */
#define MAX_POLL_AGE (50 * MILLISECOND)
#define LISTENING_TIME (80 * MILLISECOND)

enum { FREE_FLAG = 2, POLLS_PER_TURN = 64, CLIENT_NAME_BYTES = 56 };

typedef struct {
    uint64_t payload_size;
    char type[32];
} Header;

typedef struct {
    Header header;
    int32_t flags, pid_count;
    int64_t slurm_job;
    int32_t pids[POLL_MAX_ANCESTORS];
} Request;

struct DaemonSocket {
    int fd, lock;
    struct sockaddr_un address;
    LoopEvent *readable;
    PollHandler *polled;
    LateReplyHandler *was_late;
    void *context;
};

typedef struct {
    Request request;
    size_t size;
    struct sockaddr_un sender;
    socklen_t sender_size;
    struct ucred credentials;
    struct timespec sent;
} Datagram;

static bool receive(const DaemonSocket *socket, Datagram *in)
{
    union {
        struct cmsghdr aligned;
        char bytes[CMSG_SPACE(sizeof in->credentials) + CMSG_SPACE(sizeof in->sent)];
    } control;
    *in = (Datagram){0};
    struct iovec data = {&in->request, sizeof in->request};
    /* One byte short, so that the name ends in a NUL. */
    struct msghdr message = {&in->sender, sizeof in->sender - 1, &data, 1,
                             &control,    sizeof control};
    ssize_t size = recvmsg(socket->fd, &message, MSG_CMSG_CLOEXEC);
    if (size < 0)
        return false;
    in->size = size;
    in->sender_size = MIN(message.msg_namelen, sizeof in->sender - 1);
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(&in->credentials, CMSG_DATA(part), sizeof in->credentials);
        else if (part->cmsg_type == SCM_TIMESTAMPNS)
            memcpy(&in->sent, CMSG_DATA(part), sizeof in->sent);
    }
    return true;
}

/* The client's own test of a reply: our path must begin with its directory. */
static bool has_other_path(const DaemonSocket *socket, const char *sender)
{
    const char *slash = strrchr(sender, '/'), *ours = socket->address.sun_path;
    return slash ? strncmp(ours, sender, slash + 1 - sender) != 0 : ours[0] != '\0';
}

static void reply(const DaemonSocket *socket, const Datagram *to, const void *payload, size_t size)
{
    Header header = to->request.header;
    header.payload_size = size;
    struct iovec parts[] = {{&header, sizeof header}, {(void *)payload, size}};
    const struct msghdr message = {(void *)&to->sender, to->sender_size, parts, 2};
    sendmsg(socket->fd, &message, MSG_DONTWAIT);
}

static void take_datagram(const DaemonSocket *socket, const Datagram *in)
{
    const Request *request = &in->request;
    const char *path = in->sender.sun_path;
    Poll poll = {.sender = path[0] ? path : path + 1,
                 .pid = in->credentials.pid,
                 .uid = in->credentials.uid,
                 .slurm_job = request->slurm_job,
                 .is_free = request->flags & FREE_FLAG,
                 .has_other_path = has_other_path(socket, path),
                 .sent_ns = in->sent.tv_sec * SECOND + in->sent.tv_nsec};
    poll.can_answer = !poll.has_other_path && clock_now().wall - poll.sent_ns < MAX_POLL_AGE;
    /* Older versions register each GPU, and are told how many processes share it. */
    if (poll.can_answer && strncmp(request->header.type, "ctxt", sizeof request->header.type) == 0)
        reply(socket, in, &(int32_t){1}, sizeof(int32_t));
    if (strncmp(request->header.type, "req", sizeof request->header.type) != 0 ||
        request->pids[0] <= 0 || !poll.sender[0])
        return;
    memcpy(poll.own_pids, request->pids, sizeof poll.own_pids);
    const char *order = socket->polled(&poll, socket->context);
    if (!order || !poll.can_answer)
        return;
    reply(socket, in, order, strlen(order));
    if (clock_now().wall - poll.sent_ns > LISTENING_TIME)
        socket->was_late(poll.sender, socket->context);
}

static void on_readable(EVENT_ARGUMENTS, void *socket)
{
    Datagram in;
    for (int i = 0; i < POLLS_PER_TURN && receive(socket, &in); i++)
        take_datagram(socket, &in);
}

/* Clients make their own sockets there, and may be other users. */
static bool claim_directory(DaemonSocket *socket, const char *directory, GError **error)
{
    if (strlen(directory) + CLIENT_NAME_BYTES > sizeof socket->address.sun_path)
        return fail(error, "%s is too long a path for PyTorch's sockets; keep it to %zu bytes",
                    directory, sizeof socket->address.sun_path - CLIENT_NAME_BYTES);
    if (mkdir(directory, 0700) == 0)
        chmod(directory, 01777);
    socket->lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (socket->lock < 0)
        return fail_errno(error, "cannot use %s for PyTorch's sockets", directory);
    if (flock(socket->lock, LOCK_EX | LOCK_NB) != 0)
        return fail(error, "another worker serves %s; give each job a directory of its own",
                    directory);
    g_snprintf(socket->address.sun_path, sizeof socket->address.sun_path, "%s/" SOCKET_NAME,
               directory);
    unlink(socket->address.sun_path);
    return true;
}

static bool bind_socket(DaemonSocket *socket, const char *directory, GError **error)
{
    static const char abstract_name[] = "\0" SOCKET_NAME; /* its last NUL is part of it */
    if (!directory)
        memcpy(socket->address.sun_path, abstract_name, sizeof abstract_name);
    else if (!claim_directory(socket, directory, error))
        return false;
    const int on = 1;
    socklen_t size = offsetof(struct sockaddr_un, sun_path) +
                     (directory ? strlen(socket->address.sun_path) + 1 : sizeof abstract_name);
    setsockopt(socket->fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
    setsockopt(socket->fd, SOL_SOCKET, SO_TIMESTAMPNS, &on, sizeof on);
    if (bind(socket->fd, (const struct sockaddr *)&socket->address, size) == 0)
        return !directory || chmod(socket->address.sun_path, 0666) == 0 ||
               fail_errno(error, "cannot open %s to other users", socket->address.sun_path);
    if (errno == EADDRINUSE && !directory)
        return fail(error, "dynolog or another worker already serves PyTorch on this host; use "
                           "--target kineto:DIR, and give the job KINETO_IPC_SOCKET_DIR=DIR");
    return fail_errno(error, "cannot listen for PyTorch in %s", directory ?: "this network");
}

DaemonSocket *daemon_socket_open(Loop *loop, const char *directory, PollHandler *polled,
                                 LateReplyHandler *was_late, void *context, GError **error)
{
    DaemonSocket *daemon = g_new(DaemonSocket, 1);
    *daemon = (DaemonSocket){socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                             .lock = -1,
                             .address.sun_family = AF_UNIX,
                             .polled = polled,
                             .was_late = was_late,
                             .context = context};
    if (!bind_socket(daemon, directory, error)) {
        daemon_socket_close(daemon);
        return NULL;
    }
    daemon->readable = event_new(loop, daemon->fd, EV_READ | EV_PERSIST, on_readable, daemon);
    event_add(daemon->readable, NULL);
    return daemon;
}

void daemon_socket_close(DaemonSocket *socket)
{
    g_clear_pointer(&socket->readable, event_free);
    /* A client gives up at once on a path that is gone, and retries for ten seconds on a dead one.
     */
    if (socket->address.sun_path[0])
        unlink(socket->address.sun_path);
    close(socket->fd);
    if (socket->lock >= 0)
        close(socket->lock);
    g_free(socket);
}
