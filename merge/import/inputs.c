#include "merge/import/inputs.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"
#include "merge/import/importer.h"
#include "proto/run_dir.h"

static size_t suffix_length(const char *name)
{
    return g_str_has_suffix(name, SUMMARY_SUFFIX) ? strlen(SUMMARY_SUFFIX)
                                                  : importers_suffix_length(name);
}

static char *name_of(Arena *arena, const char *path)
{
    g_autofree char *file = g_path_get_basename(path);
    return arena_valid_text(arena, file, strlen(file) - suffix_length(file) ?: strlen(file));
}

/* With links followed. The caller owns it. */
static char *real_directory(const char *path)
{
    return realpath(path, NULL) ?: g_strdup(path);
}

/* Takes `path`. */
static char *keep_if_present(Arena *arena, char *path)
{
    g_autofree char *owned = path;
    return g_file_test(owned, G_FILE_TEST_EXISTS) ? arena_strdup(arena, owned) : NULL;
}

void inputs_mark_absent(Inputs *inputs, const char *name, const char *cause)
{
    Absence absence = {arena_valid_text(inputs->arena, name, strlen(name)),
                       arena_valid_text(inputs->arena, cause, strlen(cause))};
    /* Kept in order, so that results do not depend on the order of the arguments. */
    size_t position = inputs->absent.count;
    while (position && text_compare_natural(inputs->absent.at[position - 1].name, absence.name) > 0)
        position--;
    if (position && g_str_equal(inputs->absent.at[position - 1].name, absence.name))
        return;
    VEC_PUSH(&inputs->absent, absence);
    Absence *slot = &inputs->absent.at[position];
    memmove(slot + 1, slot, (inputs->absent.count - 1 - position) * sizeof *slot);
    *slot = absence;
}

/* The manifests that have been read, by directory, and their records, by DIRECTORY/NAME. */
typedef struct {
    Inputs *inputs;
    GHashTable *manifests, *records;
} Search;

static const Podprof__Manifest *manifest_of(Search *search, const char *directory)
{
    Arena *arena = search->inputs->arena;
    void *known;
    if (g_hash_table_lookup_extended(search->manifests, directory, NULL, &known))
        return known;
    g_autofree char *path = run_dir_manifest(directory);
    g_autoptr(GError) error = NULL;
    Podprof__Manifest *manifest =
        g_file_test(path, G_FILE_TEST_EXISTS) ? manifest_load(arena, directory, &error) : NULL;
    if (error)
        inputs_mark_absent(search->inputs, "manifest.json", error->message);
    g_hash_table_insert(search->manifests, arena_strdup(arena, directory), manifest);
    for (size_t i = 0; manifest && i < manifest->n_traces; i++)
        g_hash_table_insert(search->records,
                            arena_printf(arena, "%s/%s", directory, manifest->traces[i]->name),
                            manifest->traces[i]);
    if (!search->inputs->manifest)
        search->inputs->manifest = manifest;
    return manifest;
}

static void add_file(Search *search, const char *path)
{
    Arena *arena = search->inputs->arena;
    bool is_summary = g_str_has_suffix(path, SUMMARY_SUFFIX);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *run = real_directory(folder);
    if (is_summary && g_str_has_suffix(run, "/podprof/summaries"))
        run[strlen(run) - strlen("/podprof/summaries")] = '\0';
    Input input = {.name = name_of(arena, path)};
    if (is_summary) {
        input.summary_path = arena_strdup(arena, path);
    } else {
        input.trace_path = arena_strdup(arena, path);
        input.summary_path = keep_if_present(arena, run_dir_summary(run, input.name));
    }
    manifest_of(search, run);
    g_autofree char *key = g_strdup_printf("%s/%s", run, input.name);
    input.record = g_hash_table_lookup(search->records, key);
    VEC_PUSH(&search->inputs->items, input);
}

/* Traces of the manifest whose raw file is not here count by their summary, or as absent. */
static void add_recorded(Search *search, const char *run, const Podprof__TraceRecord *record)
{
    g_autofree char *trace = run_dir_trace(run, record->name);
    g_autofree char *summary = run_dir_summary(run, record->name);
    if (strchr(record->name, '/'))
        inputs_mark_absent(search->inputs, record->name, "the manifest's name is not a file name");
    else if (g_file_test(trace, G_FILE_TEST_EXISTS))
        return;
    else if (g_file_test(summary, G_FILE_TEST_EXISTS))
        add_file(search, summary);
    else
        inputs_mark_absent(search->inputs, record->name,
                           record->cause[0] ? record->cause : "its trace has not arrived");
}

/* Whether the directory holds anything. */
static bool add_run(Search *search, const char *directory)
{
    size_t before = search->inputs->items.count;
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        if (suffix_length(name))
            add_file(search, path);
    }
    g_autofree char *run = real_directory(directory);
    const Podprof__Manifest *manifest = manifest_of(search, run);
    for (size_t i = 0; manifest && i < manifest->n_traces; i++)
        add_recorded(search, directory, manifest->traces[i]);
    return search->inputs->items.count > before || (manifest && manifest->n_traces);
}

static bool holds_traces(const char *directory)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (suffix_length(name))
            return true;
    }
    return false;
}

