/* A stand-in for one rank of a training job, for the Compose and Kubernetes examples. It sleeps in
 * place of work, and meets the other ranks over TCP at the end of each step. Ranks may come and go.
 *
 *   cc train.c $(pkg-config --cflags --libs podprof-tracer) -o podprof-example
 */
#include <netdb.h>
#include <podprof/tracer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MEETING_PORT "9100"

enum { MAX_PEERS = 64, INPUT_US = 1000, COMPUTE_US = 20000, RETRY_US = 200000 };

/* Rank 0 has a listener, and the others as peers. The others have rank 0 as their one peer. */
typedef struct {
    int listener;
    int peers[MAX_PEERS];
    int count;
} Group;

static int open_address(const struct addrinfo *address, int listens)
{
    int fd = socket(address->ai_family, SOCK_STREAM | (listens ? SOCK_NONBLOCK : 0), 0);
    if (fd < 0)
        return -1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    int failed = listens ? bind(fd, address->ai_addr, address->ai_addrlen) || listen(fd, MAX_PEERS)
                         : connect(fd, address->ai_addr, address->ai_addrlen);
    if (failed)
        close(fd);
    return failed ? -1 : fd;
}

/* Connects to `leader`, or listens if that is NULL. Returns -1 on failure. */
static int open_socket(const char *leader)
{
    struct addrinfo wanted = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, *found;
    /* A listener on IPv6's wildcard takes IPv4 too, so it is tried first. */
    const char *hosts[] = {leader ? leader : "::", leader ? NULL : "0.0.0.0", NULL};
    int fd = -1;
    for (const char **host = hosts; *host && fd < 0; host++) {
        if (getaddrinfo(*host, MEETING_PORT, &wanted, &found) != 0)
            continue;
        for (const struct addrinfo *each = found; each && fd < 0; each = each->ai_next)
            fd = open_address(each, leader == NULL);
        freeaddrinfo(found);
    }
    return fd;
}

/* Waits for a number from each peer, and forgets those that have gone. */
static void hear_peers(Group *group, int64_t *number)
{
    for (int i = group->count - 1; i >= 0; i--) {
        if (recv(group->peers[i], number, sizeof *number, MSG_WAITALL) != sizeof *number) {
            close(group->peers[i]);
            group->peers[i] = group->peers[--group->count];
        }
    }
}

static void tell_peers(const Group *group, int64_t number)
{
    for (int i = 0; i < group->count; i++)
        send(group->peers[i], &number, sizeof number, MSG_NOSIGNAL);
}

/* Returns when all have arrived, with the number of rank 0's next step. */
static int64_t meet(Group *group, int64_t step)
{
    int64_t next = step + 1, unused;
    if (group->listener < 0) {
        tell_peers(group, step);
        hear_peers(group, &next);
        return next;
    }
    int newcomer = group->count < MAX_PEERS ? accept(group->listener, NULL, NULL) : -1;
    if (newcomer >= 0)
        group->peers[group->count++] = newcomer;
    hear_peers(group, &unused);
    tell_peers(group, next);
    return next;
}

static int64_t train_step(PodprofTracer *tracer, Group *group, int64_t step, long delay_us)
{
    PODPROF_SCOPE(podprof_begin_step(tracer, step));

    PodprofSpan input = podprof_begin_input(tracer);
    usleep(INPUT_US + delay_us);
    podprof_end(input);

    PodprofSpan layer = podprof_begin(tracer, "dense:MatMul");
    usleep(COMPUTE_US);
    podprof_end(layer);

    PODPROF_SCOPE(podprof_begin_collective(tracer, "gradients:AllReduce", step));
    return meet(group, step);
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc > 5) {
        fprintf(stderr, "Usage: %s PROFILER_ADDRESS RANK HOST_OF_RANK_0 [SLOW_RANK]\n", argv[0]);
        return 2;
    }
    Group group = {.listener = -1};
    if (strcmp(argv[2], "0") != 0) {
        while ((group.peers[0] = open_socket(argv[3])) < 0)
            usleep(RETRY_US);
        group.count = 1;
    } else if ((group.listener = open_socket(NULL)) < 0) {
        perror("cannot listen on port " MEETING_PORT);
        return 1;
    }
    long delay_us = argc == 5 && strcmp(argv[2], argv[4]) == 0 ? 2 * COMPUTE_US : 0;
    int64_t step = meet(&group, 0);

    char *problem;
    PodprofTracer *tracer = podprof_tracer_start(argv[1], &problem);
    if (!tracer) {
        fprintf(stderr, "%s\n", problem);
        free(problem);
        return 1;
    }
    for (;;)
        step = train_step(tracer, &group, step, delay_us);
}
