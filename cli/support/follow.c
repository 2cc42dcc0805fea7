#include "cli/support/follow.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/support/columns.h"
#include "common/log.h"
#include "common/text.h"
#include "proto/json/json.h"

/* In a log, a phase that drags on gets another line this often. */
#define REMINDER_INTERVAL (5 * SECOND)
#define ERASE_LINE "\r\033[K"

enum { RECEIPT_FORMAT = 1 };

typedef struct {
    Loop *loop;
    Arena *arena;
    Following *following;
    OperatorCall *call;
    bool on_terminal;
    int phase;
    int64_t next_reminder;
    const char *answer;
    Podprof__RunResult *result;
    GError **error;
} Follower;

static void erase_progress(const Follower *follower)
{
    if (follower->on_terminal)
        fputs(ERASE_LINE, stderr);
}

static void show_answer(Follower *follower, const char *answer)
{
    if (!follower->following->show_answer || !*answer || g_str_equal(answer, follower->answer))
        return;
    follower->answer = arena_strdup(follower->arena, answer);
    erase_progress(follower);
    g_auto(GStrv) lines = g_strsplit(answer, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_autofree char *printable = text_printable(*line);
        puts(printable);
    }
    fflush(stdout);
}

static char *describe(const Podprof__Progress *progress)
{
    static const char *const phases[] = {
        [PHASE(WAITING)] = "waiting for hosts",
        [PHASE(PREPARING)] = "checking targets and clocks",
        [PHASE(RECORDING)] = "recording",
        [PHASE(EXPORTING)] = "waiting for targets to export",
        [PHASE(SUMMARIZING)] = "summarizing",
        [PHASE(MERGING)] = "merging",
        [PHASE(UPLOADING)] = "uploading raw traces",
    };
    g_autoptr(GString) line =
        g_string_new((size_t)progress->phase < G_N_ELEMENTS(phases) ? phases[progress->phase] : "");
    if (progress->phase == PHASE(RECORDING) && !progress->done)
        g_string_append_printf(line, " %u trace%s", progress->total, plural(progress->total));
    else if (progress->phase != PHASE(MERGING) && progress->total)
        g_string_append_printf(line, ": %u of %u done", progress->done, progress->total);
    if (progress->phase == PHASE(UPLOADING))
        g_string_append_printf(line, ", %.1f of %.1f MB", progress->bytes_done / 1e6,
                               progress->bytes_total / 1e6);
    if (progress->phase != PHASE(MERGING) && progress->done && *progress->waiting_for)
        g_string_append_printf(line, "; next is %s", progress->waiting_for);
    return text_printable(line->str);
}

static void on_progress(const Podprof__Progress *progress, void *context)
{
    Follower *follower = context;
    show_answer(follower, progress->answer);
    if (progress->phase == PHASE(UPLOADING) && progress->done == progress->total)
        return;
    g_autofree char *line = describe(progress);
    int64_t now = clock_now().steady;
    if (follower->on_terminal) {
        struct winsize size = {0};
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
        if (size.ws_col && g_utf8_strlen(line, -1) >= size.ws_col)
            *g_utf8_offset_to_pointer(line, size.ws_col - 1) = '\0';
        fprintf(stderr, ERASE_LINE "%s", line);
    } else if ((int)progress->phase != follower->phase || now >= follower->next_reminder) {
        follower->next_reminder = now + REMINDER_INTERVAL;
        log_info("%s", line);
    }
    follower->phase = progress->phase;
}

static void on_finished(const Podprof__Reply *reply, const GError *error, void *context)
{
    Follower *follower = context;
    erase_progress(follower);
    if (reply) {
        follower->result = control_copy(follower->arena, reply->result);
        show_answer(follower, reply->result->answer);
    } else {
        g_propagate_error(follower->error, g_error_copy(error));
    }
    event_base_loopbreak(follower->loop);
}

