#include "worker/targets/kineto/census.h"

#include "common/file.h"
#include "common/text.h"
#include "net/control/control.h"
#include "worker/host/process.h"

enum { UNKNOWN = -1 };

typedef struct Process {
    const Poll *poll;
    struct Process *parent; /* its nearest ancestor that polls */
    bool is_helper, is_launcher, has_process_group, has_child, has_rank_below;
    int rank, local_rank, local_ranks, task;
    bool is_rank;
} Process;

Census *census_new(void)
{
    Census *census = g_new0(Census, 1);
    census->arena = arena_new();
    return census;
}

void census_free(Census *census)
{
    VEC_FREE(&census->polls);
    VEC_FREE(&census->ranks);
    arena_free(census->arena);
    g_free(census);
}

static void read_environment(Process *process)
{
    const struct {
        const char *prefix;
        int *value;
    } variables[] = {
        {"RANK=", &process->rank},
        {"LOCAL_RANK=", &process->local_rank},
        {"LOCAL_WORLD_SIZE=", &process->local_ranks},
        {"SLURM_PROCID=", &process->task},
        {"OMPI_COMM_WORLD_RANK=", &process->task},
    };
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", process->poll->pid), *text = NULL;
    size_t size = 0;
    g_file_get_contents(path, &text, &size, NULL);
    for (size_t at = 0; at < size; at += strlen(text + at) + 1) {
        for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
            guint64 value;
            if (g_str_has_prefix(text + at, variables[i].prefix) &&
                g_ascii_string_to_unsigned(text + at + strlen(variables[i].prefix), 10, 0, 1 << 30,
                                           &value, NULL))
                *variables[i].value = (int)value;
        }
    }
}

/* PyTorch names its threads, and anyone may read those names. */
static void read_threads(Process *process)
{
    pid_t pid = process->poll->pid;
    g_autofree char *tasks = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GPtrArray) threads = file_list(tasks, LIST_ALL);
    for (size_t i = 0; i < threads->len; i++) {
        g_autofree char *name = proc_read("%s/%s/comm", tasks, (char *)threads->pdata[i]);
        process->is_helper |= g_str_has_prefix(name, "pt_data_worker");
        process->is_launcher |= g_str_has_prefix(name, "pt_elastic");
        process->has_process_group |=
            g_str_has_prefix(name, "pt_nccl_") || g_str_has_prefix(name, "pt_gloo_");
    }
}

static Process *find_parent(const Process *process, Process *all, size_t count)
{
    const int32_t *pids = process->poll->own_pids;
    for (size_t up = 1; up < POLL_MAX_ANCESTORS && pids[up]; up++) {
        for (Process *other = all; other < all + count; other++) {
            /* Each container counts from 1, so the next ancestor must agree too. */
            if (other != process && other->poll->own_pids[0] == pids[up] &&
                (up + 1 == POLL_MAX_ANCESTORS || other->poll->own_pids[1] == pids[up + 1]))
                return other;
        }
    }
    return NULL;
}

/* Before it has a process group, only what its launcher set for it alone shows a rank. */
static bool is_surely_rank(const Process *process)
{
    return !process->is_helper && !process->is_launcher &&
           (process->has_process_group ||
            (process->local_rank != UNKNOWN &&
             (!process->parent || process->parent->local_rank != process->local_rank)));
}

/* Of processes that our namespace hides, only the family tree is known. */
static bool is_rank_by_elimination(const Process *process)
{
    if (!process->poll->pid)
        return process->parent ? !process->parent->parent : !process->has_child;
    return !process->parent && !process->is_helper && !process->is_launcher &&
           !process->has_rank_below;
}

static char *label_of(const Process *process, Arena *arena)
{
    int rank = process->rank != UNKNOWN || process->parent ? process->rank : process->task;
    return rank != UNKNOWN ? arena_printf(arena, "rank%d", rank)
           : process->local_rank != UNKNOWN
               ? arena_printf(arena, "local%d", process->local_rank)
               : arena_printf(arena, "pid%d", process->poll->own_pids[0]);
}

static bool has_label(const Census *census, const char *label)
{
    bool any = false;
    VEC_EACH(rank, &census->ranks)
        any |= g_str_equal(rank->label, label);
    return any;
}

static void add_rank(Census *census, const Process *process)
{
    char *stem = label_of(process, census->arena), *label = stem;
    for (int copy = 2; has_label(census, label); copy++)
        label = arena_printf(census->arena, "%s~%d", stem, copy);
    VEC_PUSH(&census->ranks, (CensusRank){label, process->poll});
}

static void add_silent_siblings(Census *census, const Process *process)
{
    int first = process->rank - process->local_rank;
    for (int i = 0;
         process->local_rank != UNKNOWN && first >= 0 && i < MIN(process->local_ranks, MAX_TARGETS);
         i++) {
        g_autofree char *label = g_strdup_printf("rank%d", first + i);
        if (!has_label(census, label))
            VEC_PUSH(&census->ranks, (CensusRank){arena_strdup(census->arena, label)});
    }
}

static int compare_polls(const void *left, const void *right)
{
    const Poll *a = left, *b = right;
    return COMPARE(a->own_pids[0], b->own_pids[0]) ?: strcmp(a->sender, b->sender);
}

static int compare_ranks(const void *left, const void *right)
{
    return text_compare_natural(((const CensusRank *)left)->label,
                                ((const CensusRank *)right)->label);
}

static Process *list_processes(Census *census)
{
    size_t count = census->polls.count;
    Process *all = arena_array(census->arena, Process, count);
    VEC_SORT(&census->polls, compare_polls);
    for (size_t i = 0; i < count; i++) {
        all[i] = (Process){&census->polls.at[i], .rank = UNKNOWN, .local_rank = UNKNOWN,
                           .task = UNKNOWN};
        read_environment(&all[i]);
        read_threads(&all[i]);
    }
    for (Process *process = all; process < all + count; process++)
        process->parent = find_parent(process, all, count);
    return all;
}

void census_take(Census *census)
{
    Process *all = list_processes(census), *end = all + census->polls.count;
    for (Process *process = all; process < end; process++) {
        process->is_rank = is_surely_rank(process);
        if (process->parent) {
            process->parent->has_child = true;
            process->parent->has_rank_below |= process->is_rank;
        }
    }
    for (Process *process = all; process < end; process++) {
        process->is_rank |= is_rank_by_elimination(process);
        if (process->is_rank && census->ranks.count <= MAX_TARGETS)
            add_rank(census, process);
    }
    for (Process *process = all; process < end && census->ranks.count <= MAX_TARGETS; process++) {
        if (process->is_rank)
            add_silent_siblings(census, process);
    }
    VEC_SORT(&census->ranks, compare_ranks);
}
