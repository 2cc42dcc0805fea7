#include "worker/targets/kineto/clients.h"

#include <errno.h>
#include <signal.h>

#define DEFAULT_INTERVAL (5 * SECOND)
#define MAX_INTERVAL (20 * SECOND)
/* A client that has waited for a daemon polls again at once. */
#define MIN_GAP (100 * MILLISECOND)

/* A client whose last retry reaches us takes it for a failure, and does not read the reply. And an
 * earlier daemon may have left it one. */
enum { FIRST_POLLS_SKIPPED = 2 };
enum { MAX_CLIENTS = 4096, POLLS_MISSED = 3 };

static void client_free(void *client)
{
    g_free((char *)((Client *)client)->last.sender);
    g_free(client);
}

GHashTable *clients_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, client_free);
}

Client *clients_hear(GHashTable *clients, const Poll *poll)
{
    Client *client = g_hash_table_lookup(clients, poll->sender);
    if (!client && g_hash_table_size(clients) == MAX_CLIENTS)
        return NULL;
    if (client && poll->sent_ns - client->last.sent_ns > MIN_GAP) {
        client->gaps_ns[1] = client->gaps_ns[0];
        client->gaps_ns[0] = CLAMP(poll->sent_ns - client->last.sent_ns, SECOND, MAX_INTERVAL);
    } else if (!client) {
        client = g_new0(Client, 1);
        client->polls_to_skip = FIRST_POLLS_SKIPPED;
        client->last.sender = g_strdup(poll->sender);
        g_hash_table_insert(clients, (char *)client->last.sender, client);
    }
    const char *sender = client->last.sender;
    client->last = *poll;
    client->last.sender = sender;
    client->heard_at = clock_now().steady;
    return client;
}

int64_t client_interval_ns(const Client *client)
{
    return MAX(client->gaps_ns[0], client->gaps_ns[1]) ?: DEFAULT_INTERVAL;
}

bool client_has_ended(const Client *client)
{
    return client->last.pid && kill(client->last.pid, 0) != 0 && errno == ESRCH;
}

bool client_is_silent(const Client *client)
{
    return client_has_ended(client) || clock_now().steady - client->heard_at >
                                           POLLS_MISSED * client_interval_ns(client) + SECOND;
}

static gboolean is_silent(G_GNUC_UNUSED void *sender, void *client, G_GNUC_UNUSED void *unused)
{
    return client_is_silent(client);
}

void clients_forget_silent(GHashTable *clients)
{
    g_hash_table_foreach_remove(clients, is_silent, NULL);
}
