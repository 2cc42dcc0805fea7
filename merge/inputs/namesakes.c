/* Namesakes are told apart by the folders in which they differ, as rank_0/box and rank_1/box, and
 * failing that by a number. */
#include "common/text.h"
#include "merge/inputs/stages.h"
#include "proto/run_dir.h"

int inputs_compare(const void *left, const void *right)
{
    const Input *a = left, *b = right;
    const char *x = input_path(a), *y = input_path(b);
    return text_compare_natural(a->name, b->name)
               ?: COMPARE(strlen(x), strlen(y)) ?: text_compare_natural(x, y);
}

void inputs_each_namesakes(Inputs *inputs, void (*visit)(Inputs *inputs, Input *first, Input *end))
{
    Input *all_end = inputs->items.at + inputs->items.count;
    for (Input *first = inputs->items.at, *end = first; first < all_end; first = end) {
        while (end < all_end && g_str_equal(end->name, first->name))
            end++;
        if (end - first > 1)
            visit(inputs, first, end);
    }
}

/* As the user wrote it, with links left alone. */
static char *folder_of(const Input *input, Arena *arena)
{
    g_autofree char *path = g_canonicalize_filename(input_path(input), NULL);
    char *folder = arena_valid_text(arena, path, strrchr(path, '/') - path);
    if (g_str_has_suffix(folder, RUN_SUMMARIES_SUFFIX))
        folder[strlen(folder) - strlen(RUN_SUMMARIES_SUFFIX)] = '\0';
    return folder;
}

/* For a run its log directory, and for any other folder itself. */
static char *log_directory_of(const char *folder, Arena *arena)
{
    g_autofree char *parent = g_path_get_dirname(folder);
    return g_str_has_suffix(parent, RUN_PARENT_SUFFIX)
               ? arena_copy(arena, parent, strlen(parent) - strlen(RUN_PARENT_SUFFIX))
               : arena_strdup(arena, folder);
}

/* The last `depth` parts of an absolute path, or as many as it has. */
static const char *last_parts(const char *path, size_t depth)
{
    const char *at = path + strlen(path);
    while (at > path && depth)
        depth -= *--at == '/';
    return at + (*at == '/');
}

static size_t count_distinct(char *const *folders, size_t count, size_t depth)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++)
        g_hash_table_add(seen, (char *)last_parts(folders[i], depth));
    return g_hash_table_size(seen);
}

/* Gives each folder that its last `depth` parts tell from the others those, and counts them. */
static size_t choose_prefixes(char *const *folders, char **prefixes, size_t count, size_t depth)
{
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) shared = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++) {
        char *end = (char *)last_parts(folders[i], depth);
        const char *owner = g_hash_table_lookup(owners, end);
        if (owner && !g_str_equal(owner, folders[i]))
            g_hash_table_add(shared, end);
        g_hash_table_insert(owners, end, folders[i]);
    }
    size_t chosen = 0;
    for (size_t i = 0; i < count; i++) {
        char *end = (char *)last_parts(folders[i], depth);
        if (!prefixes[i] && !g_hash_table_contains(shared, end)) {
            prefixes[i] = end;
            chosen++;
        }
    }
    return chosen;
}

static void prefix_folders(Inputs *inputs, Input *first, Input *end)
{
    g_autoptr(Arena) scratch = arena_new();
    size_t count = end - first;
    char **folders = arena_array(scratch, char *, count),
         **logs = arena_array(scratch, char *, count);
    for (size_t i = 0; i < count; i++) {
        folders[i] = folder_of(&first[i], scratch);
        logs[i] = log_directory_of(folders[i], scratch);
    }
    size_t distinct = count_distinct(folders, count, SIZE_MAX);
    if (distinct == 1)
        return;
    /* The ranks' runs may differ by a second, which says nothing about who is who. */
    if (count_distinct(logs, count, SIZE_MAX) == distinct)
        folders = logs;
    while (count_distinct(folders, count, 1) == 1) {
        for (size_t i = 0; i < count; i++)
            *strrchr(folders[i], '/') = '\0';
    }
    char **prefixes = arena_array(scratch, char *, count);
    for (size_t depth = 1, left = count; left; depth++)
        left -= choose_prefixes(folders, prefixes, count, depth);
    for (size_t i = 0; i < count; i++)
        first[i].name = arena_join(inputs->arena, prefixes[i], "/", first[i].name);
}

void inputs_make_names_unique(Inputs *inputs)
{
    inputs_each_namesakes(inputs, prefix_folders);
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = inputs->items.count; i--;)
        g_hash_table_insert(owners, inputs->items.at[i].name, &inputs->items.at[i]);
    VEC_EACH(input, &inputs->items) {
        if (g_hash_table_lookup(owners, input->name) == input)
            continue;
        const char *stem = input->name;
        for (int copy = 2; g_hash_table_contains(owners, input->name); copy++)
            input->name = arena_printf(inputs->arena, "%s (%d)", stem, copy);
        g_hash_table_insert(owners, input->name, input);
    }
    VEC_SORT(&inputs->items, inputs_compare);
}
