/* The files behind the paths. Traces may land in a run meanwhile, so the manifest has the last
 * word: each of its traces that the listing did not see is looked for again, or marked absent. */
#include <errno.h>
#include <unistd.h>

#include "common/file.h"
#include "common/log.h"
#include "merge/inputs/file_name.h"
#include "merge/inputs/folders.h"
#include "merge/inputs/stages.h"
#include "proto/run_dir.h"

enum { MAX_PASSED_FOLDERS_NAMED = 8 };

typedef struct {
    Inputs *inputs;
    GHashTable *manifests; /* by real directory; NULL where there is none */
    GHashTable *records;   /* by DIRECTORY/NAME */
    GHashTable *homes;     /* the real directories that have been listed */
} Listing;

/* The caller owns it. */
static char *real_directory(const char *path)
{
    return realpath(path, NULL) ?: g_strdup(path);
}

char *inputs_home_of(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    char *home = real_directory(folder);
    if (g_str_has_suffix(home, RUN_SUMMARIES_SUFFIX))
        home[strlen(home) - strlen(RUN_SUMMARIES_SUFFIX)] = '\0';
    return home;
}

/* Takes `path`. */
static char *keep_if_present(Arena *arena, char *path)
{
    g_autofree char *owned = path;
    return g_file_test(owned, G_FILE_TEST_EXISTS) ? arena_strdup(arena, owned) : NULL;
}

static const Podprof__Manifest *manifest_of(Listing *listing, const char *home)
{
    Arena *arena = listing->inputs->arena;
    void *known;
    if (g_hash_table_lookup_extended(listing->manifests, home, NULL, &known))
        return known;
    g_autofree char *path = run_dir_manifest(home);
    g_autoptr(GError) error = NULL;
    Podprof__Manifest *manifest =
        g_file_test(path, G_FILE_TEST_EXISTS) ? manifest_load(arena, home, &error) : NULL;
    if (error)
        inputs_mark_absent(listing->inputs, "manifest.json", error->message);
    g_hash_table_insert(listing->manifests, arena_strdup(arena, home), manifest);
    for (size_t i = 0; manifest && i < manifest->n_traces; i++)
        g_hash_table_insert(listing->records,
                            arena_join(arena, home, "/", manifest->traces[i]->name),
                            manifest->traces[i]);
    if (!listing->inputs->manifest)
        listing->inputs->manifest = manifest;
    return manifest;
}

static const Podprof__TraceRecord *record_of(Listing *listing, const char *home, const char *name)
{
    g_autofree char *key = g_strconcat(home, "/", name, NULL);
    return manifest_of(listing, home) ? g_hash_table_lookup(listing->records, key) : NULL;
}

/* Returns the trace's name. */
static char *add_file(Listing *listing, const char *path, const char *file, FileName name)
{
    Arena *arena = listing->inputs->arena;
    g_autofree char *home = inputs_home_of(path);
    Input input = {.name = arena_valid_text(arena, file, name.stem_length)};
    if (name.kind == FILE_SUMMARY) {
        input.summary_path = arena_strdup(arena, path);
    } else {
        input.trace_path = arena_strdup(arena, path);
        input.summary_path = keep_if_present(arena, run_dir_summary(home, input.name));
    }
    input.record = record_of(listing, home, input.name);
    VEC_PUSH(&listing->inputs->items, input);
    return input.name;
}

static void add_recorded(Listing *listing, const char *run, const Podprof__TraceRecord *record)
{
    Inputs *inputs = listing->inputs;
    if (strchr(record->name, '/')) {
        inputs_mark_absent(inputs, record->name, "the manifest's name is not a file name");
        return;
    }
    Input input = {arena_valid_text(inputs->arena, record->name, strlen(record->name)),
                   keep_if_present(inputs->arena, run_dir_trace(run, record->name, record->format)),
                   keep_if_present(inputs->arena, run_dir_summary(run, record->name)), record};
    if (input.trace_path || input.summary_path)
        VEC_PUSH(&inputs->items, input);
    else
        inputs_mark_absent(inputs, record->name,
                           record->cause[0] ? record->cause : "its trace has not arrived");
}

static void add_manifest(Listing *listing, const char *run, const char *home, GHashTable *stems)
{
    const Podprof__Manifest *manifest = manifest_of(listing, home);
    for (size_t i = 0; manifest && i < manifest->n_traces; i++) {
        const Podprof__TraceRecord *record = record_of(listing, home, manifest->traces[i]->name);
        VEC_PUSH(&listing->inputs->expected, record);
        if (g_hash_table_add(stems, record->name))
            add_recorded(listing, run, record);
    }
}

