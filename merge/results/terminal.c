/* The results on a terminal. */
#include "common/text.h"
#include "merge/results/results.h"
#include "merge/verdict/budget.h"
#include "merge/views/breakdown.h"

enum { MAX_ROWS = 16, MAX_NOTES = 8, MAX_NOTE_BYTES = 400 };

typedef struct {
    const PodTrace *trace;
    Breakdown breakdown;
} Row;

static void print_line(FILE *stream, const char *prefix, const char *text)
{
    g_autofree char *printable = text_printable(text);
    fprintf(stream, "%s%s\n", prefix, printable);
}

/* A note about a thousand hosts begins with all their names; its point is at the end. */
static void print_notes(FILE *stream, const char *prefix, const Notes *notes, size_t first)
{
    for (size_t i = first; i < MIN(notes->count, first + MAX_NOTES); i++) {
        const char *note = notes->at[i];
        size_t size = strlen(note);
        g_autofree char *cut = size > MAX_NOTE_BYTES
                                   ? g_strdup_printf("%.*s ... %s", MAX_NOTE_BYTES / 4, note,
                                                     note + size - MAX_NOTE_BYTES * 3 / 4)
                                   : NULL;
        print_line(stream, prefix, cut ?: note);
    }
    if (notes->count > first + MAX_NOTES)
        fprintf(stream, "%s%zu more, in pod_viewer.json\n", prefix,
                notes->count - first - MAX_NOTES);
}

static void print_heading(const Pod *pod, const Podprof__Verdict *verdict, FILE *stream)
{
    g_autofree char *device = text_printable(pod->device_type);
    fprintf(stream, "%zu trace%s (%s)", pod->traces.count, plural(pod->traces.count), device);
    if (verdict->steps)
        fprintf(stream, ", %u %sstep%s of %.2f ms", verdict->steps,
                verdict->steps_inferred ? "inferred " : "", plural(verdict->steps),
                verdict->step_time_ms);
    else
        fputs(", no steps", stream);
    if (pod->step_pairing != PAIRED_NOTHING)
        fprintf(stream, ", paired by %s", pairing_name(pod->step_pairing));
    fputs("\n\n", stream);
}

static void print_row(const Row *row, int width, FILE *stream)
{
    const Breakdown *sum = &row->breakdown;
    g_autofree char *name = text_printable(row->trace->name);
    fprintf(stream, "%s%*s  %5zu", name, (int)(width - g_utf8_strlen(name, -1)), "",
            sum->steps ? row->trace->profile->n_steps : 0);
    if (sum->steps) {
        double device = breakdown_share(sum, COLUMN_DEVICE_COMPUTE),
               input = breakdown_share(sum, COLUMN_INPUT);
        double host =
            breakdown_share(sum, COLUMN_HOST_COMPUTE) + breakdown_share(sum, COLUMN_KERNEL_LAUNCH);
        double collectives = breakdown_share(sum, COLUMN_COLLECTIVES);
        fprintf(stream, "  %9.2f  %5.0f%%  %4.0f%%  %4.0f%%  %10.0f%%  %4.0f%%",
                sum->duration_ps / 1e9 / sum->steps, 100 * device, 100 * host, 100 * input,
                100 * collectives, 100 * MAX(1 - device - host - input - collectives, 0.0));
    }
    fputc('\n', stream);
}

static int least_waiting_first(const void *left, const void *right)
{
    const Row *a = left, *b = right;
    return COMPARE(breakdown_share(&a->breakdown, COLUMN_COLLECTIVES),
                   breakdown_share(&b->breakdown, COLUMN_COLLECTIVES))
               ?: COMPARE(a->trace, b->trace);
}

static void print_table(const Pod *pod, FILE *stream)
{
    size_t count = pod->traces.count, shown = MIN(count, MAX_ROWS);
    g_autofree Row *rows = g_new(Row, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = (Row){&pod->traces.at[i], breakdown_of_trace(pod, &pod->traces.at[i])};
    if (shown < count)
        SORT(rows, count, least_waiting_first);
    int width = strlen("trace");
    for (size_t i = 0; i < shown; i++) {
        g_autofree char *name = text_printable(rows[i].trace->name);
        width = MAX(width, g_utf8_strlen(name, -1));
    }
    fprintf(stream, "%-*s  steps    step ms  device   host  input  collectives  other\n", width,
            "trace");
    for (size_t i = 0; i < shown; i++)
        print_row(&rows[i], width, stream);
    if (shown < count)
        fprintf(stream, "and %zu more, which wait longer in collectives\n", count - shown);
    fputc('\n', stream);
}

static void print_budget(const Podprof__Budget *budget, FILE *stream)
{
    const char *separator = "The window went to ";
    for (BudgetPart part = 0; part < PART_COUNT; part++) {
        double percent = 100 * budget_message_share(budget, part);
        if (percent < 0.5)
            continue;
        g_autofree char *name = g_strdelimit(g_strdup(budget_part_name(part)), "_", ' ');
        fprintf(stream, "%s%s %.0f%%", separator, name, percent);
        separator = ", ";
    }
    fputs(".\n\n", stream);
}

void results_print_warnings(const Pod *pod, size_t first, FILE *stream)
{
    print_notes(stream, "warning: ", &pod->warnings, first);
}

void results_print(const Pod *pod, const Verdict *verdict, FILE *stream)
{
    print_heading(pod, verdict->message, stream);
    if (pod->steps.count)
        print_table(pod, stream);
    if (verdict->message->budget->unknown < 1)
        print_budget(verdict->message->budget, stream);
    /* The first errors are the absent traces, which the command names on stderr. */
    print_notes(stream, "error: ", &pod->errors, pod->inputs->absent.count);
    results_print_warnings(pod, 0, stream);
    for (size_t i = 0; i < verdict->message->n_summary; i++)
        print_line(stream, "", verdict->message->summary[i]);
}