/* 0 if it is not a run. */
static int64_t run_start_ns(const char *run)
{
    g_autoptr(Arena) arena = arena_new();
    const Podprof__Manifest *manifest = manifest_load(arena, run, NULL);
    struct stat status;
    if (manifest && manifest->start_ns)
        return manifest->start_ns;
    if (stat(run, &status) != 0 || !(manifest || holds_traces(run)))
        return 0;
    return status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
}

static char *newest_run(const char *logdir)
{
    g_autofree char *given = g_canonicalize_filename(logdir, NULL);
    g_autofree char *parent =
        g_str_has_suffix(given, "/plugins/profile") ? g_strdup(logdir) : run_dir_parent(logdir);
    g_autoptr(GDir) listing = g_dir_open(parent, 0, NULL);
    char *newest = NULL;
    int64_t newest_ns = 0;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *run = g_build_filename(parent, name, NULL);
        int64_t ns = run_start_ns(run);
        if (ns > newest_ns ||
            (newest && ns == newest_ns && text_compare_natural(run, newest) > 0)) {
            g_free(newest);
            newest = g_steal_pointer(&run);
            newest_ns = ns;
        }
    }
    return newest;
}

static void add_path(Search *search, const char *path)
{
    bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
    if (access(path, is_directory ? R_OK | X_OK : F_OK) != 0) {
        inputs_mark_absent(search->inputs, path,
                           errno == ENOENT ? "there is no such file or directory"
                                           : g_strerror(errno));
    } else if (!is_directory) {
        add_file(search, path);
    } else if (!add_run(search, path)) {
        g_autofree char *run = newest_run(path);
        if (run)
            log_info("using the newest run, %s", run);
        if (!run || !add_run(search, run))
            inputs_mark_absent(search->inputs, run ?: path,
                               "it holds no traces; pass a run or log directory, or *" TRACE_SUFFIX
                               " files");
    }
}

static const char *path_of(const Input *input)
{
    return input->trace_path ?: input->summary_path;
}

static int compare_inputs(const void *left, const void *right)
{
    const Input *a = left, *b = right;
    return text_compare_natural(a->name, b->name) ?: text_compare_natural(path_of(a), path_of(b));
}

/* Equal for one file under two paths, and for a trace and its summary. The caller owns it. */
static char *identity_of(const Input *input)
{
    if (input->record)
        return g_strdup_printf("record %p", (const void *)input->record);
    g_autofree char *folder = g_path_get_dirname(path_of(input));
    g_autofree char *real_folder = real_directory(folder);
    g_autofree char *file = g_path_get_basename(path_of(input));
    if (g_str_has_suffix(file, TRACE_SUFFIX) || g_str_has_suffix(file, SUMMARY_SUFFIX))
        file[strlen(file) - suffix_length(file)] = '\0';
    return g_build_filename(real_folder, file, NULL);
}

static void drop_repeats(Inputs *inputs)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t kept = 0;
    VEC_EACH(input, &inputs->items) {
        g_autofree char *identity = identity_of(input);
        Input *earlier = g_hash_table_lookup(seen, identity);
        if (earlier) {
            earlier->trace_path = earlier->trace_path ?: input->trace_path;
            earlier->summary_path = earlier->summary_path ?: input->summary_path;
        } else {
            g_hash_table_insert(seen, g_steal_pointer(&identity), &inputs->items.at[kept]);
            inputs->items.at[kept++] = *input;
        }
    }
    inputs->items.count = kept;
}

/* Namesakes are told apart by their folders, as a/host and b/host, and failing that by a number. */
static void make_names_unique(Inputs *inputs)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) repeated = g_hash_table_new(g_str_hash, g_str_equal);
    VEC_EACH(input, &inputs->items) {
        if (!g_hash_table_add(taken, input->name))
            g_hash_table_add(repeated, input->name);
    }
    VEC_EACH(input, &inputs->items) {
        if (!g_hash_table_contains(repeated, input->name))
            continue;
        g_autofree char *path = g_canonicalize_filename(path_of(input), NULL);
        g_autofree char *folder = g_path_get_dirname(path);
        char *stem =
            arena_printf(inputs->arena, "%s/%s", name_of(inputs->arena, folder), input->name);
        input->name = stem;
        for (int copy = 2; g_hash_table_contains(taken, input->name); copy++)
            input->name = arena_printf(inputs->arena, "%s (%d)", stem, copy);
        g_hash_table_add(taken, input->name);
    }
}

Inputs *inputs_find(char *const *paths, size_t count, GError **error)
{
    g_autoptr(Inputs) inputs = g_new0(Inputs, 1);
    g_autoptr(GHashTable) manifests = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) records = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char **sorted = g_memdup2(paths, count * sizeof *paths);
    SORT(sorted, count, text_compare_pointed);
    inputs->arena = arena_new();
    for (size_t i = 0; i < count; i++)
        add_path(&(Search){inputs, manifests, records}, sorted[i]);
    if (!inputs->items.count) {
        inputs_report_absent(inputs);
        fail(error, "there is no trace to read");
        return NULL;
    }
    VEC_SORT(&inputs->items, compare_inputs);
    drop_repeats(inputs);
    make_names_unique(inputs);
    VEC_SORT(&inputs->items, compare_inputs);
    return g_steal_pointer(&inputs);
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
    arena_free(inputs->arena);
    g_free(inputs);
}