static void add_files(Listing *listing, const char *folder, const GPtrArray *files,
                      GHashTable *stems)
{
    for (size_t i = 0; i < files->len; i++) {
        g_autofree char *path = g_build_filename(folder, files->pdata[i], NULL);
        FileName name = file_name_read(path);
        if (name.kind == FILE_TRACE || name.kind == FILE_SUMMARY)
            g_hash_table_add(stems, add_file(listing, path, files->pdata[i], name));
    }
}

/* Returns whether that made a trace absent. */
static bool name_look_alike(Inputs *inputs, const char *folder, const char *file, GHashTable *stems)
{
    g_autofree char *path = g_build_filename(folder, file, NULL);
    FileName name = file_name_read(path);
    if (name.kind != FILE_MISNAMED_TRACE && name.kind != FILE_CHROME_TRACE)
        return false;
    char *stem = arena_valid_text(inputs->arena, file, name.stem_length);
    bool has_trace = g_hash_table_contains(stems, stem);
    if (name.kind == FILE_CHROME_TRACE) {
        if (!has_trace)
            log_warning("%s is passed over: it is a Chrome trace, with no " TRACE_SUFFIX
                        " file beside it",
                        path);
        return false;
    }
    if (has_trace)
        log_warning("%s is passed over: the trace of %s is another file", path, stem);
    else
        inputs_mark_absent(inputs, path,
                           "its name does not end like a trace's; if it is whole, unpack it or "
                           "rename it to NAME" TRACE_SUFFIX " or NAME.pt.trace.json");
    return !has_trace;
}

static void add_folder(Listing *listing, const char *folder)
{
    Inputs *inputs = listing->inputs;
    g_autofree char *home = real_directory(folder);
    if (!g_hash_table_add(listing->homes, arena_strdup(inputs->arena, home)))
        return;
    g_autoptr(GHashTable) stems = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) files = file_list(folder, LIST_ALL);
    add_files(listing, folder, files, stems);
    add_manifest(listing, folder, home, stems);
    if (!manifest_of(listing, home)) {
        g_autofree char *stored = g_build_filename(folder, RUN_SUMMARIES_SUFFIX, NULL);
        g_autoptr(GPtrArray) summaries = file_list(stored, LIST_ALL);
        add_files(listing, stored, summaries, stems);
    }
    bool named_any = g_hash_table_size(stems);
    for (size_t i = 0; i < files->len; i++)
        named_any |= name_look_alike(inputs, folder, files->pdata[i], stems);
    if (!named_any)
        inputs_mark_absent(inputs, folder, CAUSE_NO_TRACES);
}

static void add_path(Listing *listing, Folders *folders, const char *path)
{
    bool is_directory = g_file_test(path, G_FILE_TEST_IS_DIR);
    g_autofree char *file = g_path_get_basename(path);
    FileName name = file_name_read(path);
    if (access(path, is_directory ? R_OK | X_OK : F_OK) != 0) {
        inputs_mark_absent(listing->inputs, path,
                           errno == ENOENT ? "there is no such file or directory"
                                           : g_strerror(errno));
    } else if (is_directory) {
        size_t next = folders->taken.count;
        folders_add(folders, path, listing->inputs);
        for (; next < folders->taken.count; next++)
            add_folder(listing, folders->taken.at[next]);
    } else if (name.kind == FILE_MAC_ATTRIBUTES) {
        log_info("%s is passed over: it holds what macOS knows about another file", path);
    } else {
        /* A file that is given by itself is read whatever its name. */
        if (name.kind != FILE_TRACE && name.kind != FILE_SUMMARY)
            name.stem_length = strlen(file);
        add_file(listing, path, file, name);
    }
}

static void name_passed_folders(Listing *listing, const Folders *folders)
{
    size_t count = 0;
    VEC_EACH(folder, &folders->passed) {
        g_autofree char *home = real_directory(folder->path);
        /* Each folder that anything was taken from has been asked for its manifest. */
        if (!g_hash_table_contains(listing->manifests, home) && count++ < MAX_PASSED_FOLDERS_NAMED)
            log_warning("%s is passed over: %s", folder->path, folder->remark);
    }
    if (count > MAX_PASSED_FOLDERS_NAMED)
        log_warning("and so are %zu more folders of traces", count - MAX_PASSED_FOLDERS_NAMED);
}

void inputs_list(Inputs *inputs, char *const *paths, size_t count)
{
    g_autoptr(GHashTable) manifests = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) records = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) homes = g_hash_table_new(g_str_hash, g_str_equal);
    g_auto(Folders) folders = {0};
    Listing listing = {inputs, manifests, records, homes};
    for (size_t i = 0; i < count; i++)
        add_path(&listing, &folders, paths[i]);
    name_passed_folders(&listing, &folders);
}
