#include "web/server/routes.h"

#include <event2/http.h>
#include <math.h>

#include "merge/diff/diff.h"
#include "merge/tools/tool.h"
#include "proto/json/json.h"
#include "web/runs/jobs.h"
#include "web/trace/search.h"
#include "web/trace/visible.h"

#define HTML "text/html; charset=utf-8"
#define JSON "application/json"

/* Together they bound an answer of slices, to some 4 million. */
enum { MAX_COLUMNS = 4096, MAX_ROWS_ASKED = 512 };
#define MAX_TIME_MS 4e9

/* cmake/embed_page.cmake makes these from the files in web/page/. */
extern const char run_page[], runs_page[];

static const char *optional(const Query *query, const char *key)
{
    return evhttp_find_header(&query->query, key);
}

static const char *required(const Query *query, const char *key, GError **error)
{
    const char *value = optional(query, key);
    if (!value)
        fail_usage(error, "the request lacks '%s'; reload the page", key);
    return value;
}

static bool read_number(const Query *query, const char *key, double least, double most,
                        double *number, GError **error)
{
    const char *text = required(query, key, error);
    if (!text)
        return false;
    char *end;
    *number = g_ascii_strtod(text, &end);
    return (end > text && !*end && *number >= least && *number <= most) ||
           fail_usage(error, "'%s' takes a number from %.0f to %.0f, not '%s'", key, least, most,
                      text);
}

static bool read_time(const Query *query, const char *key, int64_t *time_ps, GError **error)
{
    double time_ms;
    if (!read_number(query, key, -MAX_TIME_MS, MAX_TIME_MS, &time_ms, error))
        return false;
    *time_ps = llround(time_ms * PS_IN_MS);
    return true;
}

static bool print(const Query *query, const void *message)
{
    json_write_message(query->stream, message, JSON_PROTO3);
    return true;
}

static bool show_run(Query *query, G_GNUC_UNUSED GError **error)
{
    fputs(run_page, query->stream);
    return true;
}

static bool show_runs(Query *query, G_GNUC_UNUSED GError **error)
{
    fputs(runs_page, query->stream);
    return true;
}

static bool show_start(Query *query, GError **error)
{
    return query->library->is_one_run ? show_run(query, error) : show_runs(query, error);
}

static bool list_runs(Query *query, G_GNUC_UNUSED GError **error)
{
    return print(query, run_catalog_list(query->library->catalog, query->arena));
}

static bool list_jobs(Query *query, G_GNUC_UNUSED GError **error)
{
    return print(query, jobs_list(query->library->root, query->arena));
}

static bool send_report(Query *query, GError **error)
{
    const char *run = required(query, "run", error);
    g_autoptr(GBytes) data = run ? reports_get(query->library->reports, run, error) : NULL;
    if (data)
        fwrite(g_bytes_get_data(data, NULL), 1, g_bytes_get_size(data), query->stream);
    return data;
}

static Pod *load_pod(const Query *query, const char *key, Inputs **inputs, GError **error)
{
    const char *run = required(query, key, error);
    if (!run || !(*inputs = root_find_inputs(query->library->root, run, error)))
        return NULL;
    Pod *pod = pod_build(*inputs, 0, error);
    if (!pod)
        g_prefix_error(error, "%s: ", run);
    return pod;
}

static bool compare_runs(Query *query, GError **error)
{
    g_autoptr(Inputs) inputs_a = NULL, inputs_b = NULL;
    g_autoptr(Pod) a = load_pod(query, "a", &inputs_a, error);
    g_autoptr(Pod) b = a ? load_pod(query, "b", &inputs_b, error) : NULL;
    return b && print(query, diff_runs((const Pod *[]){a, b}, NULL, query->arena));
}

static bool export_timeline(Query *query, GError **error)
{
    g_autoptr(Inputs) inputs = NULL;
    g_autoptr(Pod) pod = load_pod(query, "run", &inputs, error);
    if (!pod)
        return false;
    g_autoptr(GHashTable) options = g_hash_table_new(g_str_hash, g_str_equal);
    for (const char *const *key = trace_viewer_tool.options; *key; key++) {
        if (optional(query, *key) && *optional(query, *key))
            g_hash_table_insert(options, (char *)*key, (char *)optional(query, *key));
    }
    /* A download cannot say what it lacks, so it is refused unless all that was chosen is there. */
    inputs->absent.count = 0;
    ToolCall call = {inputs, pod, options, .format = FORMAT_JSON, query->stream, query->arena};
    bool written = trace_viewer_tool.run(&call, error);
    inputs_mark_truncated(inputs);
    if (!inputs->absent.count)
        return written;
    g_clear_error(error);
    return fail(error, "%s cannot be exported: %s", inputs->absent.at[0].name,
                inputs->absent.at[0].cause);
}

