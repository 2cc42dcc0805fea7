#include "merge/inputs/inputs.h"

#include "common/file.h"
#include "common/log.h"
#include "common/mapping.h"
#include "common/text.h"
#include "merge/inputs/stages.h"

Inputs *inputs_find(char *const *paths, size_t count, GError **error)
{
    g_autoptr(Inputs) inputs = g_new0(Inputs, 1);
    g_autofree char **sorted = g_memdup2(paths, count * sizeof *paths);
    SORT(sorted, count, text_compare_pointed);
    inputs->arena = arena_new();
    inputs_list(inputs, sorted, count);
    if (!inputs->items.count) {
        inputs_report_absent(inputs);
        fail(error, "there is no trace to read");
        return NULL;
    }
    inputs_drop_repeats(inputs);
    inputs_choose_window(inputs);
    inputs_make_names_unique(inputs);
    return g_steal_pointer(&inputs);
}

void inputs_mark_absent(Inputs *inputs, const char *name, const char *cause)
{
    Absence absence = {arena_valid_text(inputs->arena, name, strlen(name)),
                       arena_valid_text(inputs->arena, cause, strlen(cause))};
    /* Kept in order, so that results do not depend on the order of the arguments. */
    size_t position = 0;
    for (size_t end = inputs->absent.count; position < end;) {
        size_t middle = (position + end) / 2;
        if (text_compare_natural(inputs->absent.at[middle].name, absence.name) > 0)
            end = middle;
        else
            position = middle + 1;
    }
    if (position && g_str_equal(inputs->absent.at[position - 1].name, absence.name))
        return;
    VEC_PUSH(&inputs->absent, absence);
    Absence *slot = &inputs->absent.at[position];
    memmove(slot + 1, slot, (inputs->absent.count - 1 - position) * sizeof *slot);
    *slot = absence;
}

void inputs_account(Inputs *inputs, GHashTable *used)
{
    const char *cause = "podprof lost track of it; merge again, and report this fault";
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    VEC_EACH(input, &inputs->items) {
        g_hash_table_add(listed, (void *)input->record);
        if (!g_hash_table_contains(used, input))
            inputs_mark_absent(inputs, input->name, cause);
    }
    VEC_EACH(record, &inputs->expected) {
        if (!g_hash_table_contains(listed, *record))
            inputs_mark_absent(inputs, (*record)->name, cause);
    }
}

void inputs_mark_truncated(Inputs *inputs)
{
    VEC_EACH(input, &inputs->items) {
        g_autoptr(GError) error = NULL;
        if (input->trace_path && !mapping_check(input->trace_path, &error))
            inputs_mark_absent(inputs, input->name, error->message);
    }
}

bool inputs_check_output(const Inputs *inputs, const char *path, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    VEC_EACH(input, &inputs->items) {
        if ((input->trace_path && !file_check_apart(input->trace_path, path, error)) ||
            (input->summary_path && !file_check_apart(input->summary_path, path, error)))
            return false;
    }
    return true;
}

bool inputs_report_absent(const Inputs *inputs)
{
    VEC_EACH(absence, &inputs->absent)
        log_warning("%s is left out: %s", absence->name, absence->cause);
    return inputs->absent.count;
}

void inputs_free(Inputs *inputs)
{
    VEC_FREE(&inputs->items);
    VEC_FREE(&inputs->absent);
    VEC_FREE(&inputs->expected);
    arena_free(inputs->arena);
    g_free(inputs);
}
