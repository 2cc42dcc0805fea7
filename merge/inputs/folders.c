#include "merge/inputs/folders.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/log.h"
#include "common/parallel.h"
#include "merge/inputs/file_name.h"
#include "merge/trace/trace.h"
#include "proto/run_dir.h"

enum { MAX_RANK_DEPTH = 3 };

/* The clocks of a job's hosts are taken to be no further apart than this. */
#define CLOCK_DOUBT_NS INT64_C(60000000000)

typedef enum { HOLDS_NOTHING, HOLDS_MISNAMED_TRACES, HOLDS_TRACES, HOLDS_MANIFEST } Holding;

typedef struct {
    char *path;
    Holding holding;
    bool is_newest_run; /* of a log directory */
    TraceWindow window;
} Candidate;

typedef VEC(Candidate) Candidates;

static Holding holding_of(const char *directory)
{
    g_autofree char *manifest = run_dir_manifest(directory);
    if (g_file_test(manifest, G_FILE_TEST_EXISTS))
        return HOLDS_MANIFEST;
    Holding holding = HOLDS_NOTHING;
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        FileKind kind = file_name_read(path).kind;
        if (kind == FILE_TRACE || kind == FILE_SUMMARY)
            return HOLDS_TRACES;
        if (kind == FILE_MISNAMED_TRACE)
            holding = HOLDS_MISNAMED_TRACES;
    }
    return holding;
}

/* That of its first trace that can be read. */
static TraceWindow window_of(const char *directory)
{
    g_autoptr(GPtrArray) names = file_list(directory, LIST_ALL);
    TraceWindow window = {0};
    for (size_t i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        if (file_name_read(path).kind == FILE_TRACE && trace_read_window(path, &window))
            break;
    }
    return window;
}

/* False if either is unknown. */
static bool windows_are_apart(TraceWindow a, TraceWindow b, int64_t doubt_ns)
{
    return a.start_ns && b.start_ns &&
           MAX(a.start_ns, b.start_ns) - MIN(a.end_ns, b.end_ns) > doubt_ns;
}

/* 0 if it is not a run. */
static int64_t run_start_ns(const char *run)
{
    g_autoptr(Arena) arena = arena_new();
    const Podprof__Manifest *manifest = manifest_load(arena, run, NULL);
    struct stat status;
    if (manifest && manifest->start_ns)
        return manifest->start_ns;
    if (stat(run, &status) != 0 || holding_of(run) == HOLDS_NOTHING)
        return 0;
    return status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
}

static char *newest_run(const char *parent, Arena *arena)
{
    g_autoptr(GPtrArray) names = file_list(parent, LIST_DIRECTORIES);
    char *newest = NULL;
    int64_t newest_ns = 1;
    for (size_t i = 0; i < names->len; i++) {
        g_autofree char *run = g_build_filename(parent, names->pdata[i], NULL);
        int64_t ns = run_start_ns(run);
        if (ns >= newest_ns) {
            newest = arena_strdup(arena, run);
            newest_ns = ns;
        }
    }
    return newest;
}

static bool is_parent_of_runs(const char *directory)
{
    g_autofree char *whole = g_canonicalize_filename(directory, NULL);
    return g_str_has_suffix(whole, RUN_PARENT_SUFFIX);
}

/* Adds the names of its traces to `stems`, unless one of them is there already. */
static bool add_new_stems(GHashTable *stems, const char *directory)
{
    g_autoptr(GPtrArray) names = file_list(directory, LIST_ALL);
    g_autoptr(GPtrArray) own = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(directory, names->pdata[i], NULL);
        FileName name = file_name_read(path);
        if (name.kind != FILE_TRACE)
            continue;
        g_ptr_array_add(own, g_strndup(names->pdata[i], name.stem_length));
        if (g_hash_table_contains(stems, own->pdata[own->len - 1]))
            return false;
    }
    for (size_t i = 0; i < own->len; i++)
        g_hash_table_add(stems, g_steal_pointer(&own->pdata[i]));
    return true;
}

