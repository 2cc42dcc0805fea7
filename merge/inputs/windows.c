/* A job that profiles itself leaves a file for each rank and window, all in one folder. One window
 * is taken: the latest that every rank has. */
#include "common/log.h"
#include "common/parallel.h"
#include "merge/import/importer.h"
#include "merge/inputs/stages.h"

enum { MAX_FILES_NAMED = 4 };

typedef struct {
    Input *input;
    char *owner; /* the same for all files of one rank; NULL if the format has no windows */
    int64_t moment_ns;
} Window;

static void identify(void *windows, size_t index)
{
    Window *window = (Window *)windows + index;
    const Input *input = window->input;
    TraceIdentity identity;
    if (!input->trace_path || input->record || !importers_identify(input->trace_path, &identity))
        return;
    g_autofree char *home = inputs_home_of(input->trace_path);
    window->moment_ns = identity.moment_ns;
    window->owner = identity.world_size > 1
                        ? g_strdup_printf("rank %u of %u", identity.rank, identity.world_size)
                        : g_strconcat(home, "/", input->name, NULL);
}

static int compare_windows(const void *left, const void *right)
{
    const Window *a = left, *b = right;
    return g_strcmp0(a->owner, b->owner) ?: COMPARE(a->moment_ns, b->moment_ns) ?: COMPARE(a->input, b->input);
}

static const Window *end_of_rank(const Window *first, const Window *end)
{
    const Window *next = first + 1;
    while (next < end && g_str_equal(next->owner, first->owner))
        next++;
    return next;
}

static void keep_nearest(const Window *first, const Window *end, int64_t moment_ns, size_t *passed)
{
    const Window *kept = first;
    for (const Window *window = first; window < end; window++) {
        if (ABS(window->moment_ns - moment_ns) < ABS(kept->moment_ns - moment_ns))
            kept = window;
    }
    for (const Window *window = first; window < end; window++) {
        if (window == kept)
            continue;
        if ((*passed)++ < MAX_FILES_NAMED)
            log_warning("%s is passed over: it is another window of the rank in %s; to read that "
                        "window, give only its files",
                        window->input->trace_path, kept->input->trace_path);
        window->input->name = NULL;
    }
}

void inputs_choose_window(Inputs *inputs)
{
    size_t count = inputs->items.count, passed = 0;
    if (count < 2)
        return;
    g_autofree Window *windows = g_new0(Window, count);
    for (size_t i = 0; i < count; i++)
        windows[i].input = &inputs->items.at[i];
    parallel_for(count, parallel_cores(), identify, windows);
    SORT(windows, count, compare_windows);
    const Window *known = windows, *end = windows + count;
    while (known < end && !known->owner)
        known++;
    int64_t common_ns = INT64_MAX;
    for (const Window *first = known; first < end; first = end_of_rank(first, end))
        common_ns = MIN(common_ns, end_of_rank(first, end)[-1].moment_ns ?: INT64_MAX);
    for (const Window *first = known; first < end; first = end_of_rank(first, end))
        keep_nearest(first, end_of_rank(first, end), common_ns, &passed);
    if (passed > MAX_FILES_NAMED)
        log_warning("and so are %zu more files", passed - MAX_FILES_NAMED);
    for (size_t i = 0; i < count; i++)
        g_free(windows[i].owner);
    inputs_remove_dropped(inputs);
}
