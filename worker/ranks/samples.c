#include "worker/ranks/samples.h"

#include <jansson.h>

#include "common/text.h"
#include "common/vec.h"

enum { MAX_FRAMES = 32, MAX_LINES = 8, MAX_FRAME_CHARACTERS = 300 };
#define LEAST_SHARE 0.02

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

typedef struct {
    char *function, *where;
    bool is_users, is_hidden, waits, waits_if_innermost, starts_process, imports;
} Frame;

typedef struct {
    Arena *arena;
    Frame *frames;
    size_t frame_count;
    GPtrArray *lines; /* of LineShare */
} Reduction;

static bool has_any(const char *file, const char *const *parts)
{
    while (*parts && !strstr(file, *parts))
        parts++;
    return *parts;
}

static char *short_text(Arena *arena, const char *text)
{
    g_autofree char *printable = text_printable(text);
    long excess = g_utf8_strlen(printable, -1) - MAX_FRAME_CHARACTERS;
    return excess > 0 ? arena_join(arena, "...", g_utf8_offset_to_pointer(printable, excess), "")
                      : arena_strdup(arena, printable);
}

static Frame read_frame(const json_t *frame, Arena *arena)
{
    static const char *const libraries[] = {"/site-packages/", "/dist-packages/", "/lib/python3",
                                            "/lib64/python3", NULL};
    /* Where a thread waits for the device or for other ranks. */
    static const char *const waits[] = {"/torch/distributed/distributed_c10d.py",
                                        "/torch/distributed/rendezvous.py",
                                        "/torch/cuda/streams.py",
                                        "/jax/_src/distributed.py",
                                        "/jax/experimental/multihost_utils.py",
                                        "/tensorflow/python/eager/context.py",
                                        NULL};
    const char *file = json_string_value(json_object_get(frame, "file")) ?: "<unknown>";
    g_autofree char *tidy = g_path_is_absolute(file) ? g_canonicalize_filename(file, NULL) : NULL;
    file = tidy ?: file;
    const char *name = json_string_value(json_object_get(frame, "name")) ?: "";
    int line = (int)json_integer_value(json_object_get(frame, "line"));
    bool is_agents = strstr(file, "/podprof_agent/");
    return (Frame){
        .function = short_text(arena, name),
        .where = arena_printf(arena, "%s:%d", short_text(arena, file), line),
        .is_users = line > 0 && !is_agents && *file != '<' && !has_any(file, libraries),
        /* py-spy adds a frame with no file, which holds the command line. */
        .is_hidden = is_agents || !*file,
        .waits = is_agents ? g_str_has_suffix(name, "wait_for_results") : has_any(file, waits),
        .waits_if_innermost = strstr(file, "/torch/distributed/") ||
                              g_str_has_suffix(file, "/torch/nn/parallel/distributed.py"),
        .imports = g_str_has_prefix(file, "<frozen importlib"),
        .starts_process = g_str_has_suffix(file, "/multiprocessing/process.py"),
    };
}

/* Counted from the innermost; NULL past the outermost. */
static const Frame *frame_at(const Reduction *reduction, const json_t *stack, size_t depth)
{
    size_t size = json_array_size(stack);
    size_t index = json_integer_value(json_array_get(stack, size - 1 - depth));
    return depth < size && index < reduction->frame_count ? &reduction->frames[index] : NULL;
}

/* A forked helper still has its parent's frames, outside the one that started it. */
static LineShare place_of(const Reduction *reduction, const json_t *stack, char *helper)
{
    LineShare place = PODPROF__LINE_SHARE__INIT;
    place.helper = helper;
    const Frame *frame;
    for (size_t depth = 0; (frame = frame_at(reduction, stack, depth)); depth++) {
        if (frame->is_users) {
            place.where = frame->where;
            place.function = frame->function;
        }
        if (frame->is_users || frame->starts_process)
            break;
        place.is_waiting |= frame->waits || (!depth && frame->waits_if_innermost);
        place.is_in_library = true;
    }
    return place;
}

static void add_line(Reduction *reduction, const LineShare *place, double share)
{
    LineShare *line = NULL;
    for (size_t i = 0; i < reduction->lines->len && !line; i++) {
        LineShare *known = reduction->lines->pdata[i];
        if (known->is_waiting == place->is_waiting && !*known->helper == !*place->helper &&
            g_str_equal(known->where, place->where))
            line = known;
    }
    if (!line)
        g_ptr_array_add(reduction->lines, line = message_clone(reduction->arena, place));
    line->share += share;
}

static double weight_of(const json_t *profile, size_t sample)
{
    return MAX(json_number_value(json_array_get(json_object_get(profile, "weights"), sample)), 0);
}

static double total_weight(const json_t *profile)
{
    double total = 0;
    for (size_t i = 0; i < json_array_size(json_object_get(profile, "samples")); i++)
        total += weight_of(profile, i);
    return total;
}

