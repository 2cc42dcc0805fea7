#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/commands/commands.h"
#include "cli/support/columns.h"
#include "cli/support/watching.h"
#include "common/text.h"
#include "proto/json/json.h"

#define CLEAR_SCREEN "\033[H\033[2J"

enum { CHART_ROWS = 6, AXIS_COLUMNS = 12, USUAL_COLUMNS = 80, OTHER_ROWS = 14, SILENT_MS = 5000 };

static void print_summary(const Podprof__JobStatus *status)
{
    g_autofree char *job = text_printable(status->job);
    printf("Job %s: %u of %u rank%s, step %" G_GINT64_FORMAT "\n", job, status->ranks,
           MAX(status->world_size, status->ranks), plural(MAX(status->world_size, status->ranks)),
           status->steps);
    if (status->step_time_ms > 0)
        printf("A step takes %.1f ms", status->step_time_ms);
    else
        printf("It has not stepped yet");
    if (status->step_time_ms > 0 && status->usual_step_time_ms > 0)
        printf("; usually %.1f ms (%+.0f%%)", status->usual_step_time_ms,
               100 * (status->step_time_ms / status->usual_step_time_ms - 1));
    if ((double)status->silent_ms > MAX(SILENT_MS, 2 * status->step_time_ms))
        printf("; no progress for %.0f s", (double)status->silent_ms / 1e3);
    puts(".");
}

/* A column for each point. One checkpoint must not flatten the rest, so the top is limited. */
static void print_chart(const Podprof__JobStatus *status, size_t width)
{
    static const char *const eighths[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    size_t count = MIN(status->n_history, width - MIN(width, AXIS_COLUMNS));
    if (!count)
        return;
    Podprof__HistoryPoint *const *points = status->history + status->n_history - count;
    double top = 0, limit = 3 * MAX(status->step_time_ms, status->usual_step_time_ms);
    for (size_t i = 0; i < count; i++)
        top = MAX(top, MIN(points[i]->step_time_ms, limit));
    putchar('\n');
    for (int row = CHART_ROWS; row-- > 0 && top > 0;) {
        if (row == CHART_ROWS - 1)
            printf("%7.4g ms ", top);
        else
            printf("%10s ", row ? "" : "0");
        for (size_t i = 0; i < count; i++) {
            double filled = (points[i]->step_time_ms / top * CHART_ROWS - row) * 8 + 0.5;
            fputs(eighths[filled >= 8 ? 8 : filled >= 1 ? (int)filled : 0], stdout);
        }
        putchar('\n');
    }
    g_autoptr(GDateTime) start = g_date_time_new_from_unix_local(points[0]->start_ns / SECOND);
    g_autofree char *since = g_date_time_format(start, "%T");
    printf("%10s since %s\n", "", since);
}

static void print_ranks(const Podprof__JobStatus *status, size_t most)
{
    puts("\nMilliseconds a step. OWN is all but the waiting; the rank with most holds up the "
         "others.");
    Columns *columns = columns_new("RANK\tSTEPS\tOWN\tWAITING\tINPUT\tCPU\tGC\tCOMPILE");
    for (size_t i = 0; i < MIN(status->n_slowest, most); i++) {
        const RankState *rank = status->slowest[i];
        const Podprof__StepParts *parts = rank->recent ?: &(Podprof__StepParts){0};
        const double figures[] = {parts->step_ms - parts->waiting_ms,
                                  parts->waiting_ms,
                                  parts->input_ms,
                                  parts->cpu_ms,
                                  parts->gc_ms,
                                  parts->compile_ms};
        columns_add(columns, "%s", rank->name);
        columns_add(columns, "%" G_GINT64_FORMAT, rank->steps);
        for (size_t j = 0; j < G_N_ELEMENTS(figures); j++)
            columns_add(columns, "%.1f", figures[j]);
    }
    columns_finish(columns);
}

static void print_status(const Podprof__JobStatus *status)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    print_summary(status);
    for (size_t i = 0; i < status->n_open_incidents; i++) {
        putchar('\n');
        watching_print_incident(stdout, status->open_incidents[i]);
    }
    print_chart(status, size.ws_col ?: USUAL_COLUMNS);
    int room = size.ws_row - OTHER_ROWS - 6 * (int)status->n_open_incidents;
    if (status->n_slowest)
        print_ranks(status, size.ws_row ? (size_t)MAX(room, 2) : SIZE_MAX);
}

static ExitCode run(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(Site) site = {0};
    gboolean once = FALSE, json = FALSE;
    const GOptionEntry options[] = {
        SITE_OPTIONS(site),
        JOB_OPTION(site, "The job, if there are several"),
        FLAG_OPTION("once", &once, "Print it once, as it does where there is no terminal"),
        FLAG_OPTION("json", &json, "Print it once, as JSON"),
        {NULL},
    };
    if (!command_parse(self, options, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error) ||
        !site_settle(&site, KEY_ROLE_OPERATOR, error))
        return EXIT_FAILED;
    bool is_live = !once && !json && isatty(STDOUT_FILENO);
    /* A whole screen in one write does not flicker. */
    static char screen[1 << 16];
    setvbuf(stdout, screen, _IOFBF, sizeof screen);
    for (;; g_usleep(G_USEC_PER_SEC)) {
        g_autoptr(Arena) arena = arena_new();
        const Podprof__WatchAnswer *answer =
            watching_ask(arena, &site, (Podprof__WatchQuery)PODPROF__WATCH_QUERY__INIT, error);
        if (!answer)
            return EXIT_FAILED;
        fputs(is_live ? CLEAR_SCREEN : "", stdout);
        if (json)
            json_write_message(stdout, answer->status, JSON_OWN);
        else
            print_status(answer->status);
        if (!is_live)
            return EXIT_COMPLETE;
        fflush(stdout);
    }
}

const Command top_command = {
    .name = "top",
    .arguments = "",
    .summary = "Show a running job's step time, its history, its slowest ranks and open incidents",
    .details = "For a job under `podprof run`. It takes no capture. Ctrl-C leaves.",
    .example = "podprof top",
    .run = run,
};
