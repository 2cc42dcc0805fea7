#include "worker/ranks/ranks.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "common/file.h"
#include "common/vec.h"
#include "net/control/control.h"

#define KEEP_ENDED (60 * SECOND)
#define WAIT_FOR_PARENT SECOND
#define WAIT_FOR_KERNEL (8 * SECOND)

enum { MAX_PROCESSES = 4096, MAX_RANK = 1 << 24 };

struct Ranks {
    char *job_dir, *folder;
    GHashTable *processes; /* by pid */
    GPtrArray *ranks;
    RanksDuty duty;
};

static void process_free(void *data)
{
    close(((RankProcess *)data)->memory);
    g_free(data);
}

Ranks *ranks_open(const char *job_dir, RanksDuty duty)
{
    Ranks *ranks = g_new(Ranks, 1);
    *ranks =
        (Ranks){g_strdup(job_dir), g_build_filename(job_dir, BEATS_FOLDER, NULL),
                g_hash_table_new_full(NULL, NULL, NULL, process_free), g_ptr_array_new(), duty};
    return ranks;
}

void ranks_close(Ranks *ranks)
{
    g_ptr_array_unref(ranks->ranks);
    g_hash_table_unref(ranks->processes);
    g_free(ranks->folder);
    g_free(ranks->job_dir);
    g_free(ranks);
}

static char *path_of(const Ranks *ranks, pid_t pid, const char *suffix)
{
    return g_strdup_printf("%s/%d%s", ranks->folder, pid, suffix);
}

static void remove_files(const Ranks *ranks, pid_t pid)
{
    static const char *const suffixes[] = {"", ".socket", ".exit"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *path = path_of(ranks, pid, suffixes[i]);
        unlink(path);
    }
}

static bool read_header(int memory, BeatsHeader *header)
{
    BeatsHeader read;
    if (pread(memory, &read, sizeof read, 0) != sizeof read || read.magic != BEATS_MAGIC)
        return false;
    *header = read;
    header->rank = CLAMP(read.rank, 0, MAX_RANK);
    header->world_size = CLAMP(read.world_size, 0, MAX_RANK);
    header->steps = MAX(read.steps, 0);
    header->raised_where[BEATS_TEXT_BYTES - 1] = header->raised_text[BEATS_TEXT_BYTES - 1] = '\0';
    return true;
}

static void add_process(Ranks *ranks, pid_t pid, int64_t now)
{
    g_autofree char *link = path_of(ranks, pid, "");
    RankProcess process = {pid, open(link, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC),
                           .seen_alive_at = now};
    if (process.memory < 0 && errno == ENOENT && ranks->duty == RANKS_TIDY)
        remove_files(ranks, pid);
    else if (read_header(process.memory, &process.header) && process.header.pid == pid)
        g_hash_table_insert(ranks->processes, GINT_TO_POINTER(pid),
                            g_memdup2(&process, sizeof process));
    else if (process.memory >= 0)
        close(process.memory);
}

static RankProcess *process_of(const Ranks *ranks, int64_t pid)
{
    return g_hash_table_lookup(ranks->processes, GINT_TO_POINTER(pid));
}

static void add_new_processes(Ranks *ranks, int64_t now)
{
    g_autoptr(GDir) folder = g_dir_open(ranks->folder, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        guint64 pid;
        if (g_ascii_string_to_unsigned(name, 10, 1, G_MAXINT, &pid, NULL) &&
            !process_of(ranks, (int64_t)pid) && g_hash_table_size(ranks->processes) < MAX_PROCESSES)
            add_process(ranks, (pid_t)pid, now);
    }
}

