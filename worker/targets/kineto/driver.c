/* The driver for plain PyTorch, whose ranks poll the worker instead of serving a port. */
#include "worker/targets/kineto/server.h"

#define NAME "kineto"

/* A host may be called kineto too. */
static bool takes(const char *address)
{
    return g_str_equal(address, NAME) || g_str_has_prefix(address, NAME ":/");
}

/* Its ranks bring their own labels, and there is one label for all such targets, so one target. */
static bool parse(TargetList *list, const TargetWord *word, GError **error)
{
    if (word->label)
        return fail_usage(error, "'%s' takes no label; its traces are named after their ranks",
                          word->text);
    if (g_str_has_suffix(word->address, "/") || strpbrk(word->address, "#="))
        return fail_usage(
            error, "write the directory of '%s' with no / at its end, and no # or =", word->text);
    return target_list_add(list, NAME, word->address, error);
}

static void *open_server(Loop *loop, const char *const *addresses, GError **error)
{
    const char *colon = strchr(addresses[0], ':');
    return kineto_server_open(loop, colon ? colon + 1 : NULL, error);
}

static void close_server(void *self)
{
    kineto_server_close(self);
}

static TargetCall *probe(void *self, G_GNUC_UNUSED size_t target, int64_t timeout_ms,
                         TargetDone *done, void *context)
{
    return kineto_server_probe(self, timeout_ms, done, context);
}

static pid_t process_id(const void *self, G_GNUC_UNUSED size_t target, const char *member)
{
    return kineto_server_process_id(self, member);
}

static TargetCall *start(void *self, G_GNUC_UNUSED size_t target, const TargetRequest *request,
                         TargetDone *done, void *context)
{
    return kineto_server_start(self, request, done, context);
}

const TargetDriver kineto_target_driver = {
    .takes = takes,
    .parse = parse,
    .open = open_server,
    .close = close_server,
    .probe = probe,
    .process_id = process_id,
    .start = start,
};
