#include "cli/run/meeting.h"

#include <unistd.h>

#include "common/file.h"
#include "net/endpoint.h"
#include "net/zmq/keys.h"

enum { WAIT_FOR_HEAD_S = 120 };

static char *in_home(Arena *arena, const char *name)
{
    return arena_join(arena, g_get_home_dir(), "/.podprof/", name);
}

/* Many hosts may do this at once; one rename wins, and all then read the winner's. */
static bool make_keys_once(const char *directory, const char *secret, GError **error)
{
    if (g_file_test(directory, G_FILE_TEST_IS_DIR))
        return true;
    g_autofree char *draft = g_strdup_printf("%s.%08x%08x", directory, g_random_int(), getpid());
    bool made = keys_generate(draft, secret, error) &&
                (rename(draft, directory) == 0 || errno == ENOTEMPTY || errno == EEXIST ||
                 fail_errno(error, "cannot make %s", directory));
    file_remove_tree(draft);
    return made;
}

bool meeting_find_keys(const RunPlan *plan, Arena *arena, const char **path, GError **error)
{
    const char *secret = keys_secret();
    *path = plan->is_alone ? NULL : plan->key_path;
    if (plan->is_alone || plan->key_path || (plan->collector && !secret))
        return true;
    *path = secret ? arena_join(arena, plan->dir.path, "/", "keys") : in_home(arena, "keys");
    if (make_keys_once(*path, secret, error))
        return true;
    if (!secret)
        g_prefix_error(error,
                       "set one " SECRET_VARIABLE " on all hosts, as there is no place for keys: ");
    return false;
}

bool meeting_is_here(const RunPlan *plan)
{
    if (plan->place == HEAD_IS_HERE)
        return true;
    struct addrinfo *found = NULL;
    /* A new pod's own name may not be in the DNS yet. */
    g_autofree char *in_domain = g_strconcat(g_get_host_name(), ".", NULL);
    bool is_own =
        g_str_equal(plan->head, g_get_host_name()) || g_str_has_prefix(plan->head, in_domain);
    if (!is_own && getaddrinfo(plan->head, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                               &found) == 0) {
        for (const struct addrinfo *address = found; address; address = address->ai_next)
            is_own |= endpoint_is_own(address);
        freeaddrinfo(found);
    }
    return is_own;
}

static char *note_path(const RunPlan *plan, Arena *arena)
{
    return in_home(arena, arena_join(arena, "first-hosts/", plan->job, ""));
}

static const char *endpoint_of(const RunPlan *plan, const char *host, Arena *arena)
{
    if (plan->is_alone)
        return arena_join(arena, "ipc://", plan->dir.path, "/collector");
    return arena_printf(arena, strchr(host, ':') ? "[%s]:%d" : "%s:%d",
                        g_str_equal(host, "localhost") ? "127.0.0.1" : host, plan->port);
}

const char *meeting_open(const RunPlan *plan, Arena *arena, GError **error)
{
    const char *note = note_path(plan, arena), *name = g_get_host_name();
    g_autofree char *folder = g_path_get_dirname(note);
    if (!plan->head &&
        !(file_make_directory(folder, error) && file_write_bytes(note, name, strlen(name), error)))
        return NULL;
    return endpoint_of(plan, plan->head && launch_host_is_loopback(plan->head) ? plan->head : "*",
                       arena);
}

void meeting_close(const RunPlan *plan)
{
    g_autoptr(Arena) arena = arena_new();
    if (!plan->head)
        unlink(note_path(plan, arena));
}

const char *meeting_find(const RunPlan *plan, Arena *arena, GError **error)
{
    if (plan->collector || plan->head)
        return plan->collector ?: endpoint_of(plan, plan->head, arena);
    const char *note = note_path(plan, arena);
    for (int waited = 0; waited < WAIT_FOR_HEAD_S; waited++) {
        g_autofree char *name = NULL;
        if (g_file_get_contents(note, &name, NULL, NULL))
            return endpoint_of(plan, name, arena);
        g_usleep(G_USEC_PER_SEC);
    }
    fail(error, "the job's first host has not written %s; name it with --head", note);
    return NULL;
}