typedef struct {
    Folders *folders;
    const Candidate *run;
    GHashTable *stems;
} Split;

/* Whether the search goes on past this sibling. */
static bool weigh_sibling(Split *split, char *sibling)
{
    Holding holding = holding_of(sibling);
    if (holding != HOLDS_TRACES || !add_new_stems(split->stems, sibling))
        return holding < HOLDS_TRACES;
    TraceWindow ours = window_of(split->run->path), theirs = window_of(sibling);
    if (windows_are_apart(ours, theirs, 0))
        return false;
    bool overlaps = ours.start_ns && theirs.start_ns;
    if (overlaps && split->run->is_newest_run) {
        log_info("joining %s, which holds other hosts of the same capture", sibling);
        VEC_PUSH(&split->folders->taken, sibling);
    } else {
        VEC_PUSH(&split->folders->passed,
                 (PassedFolder){sibling, overlaps ? "it holds other hosts of the same capture; "
                                                    "give both folders"
                                                  : "it holds other hosts, at an unknown time; if "
                                                    "the capture is the same, give both folders"});
    }
    return overlaps;
}

/* Each process of a framework names the folder by the second at which it stopped, so the parts of
 * one capture are neighbours in the order of names. */
static void take(Folders *folders, const Candidate *run, Arena *arena)
{
    VEC_PUSH(&folders->taken, run->path);
    g_autofree char *whole = g_canonicalize_filename(run->path, NULL);
    g_autofree char *parent = g_path_get_dirname(run->is_newest_run ? run->path : whole);
    if (run->holding != HOLDS_TRACES || !is_parent_of_runs(parent))
        return;
    g_autoptr(GPtrArray) names = file_list(parent, LIST_DIRECTORIES);
    g_autoptr(GHashTable) stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Split split = {folders, run, stems};
    guint own;
    if (!g_ptr_array_find_with_equal_func(names, strrchr(whole, '/') + 1, g_str_equal, &own))
        return;
    add_new_stems(stems, run->path);
    for (int step = -1; step <= 1; step += 2) {
        guint i = own + step;
        while (i < names->len &&
               weigh_sibling(&split, arena_join(arena, parent, "/", names->pdata[i])))
            i += step;
    }
}

typedef struct {
    Arena *arena;
    Candidates found;
    bool has_own_capture; /* which is the first found */
    VEC(Absence) useless;
} Walk;

static void walk_directory(Walk *walk, const char *directory, int depth)
{
    Arena *arena = walk->arena;
    char *path = arena_strdup(arena, directory);
    if (access(path, R_OK | X_OK) != 0) {
        VEC_PUSH(&walk->useless, (Absence){path, arena_strdup(arena, g_strerror(errno))});
        return;
    }
    bool holds_runs = is_parent_of_runs(path);
    g_autofree char *parent = holds_runs ? g_strdup(path) : run_dir_parent(path);
    Candidate own = {path, holding_of(path)},
              run = {newest_run(parent, arena), .is_newest_run = true};
    if (own.holding > HOLDS_MISNAMED_TRACES)
        VEC_PUSH(&walk->found, own);
    if (run.path) {
        run.holding = holding_of(run.path);
        VEC_PUSH(&walk->found, run);
    } else if (depth && !own.holding && g_file_test(parent, G_FILE_TEST_IS_DIR)) {
        VEC_PUSH(&walk->useless, (Absence){path, "its profiler left no trace there"});
    }
    if (!depth)
        walk->has_own_capture = walk->found.count;
    if (own.holding == HOLDS_MISNAMED_TRACES)
        VEC_PUSH(&walk->found, own);
    if (holds_runs || depth == MAX_RANK_DEPTH)
        return;
    g_autoptr(GPtrArray) names = file_list(path, LIST_DIRECTORIES);
    for (size_t i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        g_autofree char *below = g_build_filename(path, name, NULL);
        if (name[0] != '.' && !g_str_equal(name, "plugins") && !g_str_equal(name, "podprof"))
            walk_directory(walk, below, depth + 1);
    }
}