static void on_interrupt(EVENT_ARGUMENTS, void *context)
{
    Follower *follower = context;
    bool again = follower->following->interrupted;
    follower->following->interrupted = true;
    erase_progress(follower);
    if (again)
        log_info("cancelling; another Ctrl-C leaves at once");
    else if (follower->phase >= PHASE(RECORDING))
        log_info("ending the window and keeping the data; another Ctrl-C cancels");
    operator_wish(follower->call, again ? WISH(CANCEL) : WISH(END_EARLY));
    if (again || follower->phase < 0)
        signal(SIGINT, SIG_DFL);
}

Podprof__RunResult *follow_request(Arena *arena, const Site *site, const Podprof__Request *request,
                                   Following *following, GError **error)
{
    g_autoptr(Loop) loop = loop_new();
    Follower follower = {
        .loop = loop,
        .arena = arena,
        .following = following,
        .on_terminal = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0,
        .phase = -1,
        .answer = "",
        .error = error,
    };
    g_autoptr(LoopEvent) interrupt = request->kind_case == REQUEST(CAPTURE)
                                         ? loop_on_signal(loop, SIGINT, on_interrupt, &follower)
                                         : NULL;
    g_autoptr(OperatorCall) call = follower.call =
        operator_call(loop, site->collector, site->keys, request,
                      &(OperatorEvents){on_progress, on_finished}, &follower, error);
    if (call)
        event_base_dispatch(loop);
    return follower.result;
}

static void print_json(const Podprof__RunResult *result)
{
    const Podprof__Manifest *manifest = result->manifest;
    Podprof__RunReceipt receipt = PODPROF__RUN_RECEIPT__INIT;
    receipt.format = RECEIPT_FORMAT;
    receipt.run = manifest->run;
    receipt.job = manifest->job;
    receipt.directory = result->directory;
    receipt.state = manifest->state;
    receipt.cause = manifest->cause;
    receipt.start_ns = manifest->start_ns;
    receipt.duration_ms = manifest->duration_ms;
    receipt.step_time_ms = manifest->step_time_ms;
    receipt.steps = manifest->steps;
    receipt.traces = manifest->traces;
    receipt.n_traces = manifest->n_traces;
    receipt.answer = result->answer;
    json_write_message(stdout, &receipt, JSON_OWN);
}

static void print_table(const Podprof__RunResult *result)
{
    static const char *const statuses[] = {"pending", "summary only", "stored", "missing"};
    const Podprof__Manifest *manifest = result->manifest;
    bool nodes = false;
    for (size_t i = 0; i < manifest->n_traces; i++)
        nodes |= *manifest->traces[i]->node;
    Columns *columns = columns_new(nodes ? "TRACE\tSTATUS\tSIZE\tCLOCK OFFSET\tNODE"
                                         : "TRACE\tSTATUS\tSIZE\tCLOCK OFFSET\t");
    for (size_t i = 0; i < manifest->n_traces; i++) {
        const Podprof__TraceRecord *record = manifest->traces[i];
        columns_add(columns, "%s", record->name);
        columns_add(columns, "%s", statuses[record->status % G_N_ELEMENTS(statuses)]);
        columns_add_size(columns, record->size_bytes);
        columns_add_clock(columns, record->clock_offset_ns, record->clock_bound_ns);
        columns_add(columns, "%s", record->node);
    }
    columns_finish(columns);
    g_autofree char *directory = text_printable(result->directory);
    putchar('\n');
    if (manifest->merge == RUN_STATE(COMPLETE) || manifest->merge == RUN_STATE(PARTIAL))
        printf("The report: %s/podprof/report.html\n", directory);
    printf("The run is %s: %s\n", run_state_name(manifest->state), directory);
}

void follow_print_receipt(const Podprof__RunResult *result, bool json)
{
    const Podprof__Manifest *manifest = result->manifest;
    if (json)
        print_json(result);
    else
        print_table(result);
    fflush(stdout);
    for (size_t i = 0; i < manifest->n_traces; i++) {
        if (*manifest->traces[i]->cause)
            log_warning("%s: %s", manifest->traces[i]->name, manifest->traces[i]->cause);
    }
    if (*manifest->cause)
        log_line(manifest->state == RUN_STATE(FAILED) ? "error: " : "warning: ", "%s",
                 manifest->cause);
}
