/* The processes that poll: every one that has imported PyTorch, whether it trains or not. */
#pragma once

#include "net/clock.h"
#include "worker/targets/kineto/daemon_socket.h"

typedef struct {
    Poll last;          /* its `sender` is owned */
    int64_t heard_at;   /* steady time */
    int64_t gaps_ns[2]; /* between its latest polls; 0 until known */
    /* While a reply lies unread, each later one is read a poll late. An unanswered poll ends that.
     */
    unsigned polls_to_skip;
} Client;

/* Of Client, by sender. */
GHashTable *clients_new(void);
/* NULL if there are too many. */
Client *clients_hear(GHashTable *clients, const Poll *poll);
void clients_forget_silent(GHashTable *clients);

int64_t client_interval_ns(const Client *client);
/* Whether it has ended, or has missed several polls. */
bool client_is_silent(const Client *client);
/* False also if that cannot be seen from here. */
bool client_has_ended(const Client *client);