static void add_thread(Reduction *reduction, const json_t *profile, char *helper, double total)
{
    size_t i;
    const json_t *stack;
    json_array_foreach(json_object_get(profile, "samples"), i, stack)
    {
        LineShare place = place_of(reduction, stack, helper);
        if (*place.where)
            add_line(reduction, &place, weight_of(profile, i) / total);
    }
}

static const json_t *most_common_stack(const json_t *profile)
{
    const json_t *samples = json_object_get(profile, "samples"), *best = NULL;
    double most = 0;
    for (size_t i = 0; i < json_array_size(samples); i++) {
        double weight = 0;
        for (size_t j = i; j < json_array_size(samples); j++)
            weight += json_equal(json_array_get(samples, i), json_array_get(samples, j))
                          ? weight_of(profile, j)
                          : 0;
        if (weight > most) {
            most = weight;
            best = json_array_get(samples, i);
        }
    }
    return best;
}

/* A deep stack keeps its innermost frames, and of the rest the user's. */
static void describe_stack(const Reduction *reduction, const json_t *stack, RankStacks *out)
{
    Arena *arena = reduction->arena;
    LineShare place = place_of(reduction, stack, "");
    out->place = message_clone(arena, &place);
    bool has_passed_user = false;
    const Frame *frame;
    for (size_t depth = 0; (frame = frame_at(reduction, stack, depth)); depth++) {
        if (frame->is_hidden)
            continue;
        out->is_importing |= frame->imports && !has_passed_user;
        has_passed_user |= frame->is_users;
        if (frame->is_users || !*place.where)
            out->path = out->path * G_MAXUINT32 + g_str_hash(frame->where);
        if (out->n_frames < (frame->is_users ? MAX_FRAMES : MAX_FRAMES / 2))
            MESSAGE_APPEND(arena, out, frames,
                           arena_printf(arena, "%s (%s)", frame->function, frame->where));
    }
}

typedef struct {
    int pid, id; /* the id is 0 where py-spy cannot tell it */
    const char *name;
} Thread;

static Thread thread_of(const json_t *profile)
{
    const char *title = json_string_value(json_object_get(profile, "name")) ?: "";
    Thread thread = {.name = strchr(title, '"') ?: "\"\""};
    sscanf(title, "Process %d Thread %d", &thread.pid, &thread.id);
    return thread;
}

static const json_t *find_training_thread(const json_t *profiles, const SampledRank *rank)
{
    size_t i;
    const json_t *profile, *main_thread = NULL;
    json_array_foreach(profiles, i, profile)
    {
        Thread thread = thread_of(profile);
        if (thread.pid == rank->pid && thread.id == rank->thread_id)
            return profile;
        if (thread.pid == rank->pid && g_str_equal(thread.name, "\"MainThread\""))
            main_thread = profile;
    }
    return main_thread;
}

static bool is_other_rank(const SampledRank *rank, pid_t pid)
{
    const pid_t *other = rank->other_ranks;
    while (*other && *other != pid)
        other++;
    return *other;
}

static int most_frequent_first(const void *left, const void *right)
{
    const LineShare *a = *(LineShare *const *)left, *b = *(LineShare *const *)right;
    return COMPARE(b->share, a->share) ?: strcmp(a->where, b->where);
}

/* Helpers that always rest at a line of the user's must not crowd out the training thread's. */
static void keep_frequent_lines(Reduction *reduction, RankStacks *out)
{
    size_t kept[2] = {0};
    g_ptr_array_sort(reduction->lines, most_frequent_first);
    for (size_t i = 0; i < reduction->lines->len; i++) {
        LineShare *line = reduction->lines->pdata[i];
        if (line->share >= LEAST_SHARE && kept[!*line->helper]++ < MAX_LINES)
            MESSAGE_APPEND(reduction->arena, out, lines, line);
    }
}

bool samples_reduce(const char *text, size_t size, const SampledRank *rank, Arena *arena,
                    RankStacks *out)
{
    g_autoptr(json_t) root = json_loadb(text, size, 0, NULL);
    const json_t *frames = json_object_get(json_object_get(root, "shared"), "frames");
    const json_t *profiles = json_object_get(root, "profiles"), *profile;
    const json_t *training = find_training_thread(profiles, rank);
    double total = total_weight(training);
    if (!(total > 0))
        return false;
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    Reduction reduction = {arena, arena_array(arena, Frame, json_array_size(frames)),
                           json_array_size(frames), lines};
    size_t i;
    for (i = 0; i < reduction.frame_count; i++)
        reduction.frames[i] = read_frame(json_array_get(frames, i), arena);
    json_array_foreach(profiles, i, profile)
    {
        Thread thread = thread_of(profile);
        char *helper = thread.pid == rank->pid
                           ? arena_join(arena, "thread ", short_text(arena, thread.name), "")
                           : arena_printf(arena, "child process %d", thread.pid);
        if (!is_other_rank(rank, thread.pid))
            add_thread(&reduction, profile, profile == training ? "" : helper, total);
    }
    describe_stack(&reduction, most_common_stack(training), out);
    keep_frequent_lines(&reduction, out);
    return true;
}
