#include "worker/ranks/agent_call.h"

#include <event2/buffer.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { MAX_ANSWER_BYTES = 32 << 20 };

struct AgentCall {
    int fd;
    struct evbuffer *received;
    LoopEvent *readable, *deadline;
    AgentAnswered *answered;
    void *context;
};

static void send_line(int fd, const char *text)
{
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    send(fd, line, strlen(line), MSG_NOSIGNAL);
}

/* A local connection is made at once or not at all, even if the agent cannot run. -1 if not. */
static int send_request(const char *socket_path, const char *request)
{
    struct sockaddr_un address = {AF_UNIX};
    g_strlcpy(address.sun_path, socket_path, sizeof address.sun_path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0) {
        send_line(fd, request);
        return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

static void answer(AgentCall *call, const char *line)
{
    event_del(call->readable);
    event_del(call->deadline);
    call->answered(line, call->context);
}

static void on_readable(EVENT_ARGUMENTS, void *context)
{
    AgentCall *call = context;
    int size = evbuffer_read(call->received, call->fd, -1);
    g_autofree char *line = evbuffer_readln(call->received, NULL, EVBUFFER_EOL_LF);
    if (line || size <= 0 || evbuffer_get_length(call->received) > MAX_ANSWER_BYTES)
        answer(call, line);
}

static void on_deadline(EVENT_ARGUMENTS, void *call)
{
    answer(call, NULL);
}

AgentCall *agent_call_start(Loop *loop, const char *socket_path, const char *request,
                            int64_t timeout_ns, AgentAnswered *answered, void *context)
{
    AgentCall *call = g_new(AgentCall, 1);
    int fd = send_request(socket_path, request);
    *call = (AgentCall){fd,
                        evbuffer_new(),
                        event_new(loop, fd, EV_READ | EV_PERSIST, on_readable, call),
                        evtimer_new(loop, on_deadline, call),
                        answered,
                        context};
    if (fd >= 0)
        event_add(call->readable, NULL);
    loop_set_timer(call->deadline, fd >= 0 ? timeout_ns : 0);
    return call;
}

void agent_call_end(AgentCall *call, const char *last_words)
{
    if (!call)
        return;
    event_free(call->readable);
    event_free(call->deadline);
    evbuffer_free(call->received);
    if (call->fd >= 0 && last_words)
        send_line(call->fd, last_words);
    if (call->fd >= 0)
        close(call->fd);
    g_free(call);
}

void agent_tell(const char *socket_path, const char *request)
{
    int fd = send_request(socket_path, request);
    if (fd >= 0)
        close(fd);
}
