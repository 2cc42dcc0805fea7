#include "worker/target_list.h"

typedef struct {
    Arena *arena;
    TargetSpec *targets;
    size_t count;
} List;

static bool add_target(List *list, TargetSpec target, GError **error)
{
    if (list->count == MAX_TARGETS)
        return fail_usage(error, "a worker takes at most %d targets", MAX_TARGETS);
    if (!name_check("target label", target.label, MAX_LABEL_BYTES, error) ||
        !name_check("target address", target.address, MAX_TEXT_BYTES, error))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        if (g_str_equal(list->targets[i].address, target.address))
            return fail_usage(error, "the target %s is given twice", target.address);
        if (g_str_equal(list->targets[i].label, target.label))
            return fail_usage(error, "%s and %s are both labelled %s; write LABEL=HOST:PORT",
                              list->targets[i].address, target.address, target.label);
    }
    list->targets[list->count++] = target;
    return true;
}

static bool read_port(const char *text, guint64 lowest, guint64 *port)
{
    return g_ascii_string_to_unsigned(text, 10, lowest, G_MAXUINT16, port, NULL);
}

static bool add_word(List *list, const char *word, GError **error)
{
    g_autofree char *text = g_strdup(word);
    char *equals = strchr(text, '='), *host = equals ? equals + 1 : text;
    char *colon = strrchr(host, ':'), *dash = colon ? strchr(colon, '-') : NULL;
    if (equals)
        *equals = '\0';
    if (dash)
        *dash = '\0';
    guint64 first, last;
    if (!colon || colon == host || !read_port(colon + 1, 1, &first) ||
        !read_port(dash ? dash + 1 : colon + 1, first, &last))
        return fail_usage(error,
                          "'%s' is not a target; write [LABEL=]HOST:PORT, or a range of ports "
                          "such as localhost:9000-9007",
                          word);
    *colon = '\0';
    for (unsigned port = first; port <= last; port++) {
        const char *label = !equals ? arena_printf(list->arena, "%u", port)
                            : dash  ? arena_printf(list->arena, "%s%d", text, (int)(port - first))
                                    : arena_strdup(list->arena, text);
        TargetSpec target = {label, arena_printf(list->arena, "%s:%u", host, port)};
        if (!add_target(list, target, error))
            return false;
    }
    return true;
}

bool target_list_parse(Arena *arena, const char *const *arguments, WorkerConfig *config,
                       GError **error)
{
    List list = {arena, arena_array(arena, TargetSpec, MAX_TARGETS)};
    for (; arguments && *arguments; arguments++) {
        g_auto(GStrv) words = g_strsplit_set(*arguments, ", \t\n", -1);
        for (char **word = words; *word; word++) {
            if (**word && !add_word(&list, *word, error))
                return false;
        }
    }
    config->targets = list.targets;
    config->target_count = list.count;
    return list.count ||
           fail_usage(error, "name the profiler port of a training process: --target HOST:PORT");
}
