#include "web/runs/catalog.h"

#include "common/file.h"
#include "common/text.h"
#include "merge/inputs/file_name.h"
#include "merge/inputs/folders.h"
#include "net/clock.h"
#include "proto/json/json.h"
#include "proto/run_dir.h"

enum { MAX_DEPTH = 6, MAX_FOLDERS = 20000 };

typedef Podprof__RunCatalog__Run Run;

typedef struct {
    Arena *arena;
    int64_t changed_ns;
    Run *run;            /* NULL if it holds none */
    GPtrArray *children; /* the names of the folders to search */
} Folder;

struct RunCatalog {
    const Root *root;
    GMutex lock;
    GHashTable *folders; /* by path below the root, as of the last listing */
    Folder *joined;      /* the root as one run, if it is not one by itself */
};

typedef struct {
    RunCatalog *catalog;
    GHashTable *seen; /* becomes RunCatalog.folders */
    Podprof__RunCatalog *list;
    Arena *arena;
    int64_t changed_ns; /* the latest among the runs */
} Search;

static Folder *folder_new(int64_t changed_ns)
{
    Folder folder = {arena_new(), changed_ns};
    return g_memdup2(&folder, sizeof folder);
}

static void folder_free(void *data)
{
    Folder *folder = data;
    arena_free(folder->arena);
    g_clear_pointer(&folder->children, g_ptr_array_unref);
    g_free(folder);
}

static GHashTable *folder_table_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, folder_free);
}

RunCatalog *run_catalog_new(const Root *root)
{
    RunCatalog *catalog = g_new0(RunCatalog, 1);
    catalog->root = root;
    catalog->folders = folder_table_new();
    g_mutex_init(&catalog->lock);
    return catalog;
}

void run_catalog_free(RunCatalog *catalog)
{
    g_hash_table_unref(catalog->folders);
    g_clear_pointer(&catalog->joined, folder_free);
    g_mutex_clear(&catalog->lock);
    g_free(catalog);
}

static void set_verdict(Folder *folder, const Podprof__Verdict *verdict)
{
    bool has_doubt =
        verdict->cannot_tell[0] || verdict->n_doubts || verdict->n_missing ||
        (verdict->n_observations && verdict->observations[0]->cost_share >= verdict->min_effect);
    folder->run->verdict =
        verdict->n_summary ? arena_strdup(folder->arena, verdict->summary[0]) : "";
    folder->run->tone = verdict->n_findings ? "bad" : has_doubt ? "doubt" : "good";
    folder->run->step_time_ms = verdict->step_time_ms;
}

static void read_results(const Root *root, const char *path, Folder *folder)
{
    Run *run = folder->run;
    g_autoptr(Arena) scratch = arena_new();
    g_autofree char *manifest_path = run_dir_manifest(path), *results = run_dir_results(path),
                    *verdict_path = g_build_filename(results, "verdict.json", NULL);
    g_autoptr(GError) error = NULL;
    const Podprof__Manifest *manifest =
        root_holds(root, manifest_path) ? manifest_load(scratch, path, &error) : NULL;
    if (manifest) {
        const ProtobufCEnumValue *state = protobuf_c_enum_descriptor_get_value(
            &podprof__manifest__state__descriptor, manifest->state);
        run->state = state ? (char *)state->name : "";
        run->job = arena_strdup(folder->arena, manifest->job);
        run->problem = arena_strdup(folder->arena, manifest->cause);
        run->traces = manifest->n_traces;
        if (manifest->start_ns)
            run->start_unix_ms = (double)manifest->start_ns / MILLISECOND;
    } else if (error) {
        run->problem = arena_strdup(folder->arena, error->message);
    }
    const Podprof__Verdict *verdict =
        root_holds(root, verdict_path)
            ? json_load_message(scratch, &podprof__verdict__descriptor, verdict_path, NULL)
            : NULL;
    if (verdict)
        set_verdict(folder, verdict);
}

static uint32_t count_traces(const char *path)
{
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return 1;
    g_autoptr(GHashTable) stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        FileName read = file_name_read(file);
        if (read.kind == FILE_TRACE || read.kind == FILE_SUMMARY)
            g_hash_table_add(stems, g_strndup(name, read.stem_length));
    }
    return g_hash_table_size(stems);
}

static void add_run(const Root *root, Folder *folder, const char *below, uint32_t traces)
{
    g_autofree char *id = g_uri_escape_string(below, "/", FALSE);
    g_autofree char *own_name = g_path_get_basename(root->path);
    const char *name = g_str_equal(below, ROOT_RUN) ? own_name : below;
    Run *run = folder->run = MESSAGE_NEW(folder->arena, podprof__run_catalog__run);
    run->id = arena_strdup(folder->arena, id);
    run->name = arena_valid_text(folder->arena, name, strlen(name));
    run->traces = traces;
    run->start_unix_ms = (double)folder->changed_ns / MILLISECOND;
}

