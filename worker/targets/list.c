#include "worker/targets/list.h"

#include "worker/targets/driver.h"

struct TargetList {
    Arena *arena;
    TargetSpec *targets;
    size_t count;
};

bool target_list_add(TargetList *list, const char *label, const char *address, GError **error)
{
    const TargetSpec target = {arena_strdup(list->arena, label),
                               arena_strdup(list->arena, address)};
    if (list->count == MAX_TARGETS)
        return fail_usage(error, "a worker takes at most %d targets", MAX_TARGETS);
    if (!name_check("target label", target.label, MAX_LABEL_BYTES, error) ||
        !target_address_check(target.address, error))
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

static bool add_word(TargetList *list, const char *text, GError **error)
{
    const char *equals = strchr(text, '=');
    g_autofree char *label = equals ? g_strndup(text, equals - text) : NULL;
    const TargetWord word = {text, label, equals ? equals + 1 : text};
    return target_driver_for(word.address)->parse(list, &word, error);
}

bool target_list_parse(Arena *arena, const char *const *arguments, WorkerConfig *config,
                       GError **error)
{
    TargetList list = {arena, arena_array(arena, TargetSpec, MAX_TARGETS)};
    for (; arguments && *arguments; arguments++) {
        g_auto(GStrv) words = g_strsplit_set(*arguments, ", \t\r\n", -1);
        for (char **word = words; *word; word++) {
            if (**word && !add_word(&list, *word, error))
                return false;
        }
    }
    config->targets = list.targets;
    config->target_count = list.count;
    return list.count || fail_usage(error, "name the profiler port of a training process: --target "
                                           "HOST:PORT, or for PyTorch --target kineto");
}
