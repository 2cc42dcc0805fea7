/* The watcher joined to the ranks, py-spy, the job's log and the command for incidents. */
#include <unistd.h>

#include "common/log.h"
#include "common/text.h"
#include "net/child.h"
#include "proto/json/json.h"
#include "proto/mailbox.h"
#include "worker/ranks/agent_call.h"
#include "worker/ranks/sampling.h"
#include "worker/ranks/steps.h"
#include "worker/services/services.h"
#include "worker/services/watch/watcher.h"

#define COMMAND_TIMEOUT (600 * SECOND)

typedef struct WatchEntry WatchEntry;

typedef struct {
    WatchEntry *entry;
    Sampling *sampling;
} RankRound;

typedef struct {
    WatchEntry *entry;
    Child *child;
    char *facts_path;
} IncidentCommand;

struct WatchEntry {
    Loop *loop;
    LoopEvent *wake;
    const WatchOptions *options; /* NULL unless this worker is a `podprof run`'s */
    Watcher *watcher;
    Ranks *ranks;
    StepCursor cursor;
    int64_t greeted_until; /* the start of the latest rank that knows this worker */

    Arena *round_arena;
    RankRound rounds[MAX_TARGETS];
    RankStacks *stacks[MAX_TARGETS];
    size_t asked, answered;

    GPtrArray *commands; /* of IncidentCommand */
};

static void leave_mark(const WatchEntry *entry, const char *name)
{
    g_autofree char *path = g_build_filename(entry->options->job_dir, name, NULL);
    g_file_set_contents_full(path, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
}

static RankState *describe_rank(const WatchEntry *entry, const RankProcess *process, Instant now,
                                Arena *arena)
{
    const BeatsHeader *header = &process->header;
    RankState *state = MESSAGE_NEW(arena, podprof__rank_state);
    state->name = arena_strdup(arena, process->label);
    state->rank = (uint32_t)header->rank;
    state->world_size = (uint32_t)header->world_size;
    state->started_ns = now.wall - now.steady + header->started_at;
    state->has_begun = header->role >= ROLE_STEPPING;
    state->steps = header->steps;
    state->silent_ms = MAX(now.steady - header->active_at, 0) / MILLISECOND;
    state->activity = CLAMP(header->activity, 0, RANK_ACTIVITY(WAITING_FOR_RESULTS));
    state->is_compiling = header->compiling_since;
    state->capture_may_crash =
        header->capture_may_crash && header->framework == FRAMEWORK_TENSORFLOW;
    state->end = ranks_end_of(entry->ranks, process, now, arena);
    return state;
}

static void greet_new_ranks(WatchEntry *entry, const GPtrArray *ranks)
{
    int64_t greeted_until = entry->greeted_until;
    for (size_t i = 0; i < ranks->len; i++) {
        const RankProcess *process = ranks->pdata[i];
        if (process->header.started_at <= greeted_until)
            continue;
        g_autofree char *socket_path = ranks_socket_path(entry->ranks, process);
        agent_tell(socket_path, "hello");
        entry->greeted_until = MAX(entry->greeted_until, process->header.started_at);
    }
    if (!greeted_until && entry->greeted_until)
        leave_mark(entry, MARK_RANK_SEEN);
}

static void describe_ranks(void *io, bool take_steps, Arena *arena, Digest *digest)
{
    WatchEntry *entry = io;
    const GPtrArray *ranks = ranks_scan(entry->ranks);
    Instant now = clock_now();
    greet_new_ranks(entry, ranks);
    for (size_t i = 0; i < ranks->len && i < MAX_TARGETS; i++) {
        RankState *state = describe_rank(entry, ranks->pdata[i], now, arena);
        state->recent = take_steps ? steps_recent(ranks->pdata[i], arena) : NULL;
        MESSAGE_APPEND(arena, digest, ranks, state);
    }
    if (take_steps && ranks->len)
        steps_take_new(ranks->pdata[0], &entry->cursor, arena, digest);
}

static void end_round(WatchEntry *entry)
{
    for (size_t i = 0; i < entry->asked; i++)
        sampling_cancel(entry->rounds[i].sampling);
    g_clear_pointer(&entry->round_arena, arena_free);
    entry->asked = entry->answered = 0;
}

static void on_sampled(const RankStacks *stacks, void *context)
{
    RankRound *round = context;
    WatchEntry *entry = round->entry;
    round->sampling = NULL;
    entry->stacks[round - entry->rounds] = message_clone(entry->round_arena, stacks);
    if (++entry->answered < entry->asked)
        return;
    watcher_sampled(entry->watcher, entry->stacks, entry->asked);
    end_round(entry);
    event_active(entry->wake, EV_TIMEOUT, 0);
}

static void sample(void *io, unsigned seconds)
{
    WatchEntry *entry = io;
    end_round(entry);
    entry->round_arena = arena_new();
    const GPtrArray *ranks = ranks_scan(entry->ranks);
    for (size_t i = 0; i < ranks->len && entry->asked < MAX_TARGETS; i++) {
        const RankProcess *process = ranks->pdata[i];
        if (process->seen_gone_at)
            continue;
        RankRound *round = &entry->rounds[entry->asked++];
        *round = (RankRound){entry, sampling_start(entry->loop, entry->ranks, process, (int)seconds,
                                                   on_sampled, round)};
    }
}

static void command_free(void *data)
{
    IncidentCommand *command = data;
    child_cancel(command->child);
    unlink(command->facts_path);
    g_free(command->facts_path);
    g_free(command);
}

static void on_command_ended(const ChildResult *result, void *context)
{
    IncidentCommand *command = context;
    WatchEntry *entry = command->entry;
    command->child = NULL;
    if (result->exit_code != 0)
        log_line_to(entry->options->job_log, "warning: ", "the --on-incident command failed: %s",
                    result->problem);
    g_ptr_array_remove(entry->commands, command);
    event_active(entry->wake, EV_TIMEOUT, 0);
}

static void run_command(WatchEntry *entry, const Podprof__Notice *notice)
{
    const WatchOptions *options = entry->options;
    g_autofree char *path =
        g_strdup_printf("%s/incident-%" G_GINT64_FORMAT ".json", options->job_dir, notice->id);
    g_autoptr(GError) error = NULL;
    if (!json_save_message(path, notice->incident, JSON_OWN, &error)) {
        log_line_to(options->job_log, "warning: ", "the --on-incident command is not run: %s",
                    error->message);
        return;
    }
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "PODPROF_INCIDENT", path, TRUE);
    const ChildRequest request = {
        .program = "/bin/sh",
        .argv = (const char *const[]){"sh", "-c", options->on_incident, "sh", path, NULL},
        .environment = environment,
        .timeout_ns = COMMAND_TIMEOUT,
        .keeps_priority = true,
    };
    IncidentCommand *command = g_new(IncidentCommand, 1);
    *command =
        (IncidentCommand){entry, child_start(entry->loop, &request, on_command_ended, command),
                          g_steal_pointer(&path)};
    g_ptr_array_add(entry->commands, command);
}