static Folder *read_folder(const Root *root, const char *below, const char *path,
                           int64_t changed_ns)
{
    Folder *folder = folder_new(changed_ns);
    g_autofree char *manifest = run_dir_manifest(path);
    bool has_manifest = g_file_test(manifest, G_FILE_TEST_EXISTS);
    uint32_t traces = has_manifest ? 0 : count_traces(path);
    if (has_manifest || traces) {
        add_run(root, folder, below, traces);
        read_results(root, path, folder);
    }
    folder->children = has_manifest ? g_ptr_array_new() : file_list(path, LIST_DIRECTORIES);
    return folder;
}

/* Results are replaced by renaming, which changes their folder. */
static Folder *obtain_folder(Search *search, const char *below, const char *path)
{
    g_autofree char *results = run_dir_results(path), *key = NULL;
    int64_t changed_ns = MAX(file_changed_ns(path), file_changed_ns(results));
    Folder *folder = NULL;
    g_hash_table_steal_extended(search->catalog->folders, below, (void **)&key, (void **)&folder);
    if (folder && folder->changed_ns != changed_ns)
        g_clear_pointer(&folder, folder_free);
    folder = folder ?: read_folder(search->catalog->root, below, path, changed_ns);
    /* File times are coarse, so a change that follows at once may leave the time as it is. */
    if (llabs(g_get_real_time() * MICROSECOND - changed_ns) < SECOND)
        folder->changed_ns = 0;
    g_hash_table_insert(search->seen, g_strdup(below), folder);
    if (folder->run)
        search->changed_ns = MAX(search->changed_ns, changed_ns);
    return folder;
}

static void search_folder(Search *search, const char *below, int depth)
{
    const Root *root = search->catalog->root;
    g_autofree char *path =
        depth ? g_build_filename(root->path, below, NULL) : g_strdup(root->path);
    search->list->is_cut |= g_hash_table_size(search->seen) == MAX_FOLDERS;
    if (search->list->is_cut || !root_holds(root, path))
        return;
    const Folder *folder = obtain_folder(search, below, path);
    if (folder->run)
        MESSAGE_APPEND(search->arena, search->list, runs,
                       message_clone(search->arena, folder->run));
    for (size_t i = 0; i < folder->children->len && depth < MAX_DEPTH; i++) {
        const char *name = folder->children->pdata[i];
        g_autofree char *child = depth ? g_build_filename(below, name, NULL) : g_strdup(name);
        if (name[0] != '.' && !(folder->run && g_str_equal(name, "podprof")))
            search_folder(search, child, depth + 1);
    }
}

/* A capture may lie in a folder for each rank, which a merge of the root takes together. */
static Folder *read_joined(const Root *root, int64_t changed_ns)
{
    Folder *joined = folder_new(changed_ns);
    g_autoptr(Inputs) scratch = g_new0(Inputs, 1);
    scratch->arena = arena_new();
    g_auto(Folders) folders = {0};
    folders_add(&folders, root->path, scratch);
    if (folders.taken.count < 2)
        return joined;
    add_run(root, joined, ROOT_RUN, 0);
    joined->run->folders = folders.taken.count;
    VEC_EACH(path, &folders.taken)
        joined->run->traces += root_holds(root, *path) ? count_traces(*path) : 0;
    return joined;
}

static void add_joined(Search *search)
{
    RunCatalog *catalog = search->catalog;
    size_t unrecorded = 0;
    for (size_t i = 0; i < search->list->n_runs; i++)
        unrecorded += !search->list->runs[i]->state[0];
    const Folder *top = g_hash_table_lookup(search->seen, ROOT_RUN);
    if (unrecorded < 2 || top->run)
        return;
    if (catalog->joined && catalog->joined->changed_ns != search->changed_ns)
        g_clear_pointer(&catalog->joined, folder_free);
    catalog->joined = catalog->joined ?: read_joined(catalog->root, search->changed_ns);
    if (catalog->joined->run)
        MESSAGE_APPEND(search->arena, search->list, runs,
                       message_clone(search->arena, catalog->joined->run));
}

static int newest_first(const void *left, const void *right)
{
    const Run *a = *(Run *const *)left, *b = *(Run *const *)right;
    return COMPARE(b->folders, a->folders) ?: COMPARE(b->start_unix_ms, a->start_unix_ms) ?: text_compare_natural(b->id, a->id);
}

Podprof__RunCatalog *run_catalog_list(RunCatalog *catalog, Arena *arena)
{
    Search search = {catalog, folder_table_new(), MESSAGE_NEW(arena, podprof__run_catalog), arena};
    g_mutex_lock(&catalog->lock);
    search_folder(&search, ROOT_RUN, 0);
    add_joined(&search);
    g_hash_table_unref(catalog->folders);
    catalog->folders = search.seen;
    g_mutex_unlock(&catalog->lock);
    SORT(search.list->runs, search.list->n_runs, newest_first);
    search.list->path = catalog->root->path;
    return search.list;
}

void run_catalog_note_verdict(RunCatalog *catalog, const char *run, const Podprof__Verdict *verdict)
{
    g_autofree char *below = g_uri_unescape_string(run, NULL);
    g_mutex_lock(&catalog->lock);
    Folder *folder = g_hash_table_lookup(catalog->folders, below);
    if (folder && !folder->run && g_str_equal(run, ROOT_RUN))
        folder = catalog->joined;
    if (folder && folder->run)
        set_verdict(folder, verdict);
    g_mutex_unlock(&catalog->lock);
}
