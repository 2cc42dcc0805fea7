#include "web/runs/reports.h"

#include "common/mapping.h"
#include "merge/report/report.h"
#include "proto/json/json.h"
#include "proto/run_dir.h"

enum { MAX_KEPT = 4 };

typedef struct {
    char *key; /* changes with any of the run's files */
    GBytes *data;
} Kept;

struct Reports {
    const Root *root;
    RunCatalog *catalog;
    Kept kept[MAX_KEPT];
    size_t made;
};

Reports *reports_new(const Root *root, RunCatalog *catalog)
{
    return g_memdup2(&(Reports){root, catalog}, sizeof(Reports));
}

static void forget(Kept *kept)
{
    g_free(kept->key);
    g_bytes_unref(kept->data);
}

void reports_free(Reports *reports)
{
    for (size_t i = 0; i < MAX_KEPT; i++)
        forget(&reports->kept[i]);
    g_free(reports);
}

/* A capture is merged from its summaries, and its raw traces arrive later. */
static int64_t last_change_ns(const Inputs *inputs)
{
    int64_t last_ns = 0;
    VEC_EACH(input, &inputs->items) {
        last_ns = MAX(last_ns, file_changed_ns(input->summary_path));
        if (!input->record || !input->summary_path)
            last_ns = MAX(last_ns, file_changed_ns(input->trace_path));
    }
    return last_ns;
}

static GBytes *read_merged(const Root *root, const char *run_dir, const Inputs *inputs)
{
    g_autofree char *results = run_dir_results(run_dir);
    g_autofree char *path = g_build_filename(results, "report.html", NULL);
    if (!root_holds(root, path) || file_changed_ns(path) < last_change_ns(inputs))
        return NULL;
    g_autoptr(GBytes) page = mapping_open(path, NULL);
    g_autoptr(GBytes) data = page ? report_extract_data(page, inputs) : NULL;
    return mapping_check(path, NULL) ? g_steal_pointer(&data) : NULL;
}

static GBytes *make(const Reports *reports, const char *run, Inputs *inputs, GError **error)
{
    g_autoptr(Pod) pod = pod_build(inputs, 0, error);
    if (!pod) {
        if (inputs->absent.count)
            g_prefix_error(error, "%s; ", inputs->absent.at[0].cause);
        return NULL;
    }
    double min_effect = inputs->manifest && inputs->manifest->min_effect > 0
                            ? inputs->manifest->min_effect
                            : DEFAULT_MIN_EFFECT;
    g_autoptr(Arena) arena = arena_new();
    g_auto(Grounds) grounds = {0};
    Verdict verdict = verdict_reach_with_grounds(pod, min_effect, arena, &grounds);
    PodTimeline *timeline = pod_timeline_build(&grounds, verdict.message, arena);
    grounds_clear(&grounds);
    run_catalog_note_verdict(reports->catalog, run, verdict.message);
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    json_write_message(stream, report_build(pod, &verdict, timeline, arena), JSON_PROTO3);
    fclose(stream);
    return g_bytes_new_take(text, size);
}

static char *key_of(const char *run_dir, const Inputs *inputs)
{
    g_autofree char *manifest = run_dir_manifest(run_dir);
    GString *key = g_string_new(run_dir);
    g_string_append_printf(key, "\n%" G_GINT64_FORMAT, file_changed_ns(manifest));
    VEC_EACH(input, &inputs->items)
        g_string_append_printf(key, "\n%s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT, input->name,
                               file_changed_ns(input->trace_path),
                               file_changed_ns(input->summary_path));
    return g_string_free(key, FALSE);
}

GBytes *reports_get(Reports *reports, const char *run, GError **error)
{
    g_autofree char *run_dir = root_find_run(reports->root, run, error);
    g_autoptr(Inputs) inputs = run_dir ? root_find_inputs(reports->root, run, error) : NULL;
    if (!inputs)
        return NULL;
    GBytes *data = read_merged(reports->root, run_dir, inputs);
    if (data)
        return data;
    g_autofree char *key = key_of(run_dir, inputs);
    for (size_t i = 0; i < MAX_KEPT; i++) {
        if (g_strcmp0(reports->kept[i].key, key) == 0)
            return g_bytes_ref(reports->kept[i].data);
    }
    if (!(data = make(reports, run, inputs, error)))
        return NULL;
    Kept *oldest = &reports->kept[reports->made++ % MAX_KEPT];
    forget(oldest);
    *oldest = (Kept){g_steal_pointer(&key), g_bytes_ref(data)};
    return data;
}
