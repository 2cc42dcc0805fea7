#include "collector/gateway/monitor.h"

#include "common/text.h"
#include "common/vec.h"

enum { DEFAULT_DURATION_MS = 1000, WAIT_MS = 5000, EXPORT_TIMEOUT_MS = 30000, MAX_ROWS = 16 };

typedef const Podprof__TraceRecord *Record;

Podprof__CaptureRequest monitor_request(int64_t duration_ms)
{
    Podprof__CaptureRequest request = PODPROF__CAPTURE_REQUEST__INIT;
    request.duration_ms = duration_ms ? duration_ms : DEFAULT_DURATION_MS;
    request.wait_ms = WAIT_MS;
    request.export_timeout_ms = EXPORT_TIMEOUT_MS;
    request.sample = true;
    return request;
}

G_GNUC_PRINTF(2, 3) static void add_line(GString *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *line = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *printable = text_printable(line);
    g_string_append_printf(text, "%s\n", printable);
}

/* The costliest entry of a verdict's list that blames some hosts, and not the whole pod. */
static bool add_first_culprit(GString *text, Podprof__Finding *const *findings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Podprof__Finding *finding = findings[i];
        if (finding->kind != PODPROF__FINDING__KIND__STRAGGLER || !finding->n_traces)
            continue;
        size_t others = finding->n_traces - 1;
        g_autofree char *more = others ? g_strdup_printf(" and %zu more", others) : g_strdup("");
        add_line(text, "Slowest host: %s%s, costing %.1f ms a step%s%s", finding->traces[0], more,
                 finding->cost_ms_per_step, *finding->cause ? " in " : "", finding->cause);
        return true;
    }
    return false;
}

static void add_steps(GString *text, const Podprof__RunResult *result)
{
    const Podprof__Manifest *manifest = result->manifest;
    if (!manifest->steps) {
        add_line(text, "Step time: unknown, as the sample holds no whole step; try a longer one");
        return;
    }
    add_line(text, "Step time: %.1f ms over %" G_GINT64_FORMAT " step%s", manifest->step_time_ms,
             manifest->steps, plural(manifest->steps));
    const Podprof__Verdict *verdict = result->verdict;
    if (!verdict)
        add_line(text, "Slowest host: unknown: the collector is older than this command");
    else if (*verdict->cannot_tell)
        add_line(text, "Slowest host: unknown: %s", verdict->cannot_tell);
    else if (!add_first_culprit(text, verdict->findings, verdict->n_findings) &&
             !add_first_culprit(text, verdict->observations, verdict->n_observations))
        add_line(text, "Slowest host: none stands out");
}

static const char *share_cell(Arena *arena, double share)
{
    return share < 0 ? "-" : arena_printf(arena, "%.0f%%", share * 100);
}

static const char *rate_cell(Arena *arena, double bytes_per_s)
{
    return bytes_per_s < 0 ? "-" : arena_printf(arena, "%.1f", bytes_per_s / 1e6);
}

static int longest_wait_first(const void *left, const void *right)
{
    Record a = *(const Record *)left, b = *(const Record *)right;
    int order = COMPARE(b->load->longest_thread_wait, a->load->longest_thread_wait);
    order = order ? order : COMPARE(b->load->cpu_busy, a->load->cpu_busy);
    return order ? order : text_compare_natural(a->name, b->name);
}

#define LOAD_ROW "%-*s  %8s  %9s  %9s  %12s  %9s  %7s  %8s"

static void add_loads(GString *text, const Podprof__Manifest *manifest)
{
    g_autoptr(Arena) arena = arena_new();
    Record *rows = arena_array(arena, Record, manifest->n_traces);
    size_t count = 0;
    int width = strlen("Host");
    for (size_t i = 0; i < manifest->n_traces; i++) {
        if (manifest->traces[i]->load) {
            rows[count++] = manifest->traces[i];
            width = MAX(width, (int)strlen(manifest->traces[i]->name));
        }
    }
    if (!count)
        return;
    if (count > MAX_ROWS)
        SORT(rows, count, longest_wait_first);
    g_string_append_c(text, '\n');
    add_line(text, LOAD_ROW, width, "Host", "CPU busy", "Run queue", "Throttled", "Memory stall",
             "I/O stall", "In MB/s", "Out MB/s");
    for (size_t i = 0; i < MIN(count, MAX_ROWS); i++) {
        const Podprof__HostLoad *load = rows[i]->load;
        add_line(text, LOAD_ROW, width, rows[i]->name, share_cell(arena, load->cpu_busy),
                 share_cell(arena, load->longest_thread_wait),
                 share_cell(arena, load->cpu_throttled), share_cell(arena, load->memory_pressure),
                 share_cell(arena, load->io_pressure),
                 rate_cell(arena, load->network_received_bytes_per_s),
                 rate_cell(arena, load->network_sent_bytes_per_s));
    }
    if (count > MAX_ROWS)
        add_line(text, "and %zu more, which waited less for a core", count - MAX_ROWS);
}

char *monitor_describe(const Podprof__RunResult *result)
{
    const Podprof__Manifest *manifest = result->manifest;
    GString *text = g_string_new("");
    if (manifest->state != RUN_STATE(FAILED)) {
        add_steps(text, result);
        add_loads(text, manifest);
    }
    if (*manifest->cause)
        add_line(text, "%s", manifest->cause);
    for (size_t i = 0; i < manifest->n_traces; i++)
        if (manifest->traces[i]->status == TRACE_STATUS(MISSING))
            add_line(text, "Missing: %s: %s", manifest->traces[i]->name,
                     manifest->traces[i]->cause);
    return g_string_free(text, false);
}
