#include "web/trace/open_traces.h"

#include <sys/stat.h>

#include "common/log.h"

/* What an open trace takes, in sizes of its file. Only reading it shows the true figure. */
enum { USUAL_GROWTH = 3 };

typedef struct {
    char *run, *host, *path;
    int64_t changed_ns;
    size_t size_bytes;
    Tracks *tracks;
} OpenTrace;

struct OpenTraces {
    const Root *root;
    size_t cap_bytes, used_bytes;
    GQueue open; /* the last to be used comes first */
};

OpenTraces *open_traces_new(const Root *root, size_t cap_bytes)
{
    return g_memdup2(&(OpenTraces){root, cap_bytes}, sizeof(OpenTraces));
}

static void close_trace(OpenTraces *traces, OpenTrace *trace)
{
    g_queue_remove(&traces->open, trace);
    traces->used_bytes -= trace->size_bytes;
    tracks_free(trace->tracks);
    g_free(trace->run);
    g_free(trace->host);
    g_free(trace->path);
    g_free(trace);
}

void open_traces_free(OpenTraces *traces)
{
    while (traces->open.length)
        close_trace(traces, g_queue_peek_tail(&traces->open));
    g_free(traces);
}

static bool make_room(OpenTraces *traces, const char *path, size_t size_bytes, GError **error)
{
    if (size_bytes > traces->cap_bytes) {
        g_autofree char *size = g_format_size_full(size_bytes, G_FORMAT_SIZE_IEC_UNITS);
        g_autofree char *cap = g_format_size_full(traces->cap_bytes, G_FORMAT_SIZE_IEC_UNITS);
        return fail(error,
                    "%s needs about %s of memory, and the cap is %s; start `podprof view` with a "
                    "larger --memory",
                    path, size, cap);
    }
    while (traces->used_bytes + size_bytes > traces->cap_bytes) {
        OpenTrace *oldest = g_queue_peek_tail(&traces->open);
        log_info("closing %s to stay within --memory", oldest->path);
        close_trace(traces, oldest);
    }
    return true;
}

static const char *find_path(const Inputs *inputs, const char *host, GError **error)
{
    VEC_EACH(input, &inputs->items) {
        if (!g_str_equal(input->name, host))
            continue;
        if (!input->trace_path)
            fail(error, "only the summary of %s is here; get its raw trace with `podprof fetch`",
                 host);
        return input->trace_path;
    }
    fail(error, "this run has no trace '%s'; reload the page", host);
    return NULL;
}

static Tracks *read_trace(OpenTraces *traces, const char *run, const char *host, GError **error)
{
    g_autoptr(Inputs) inputs = root_find_inputs(traces->root, run, error);
    const char *path = inputs ? find_path(inputs, host, error) : NULL;
    struct stat status = {0};
    if (!path || (stat(path, &status) == 0 &&
                  !make_room(traces, path, USUAL_GROWTH * status.st_size, error)))
        return NULL;
    int64_t changed_ns = file_changed_ns(path);
    g_autoptr(Tracks) tracks = tracks_open(path, error);
    if (!tracks || !make_room(traces, path, tracks_size_bytes(tracks), error))
        return NULL;
    OpenTrace trace = {
        g_strdup(run), g_strdup(host), g_strdup(path), changed_ns, tracks_size_bytes(tracks),
        tracks};
    traces->used_bytes += trace.size_bytes;
    g_queue_push_head(&traces->open, g_memdup2(&trace, sizeof trace));
    return g_steal_pointer(&tracks);
}

Tracks *open_traces_get(OpenTraces *traces, const char *run, const char *host, GError **error)
{
    for (GList *link = traces->open.head; link; link = link->next) {
        OpenTrace *trace = link->data;
        if (!g_str_equal(trace->run, run) || !g_str_equal(trace->host, host))
            continue;
        if (file_changed_ns(trace->path) != trace->changed_ns) {
            close_trace(traces, trace);
            break;
        }
        g_queue_unlink(&traces->open, link);
        g_queue_push_head_link(&traces->open, link);
        return trace->tracks;
    }
    return read_trace(traces, run, host, error);
}