/* This worker's own log is that of whichever `run` happened to start it. */
static bool deliver_to_first_rank(const WatchEntry *entry, int64_t id, const char *text)
{
    const GPtrArray *ranks = ranks_listed(entry->ranks);
    for (size_t i = 0; i < ranks->len; i++) {
        const BeatsHeader *header = &((const RankProcess *)ranks->pdata[i])->header;
        for (size_t above = 0; above < BEATS_MAX_ANCESTORS; above++) {
            if (mailbox_deliver(entry->options->job_dir, header->ancestors[above], id, text))
                return true;
        }
    }
    return false;
}

static void announce(void *io, const Podprof__Notice *notice)
{
    WatchEntry *entry = io;
    /* In one write, so that the job's own lines do not cut through it. */
    g_autofree char *lines = text_printable_lines(notice->text);
    g_autofree char *whole = g_strconcat("podprof: ", g_strchomp(lines), "\n", NULL);
    if (!deliver_to_first_rank(entry, notice->id, whole))
        fputs(whole, entry->options->job_log);
    fflush(entry->options->job_log);
    if (notice->incident && entry->options->on_incident)
        run_command(entry, notice);
}

static void note_timed_capture(void *entry)
{
    leave_mark(entry, MARK_TIMED_CAPTURE);
}

static bool is_announcing(void *entry)
{
    return ((WatchEntry *)entry)->commands->len;
}

static void *open_entry(const ServiceHost *host, G_GNUC_UNUSED GError **error)
{
    static const WatcherIo io = {describe_ranks, sample, announce, note_timed_capture,
                                 is_announcing};
    WatchEntry *entry = g_new(WatchEntry, 1);
    *entry = (WatchEntry){host->loop, host->wake, host->options->watch};
    if (entry->options) {
        entry->ranks = ranks_open(entry->options->job_dir, RANKS_TIDY);
        entry->commands = g_ptr_array_new_with_free_func(command_free);
        entry->watcher = watcher_new(host->worker, &entry->options->settings, &io, entry);
    }
    return entry;
}

static void close_entry(void *self)
{
    WatchEntry *entry = self;
    end_round(entry);
    g_clear_pointer(&entry->commands, g_ptr_array_unref);
    g_clear_pointer(&entry->ranks, ranks_close);
    watcher_free(entry->watcher);
    g_free(entry);
}

static const char *needed_by_job(G_GNUC_UNUSED const void *self)
{
    return NULL;
}

const ServiceEntry watch_service_entry = {open_entry, close_entry, needed_by_job};