static void read_window(void *candidates, size_t index)
{
    Candidate *candidate = (Candidate *)candidates + index;
    candidate->window = window_of(candidate->path);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const TraceWindow *)left)->start_ns, ((const TraceWindow *)right)->start_ns);
}

static TraceWindow median_window(const Candidates *ranks)
{
    VEC(TraceWindow) known = {0};
    VEC_EACH(rank, ranks) {
        if (rank->window.start_ns)
            VEC_PUSH(&known, rank->window);
    }
    VEC_SORT(&known, compare_starts);
    TraceWindow median = known.count ? known.at[known.count / 2] : (TraceWindow){0};
    VEC_FREE(&known);
    return median;
}

/* Folders are those of one capture's ranks if most were recorded together, and none by podprof.
 * If they are not, this returns one that is out of place. */
static const Candidate *find_other_capture(const Candidates *ranks, TraceWindow median)
{
    const Candidate *other = NULL;
    size_t apart = 0;
    VEC_EACH(rank, ranks) {
        if (rank->holding == HOLDS_MANIFEST && ranks->count > 1)
            return rank;
        if (windows_are_apart(rank->window, median, CLOCK_DOUBT_NS)) {
            other = rank;
            apart++;
        }
    }
    return 2 * apart >= ranks->count ? other : NULL;
}

static void take_ranks(Folders *folders, Walk *walk, const char *directory, Inputs *inputs)
{
    Candidates *ranks = &walk->found;
    parallel_for(ranks->count, parallel_cores(), read_window, ranks->at);
    TraceWindow median = median_window(ranks);
    const Candidate *other = find_other_capture(ranks, median);
    if (other) {
        inputs_mark_absent(inputs, directory,
                           arena_printf(walk->arena,
                                        "it holds several captures; pass one, such as %s, or each "
                                        "folder that you want merged",
                                        other->path));
        return;
    }
    size_t before = folders->taken.count;
    VEC_EACH(rank, ranks) {
        if (windows_are_apart(rank->window, median, CLOCK_DOUBT_NS))
            inputs_mark_absent(inputs, rank->path,
                               "it was recorded at another time than the other folders; if only "
                               "its clock is wrong, give each folder as an argument");
        else
            take(folders, rank, walk->arena);
    }
    VEC_EACH(useless, &walk->useless)
        inputs_mark_absent(inputs, useless->name, useless->cause);
    size_t more = folders->taken.count - before - 1;
    if (more)
        log_info("using %s and %zu more below %s", folders->taken.at[before], more, directory);
    else
        log_info("using %s", folders->taken.at[before]);
}

void folders_add(Folders *folders, const char *directory, Inputs *inputs)
{
    Walk walk = {inputs->arena};
    walk_directory(&walk, directory, 0);
    if (!walk.found.count) {
        inputs_mark_absent(inputs, directory, CAUSE_NO_TRACES);
    } else if (walk.has_own_capture) {
        if (walk.found.at[0].is_newest_run)
            log_info("using the newest run, %s", walk.found.at[0].path);
        take(folders, &walk.found.at[0], walk.arena);
        for (size_t i = 1; i < walk.found.count; i++)
            VEC_PUSH(&folders->passed,
                     (PassedFolder){walk.found.at[i].path,
                                    "it holds traces too; to merge them, give it as well"});
    } else {
        take_ranks(folders, &walk, directory, inputs);
    }
    VEC_FREE(&walk.found);
    VEC_FREE(&walk.useless);
}

void folders_clear(Folders *folders)
{
    VEC_FREE(&folders->taken);
    VEC_FREE(&folders->passed);
}