static Tracks *find_tracks(const Query *query, GError **error)
{
    const char *run = required(query, "run", error);
    const char *host = run ? required(query, "host", error) : NULL;
    return host ? open_traces_get(query->library->traces, run, host, error) : NULL;
}

static bool list_tracks(Query *query, GError **error)
{
    const Tracks *tracks = find_tracks(query, error);
    if (!tracks)
        return false;
    Podprof__TrackList *list = tracks_describe(tracks, query->arena);
    list->memory_share = (double)tracks_size_bytes(tracks) / query->library->memory_bytes;
    return print(query, list);
}

/* Like 0.0.3,2.5.9: a track, its first row, and the row after its last. */
static bool read_rows(const Query *query, Viewport *viewport, GError **error)
{
    const char *text = required(query, "rows", error);
    if (!text)
        return false;
    g_auto(GStrv) numbers = g_strsplit_set(text, ".,", -1);
    size_t count = g_strv_length(numbers), total = 0;
    RowRange *ranges = arena_array(query->arena, RowRange, count / 3);
    bool is_valid = count % 3 == 0;
    for (size_t i = 0; is_valid && i < count; i += 3) {
        guint64 track = 0, first = 0, end = 0;
        is_valid = g_ascii_string_to_unsigned(numbers[i], 10, 0, UINT32_MAX, &track, NULL) &&
                   g_ascii_string_to_unsigned(numbers[i + 1], 10, 0, UINT32_MAX, &first, NULL) &&
                   g_ascii_string_to_unsigned(numbers[i + 2], 10, first, UINT32_MAX, &end, NULL);
        ranges[i / 3] = (RowRange){track, first, end};
        total += end - first;
    }
    viewport->rows = ranges;
    viewport->range_count = count / 3;
    return (is_valid && total <= MAX_ROWS_ASKED) ||
           fail_usage(error, "'rows' takes ranges like 0.0.3,2.5.9, of at most %d rows in all",
                      MAX_ROWS_ASKED);
}

static bool list_slices(Query *query, GError **error)
{
    Viewport viewport;
    double columns;
    if (!read_time(query, "start", &viewport.start_ps, error) ||
        !read_time(query, "end", &viewport.end_ps, error) ||
        !read_number(query, "columns", 1, MAX_COLUMNS, &columns, error) ||
        !read_rows(query, &viewport, error))
        return false;
    viewport.grain_ps = MAX((viewport.end_ps - viewport.start_ps) / (int64_t)columns, 1);
    const Tracks *tracks = find_tracks(query, error);
    return tracks && print(query, visible_slices(tracks, &viewport, query->arena));
}

static bool describe_event(Query *query, GError **error)
{
    double id;
    Tracks *tracks =
        read_number(query, "id", 0, UINT32_MAX, &id, error) ? find_tracks(query, error) : NULL;
    if (!tracks)
        return false;
    const Podprof__EventDetail *event = tracks_describe_event(tracks, id, query->arena);
    return event ? print(query, event)
                 : fail(error, "this trace has no event %.0f; select one on the timeline", id);
}

static bool search(Query *query, GError **error)
{
    const char *text = required(query, "text", error);
    EventPlace from;
    double id;
    if (!text || !read_time(query, "start", &from.start_ps, error) ||
        !read_number(query, "id", -1, UINT32_MAX, &id, error))
        return false;
    from.id = id;
    Tracks *tracks = find_tracks(query, error);
    return tracks &&
           print(query, search_events(tracks, text, from, optional(query, "backwards") != NULL,
                                      query->arena));
}

static const Route routes[] = {
    {"/", HTML, show_start, QUEUE_PAGES},
    {"/run", HTML, show_run, QUEUE_PAGES},
    {"/runs", HTML, show_runs, QUEUE_PAGES},
    {"/api/runs", JSON, list_runs, QUEUE_PAGES},
    {"/api/jobs", JSON, list_jobs, QUEUE_PAGES},
    {"/api/report", JSON, send_report, QUEUE_MERGES},
    {"/api/diff", JSON, compare_runs, QUEUE_MERGES},
    {"/api/export", JSON, export_timeline, QUEUE_MERGES, .is_large = true},
    {"/api/tracks", JSON, list_tracks, QUEUE_TRACES},
    {"/api/slices", JSON, list_slices, QUEUE_TRACES},
    {"/api/event", JSON, describe_event, QUEUE_TRACES},
    {"/api/search", JSON, search, QUEUE_TRACES},
};

const Route *routes_find(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        if (g_str_equal(path, routes[i].path))
            return &routes[i];
    }
    return NULL;
}
