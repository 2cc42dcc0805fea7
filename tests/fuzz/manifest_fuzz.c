/* The input is the manifest of a run that has good summaries. It goes to both of its readers, the
 * collector's store and the merge, since users edit and copy runs. */
#include <unistd.h>

#include "collector/store/store.h"
#include "common/file.h"
#include "merge/results/results.h"
#include "proto/json/json.h"
#include "proto/run_dir.h"
#include "tests/fuzz/fuzz.h"

#define RUN "run"

static char *logdir, *run_dir;
static Store *store;

static void remove_logdir(void)
{
    file_remove_tree(logdir);
}

static void make_run(void)
{
    static const char *const names[] = {"node01", "node03"};
    logdir = g_dir_make_tmp("podprof-fuzz-XXXXXX", NULL);
    g_assert(logdir && atexit(remove_logdir) == 0);
    store = store_open(logdir, NULL);
    g_assert(store && store_create_run(store, RUN, NULL));
    store_close_run(store, RUN, false);
    run_dir = store_run_directory(store, RUN);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *stored = run_dir_summary(FIXTURES "/run-format-1", names[i]);
        g_autofree char *link = run_dir_summary(run_dir, names[i]);
        g_assert(symlink(stored, link) == 0);
    }
}

/* Unlike manifest_save(), this does not wait for the disk. */
static void replace_manifest(const void *data, size_t size)
{
    g_autofree char *path = run_dir_manifest(run_dir);
    unlink(path); /* GLib would leave the end of a longer file */
    g_assert(g_file_set_contents_full(path, size ? data : "", (gssize)size,
                                      G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

/* The caller owns the result. */
static char *as_json(const void *message)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    json_write_message(stream, message, JSON_OWN);
    fclose(stream);
    return text;
}

static void merge(Arena *arena)
{
    g_autoptr(Inputs) inputs = inputs_find(&run_dir, 1, NULL);
    g_autoptr(Pod) pod = inputs ? pod_build(inputs, 1, NULL) : NULL;
    if (!pod)
        return;
    double min_effect = inputs->manifest ? inputs->manifest->min_effect : DEFAULT_MIN_EFFECT;
    g_auto(Grounds) grounds = {0};
    Verdict verdict = verdict_reach_with_grounds(pod, min_effect, arena, &grounds);
    pod_timeline_build(&grounds, verdict.message, arena);
    FILE *stream = fopen("/dev/null", "w");
    results_print(pod, &verdict, stream);
    json_write_message(stream, verdict.message, JSON_OWN);
    fclose(stream);
}

/* A collector that reopens a run saves it again, and must then be able to read it. */
static void reopen(Arena *arena)
{
    g_autoptr(GError) error = NULL;
    const Manifest *manifest = store_open_run(store, arena, RUN, &error);
    g_assert(!manifest != !error);
    if (!manifest)
        return;
    store_close_run(store, RUN, false);
    g_autofree char *saved = as_json(manifest);
    replace_manifest(saved, strlen(saved));
    manifest = manifest_load(arena, run_dir, &error);
    g_assert_no_error(error);
    g_autofree char *saved_again = as_json(manifest);
    g_assert_cmpstr(saved_again, ==, saved);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!store)
        make_run();
    g_autoptr(Arena) arena = arena_new();
    replace_manifest(data, size);
    g_assert(store_list_runs(store, arena, "")->n_runs == 1);
    merge(arena);
    reopen(arena);
    return 0;
}