/* Returns whether to forget it. */
static bool refresh(RankProcess *process, int64_t now)
{
    struct flock lock = {.l_type = F_RDLCK};
    if (!process->seen_gone_at) {
        bool is_gone = fcntl(process->memory, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
        *(is_gone ? &process->seen_gone_at : &process->seen_alive_at) = now;
        read_header(process->memory, &process->header);
    }
    return process->seen_gone_at && (!*process->label || now - process->seen_gone_at > KEEP_ENDED);
}

/* Loaders and compile workers import the framework too, and may even compute with it. But a rank
 * that has joined its peers may be another's child, as under Lightning. */
static bool is_helper(const Ranks *ranks, const RankProcess *process)
{
    bool helps = false;
    for (size_t i = 0; i < BEATS_MAX_ANCESTORS && process->header.role != ROLE_JOINED; i++) {
        const RankProcess *above = process_of(ranks, process->header.ancestors[i]);
        helps |= above && above->header.role >= process->header.role;
    }
    return helps;
}

static void mark_launchers(const Ranks *ranks, const RankProcess *process)
{
    for (size_t i = 0; i < BEATS_MAX_ANCESTORS; i++) {
        RankProcess *above = process_of(ranks, process->header.ancestors[i]);
        if (above && above->header.role < process->header.role)
            above->has_ranks_below = true;
    }
}

static bool is_rank(const Ranks *ranks, const RankProcess *process)
{
    if (process->seen_gone_at)
        return true;
    /* A process that steps is a rank after all, whatever its children did before. */
    return process->header.role != ROLE_LAUNCHER && !is_helper(ranks, process) &&
           (!process->has_ranks_below || process->header.role > ROLE_IMPORTED);
}

static int compare_ranks(const void *left, const void *right)
{
    const RankProcess *a = *(RankProcess *const *)left, *b = *(RankProcess *const *)right;
    return COMPARE(a->header.rank, b->header.rank)
               ?: COMPARE(a->header.started_at, b->header.started_at);
}

/* Ranks that no launcher or framework numbers are all rank 0. */
static void label_ranks(GPtrArray *ranks)
{
    g_ptr_array_sort(ranks, compare_ranks);
    int copy = 1;
    for (size_t i = 0; i < ranks->len; i++) {
        RankProcess *process = ranks->pdata[i], *previous = i ? ranks->pdata[i - 1] : NULL;
        bool is_same = previous && previous->header.rank == process->header.rank;
        if (is_same && previous->seen_gone_at &&
            previous->seen_alive_at < process->header.started_at) {
            memcpy(process->label, previous->label, sizeof process->label);
            *previous->label = '\0';
            g_ptr_array_remove_index(ranks, --i);
            continue;
        }
        copy = is_same ? copy + 1 : 1;
        g_snprintf(process->label, sizeof process->label, is_same ? "rank%d~%d" : "rank%d",
                   (int)process->header.rank, copy);
    }
}

const GPtrArray *ranks_scan(Ranks *ranks)
{
    int64_t now = clock_now().steady;
    add_new_processes(ranks, now);
    GHashTableIter all;
    RankProcess *process;
    g_hash_table_iter_init(&all, ranks->processes);
    while (g_hash_table_iter_next(&all, NULL, (void **)&process)) {
        if (refresh(process, now))
            g_hash_table_iter_remove(&all);
    }
    g_autoptr(GList) known = g_hash_table_get_values(ranks->processes);
    for (GList *each = known; each; each = each->next)
        mark_launchers(ranks, each->data);
    g_ptr_array_set_size(ranks->ranks, 0);
    for (GList *each = known; each; each = each->next) {
        process = each->data;
        if (is_rank(ranks, process))
            g_ptr_array_add(ranks->ranks, process);
        else
            *process->label = '\0';
    }
    label_ranks(ranks->ranks);
    return ranks->ranks;
}

const RankProcess *ranks_find(const Ranks *ranks, const char *label)
{
    for (size_t i = 0; i < ranks->ranks->len; i++) {
        const RankProcess *process = ranks->ranks->pdata[i];
        if (!process->seen_gone_at && g_str_equal(process->label, label))
            return process;
    }
    return NULL;
}

const GPtrArray *ranks_listed(const Ranks *ranks)
{
    return ranks->ranks;
}

char *ranks_socket_path(const Ranks *ranks, const RankProcess *process)
{
    return path_of(ranks, process->pid, ".socket");
}

const char *ranks_job_dir(const Ranks *ranks)
{
    return ranks->job_dir;
}

static bool read_exit(const Ranks *ranks, int64_t pid, gint64 *status)
{
    g_autofree char *path = path_of(ranks, (pid_t)pid, ".exit");
    g_autofree char *text = g_file_read_link(path, NULL);
    return text && g_ascii_string_to_signed(text, 10, -NSIG, G_MAXUINT8, status, NULL);
}

/* A shell between the rank and `podprof run` usually passes on its code, or 128 plus its signal. */
static bool read_exit_through_shell(const Ranks *ranks, const RankProcess *process, gint64 *status)
{
    enum { SHELL_SIGNAL_BASE = 128 };
    for (size_t i = 0; i < BEATS_MAX_ANCESTORS && !process->header.ending; i++) {
        if (!read_exit(ranks, process->header.ancestors[i], status))
            continue;
        if (*status > SHELL_SIGNAL_BASE)
            *status = SHELL_SIGNAL_BASE - *status;
        return true;
    }
    return false;
}

Podprof__RankEnd *ranks_end_of(const Ranks *ranks, const RankProcess *process, Instant now,
                               Arena *arena)
{
    const BeatsHeader *header = &process->header;
    Podprof__RankEnd end = PODPROF__RANK_END__INIT;
    end.at_ns =
        now.wall - now.steady +
        (header->ending ? header->ended_at : MAX(process->seen_alive_at, header->active_at));
    gint64 status = 0;
    if (header->ending == ENDING_RAISED) {
        end.kind = RANK_END(EXCEPTION);
        end.exception = cause_new(arena, header->raised_text);
        end.where = cause_new(arena, header->raised_where);
    } else if (header->ending == ENDING_INTERRUPTED) {
        end.kind = RANK_END(SIGNAL);
        end.number = SIGINT;
    } else if (!process->seen_gone_at) {
        return NULL;
    } else if (read_exit(ranks, process->pid, &status) ||
               read_exit_through_shell(ranks, process, &status)) {
        end.kind = status < 0 ? RANK_END(SIGNAL) : status ? RANK_END(EXIT_CODE) : end.kind;
        end.number = (int32_t)ABS(status);
    } else {
        int64_t gone_for = now.steady - process->seen_gone_at;
        end.may_change = gone_for < WAIT_FOR_PARENT ||
                         (gone_for < WAIT_FOR_KERNEL && kill(process->pid, 0) == 0);
        end.kind = header->ending ? RANK_END(FINISHED) : RANK_END(VANISHED);
    }
    return message_clone(arena, &end);
}
