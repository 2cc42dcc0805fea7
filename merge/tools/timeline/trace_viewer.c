/* One timeline of all hosts on the pod's clock. One trace is in memory at a time. */
#include <inttypes.h>

#include "common/log.h"
#include "common/text.h"
#include "merge/tools/selection.h"
#include "merge/tools/timeline/slices.h"
#include "merge/tools/timeline/timeline.h"

/* Perfetto drops slices that nest deeper, or that overlap on one track without nesting. Those go
 * to extra tracks, the last few of which are tried before another is made. */
enum { MAX_DEPTH = 255, EXTRA_TRACKS_TRIED = 64 };

typedef struct {
    uint32_t id;
    int64_t free_from_ps;
} ExtraTrack;

/* The tracks of the line that is being written. */
typedef struct {
    const char *name;
    uint32_t main; /* 0 until it has a slice */
    size_t depth;
    int64_t open_until_ps[MAX_DEPTH];
    VEC(ExtraTrack) extra;
} LineTracks;

typedef struct {
    FILE *stream;
    const TimelineFormat *format;
    uint32_t last_id; /* processes and tracks share one range of ids */
    uint64_t slice_count, cut_count;
    SliceArgs args;
    /* What is being written now. */
    const PodTrace *source;
    Trace *trace;
    OpOrigins origins;
    TimeRange range;
    Process process;
} Viewer;

static uint32_t add_track(Viewer *viewer, const LineTracks *tracks)
{
    char *name = arena_printf(viewer->trace->arena, "%s%s", tracks->name,
                              tracks->main ? " (overlapping)" : "");
    VEC_PUSH(&viewer->process.tracks, (Track){++viewer->last_id, name});
    return viewer->last_id;
}

static uint32_t choose_track(Viewer *viewer, LineTracks *tracks, const TimelineSlice *slice)
{
    if (!tracks->main)
        tracks->main = add_track(viewer, tracks);
    while (tracks->depth && tracks->open_until_ps[tracks->depth - 1] <= slice->start_ps)
        tracks->depth--;
    if (!tracks->depth ||
        (tracks->depth < MAX_DEPTH && slice->end_ps <= tracks->open_until_ps[tracks->depth - 1])) {
        tracks->open_until_ps[tracks->depth++] = slice->end_ps;
        return tracks->main;
    }
    size_t i = tracks->extra.count - MIN(tracks->extra.count, EXTRA_TRACKS_TRIED);
    while (i < tracks->extra.count && tracks->extra.at[i].free_from_ps > slice->start_ps)
        i++;
    if (i == tracks->extra.count)
        VEC_PUSH(&tracks->extra, (ExtraTrack){add_track(viewer, tracks)});
    tracks->extra.at[i].free_from_ps = slice->end_ps;
    return tracks->extra.at[i].id;
}

static void write_line(Viewer *viewer, const Plane *plane, const Line *line)
{
    LineTracks tracks = {.name = slices_line_name(line, viewer->trace->arena)};
    LINE_EACH(event, viewer->trace, line) {
        int64_t start_ps = event->start_ps + viewer->source->shift_ps;
        int64_t end_ps = start_ps + event->duration_ps;
        if (start_ps >= viewer->range.end_ps)
            break;
        if (start_ps < viewer->range.begin_ps && end_ps <= viewer->range.begin_ps)
            continue;
        TimelineSlice slice = {viewer->process.id, .start_ps = MAX(start_ps, 0),
                               .end_ps = MAX(end_ps, 0)};
        slice.track = choose_track(viewer, &tracks, &slice);
        slice.name = slice_name(viewer->trace, plane, event, viewer->trace->arena);
        slice_list_args(&viewer->origins, plane, event, &viewer->args);
        slice.args = viewer->args.at;
        slice.arg_count = viewer->args.count;
        viewer->format->slice(viewer->stream, &slice);
        viewer->slice_count++;
        viewer->cut_count += start_ps < 0;
    }
    VEC_FREE(&tracks.extra);
}

static void write_plane(Viewer *viewer, const Plane *plane)
{
    char *name = arena_printf(viewer->trace->arena, "%s %s", viewer->source->name, plane->name);
    viewer->process = (Process){++viewer->last_id, name};
    VEC_EACH(line, &plane->lines) {
        write_line(viewer, plane, line);
    }
    if (viewer->process.tracks.count)
        viewer->format->process(viewer->stream, &viewer->process);
    VEC_FREE(&viewer->process.tracks);
}

static bool run(ToolCall *call, GError **error)
{
    const bool *chosen = select_traces(call, error);
    const TimeRange *ranges = chosen ? select_steps(call, error) : NULL;
    if (!ranges)
        return false;
    Viewer viewer = {call->stream, call->format == FORMAT_PB ? &timeline_protobuf : &timeline_json};
    size_t written = 0;
    for (size_t i = 0; i < call->pod->traces.count && !ferror(call->stream); i++) {
        viewer.source = &call->pod->traces.at[i];
        g_autoptr(Trace) trace = chosen[i] ? tool_open_trace(call, viewer.source->input) : NULL;
        if (!trace)
            continue;
        if (!written++ && viewer.format->begin)
            viewer.format->begin(call->stream);
        viewer.trace = trace;
        viewer.range = ranges[i];
        viewer.origins = (OpOrigins){trace};
        slices_prepare(trace);
        VEC_EACH(plane, &trace->planes) {
            write_plane(&viewer, plane);
        }
        op_origins_clear(&viewer.origins);
    }
    VEC_FREE(&viewer.args);
    if (!written)
        return fail(error, "none of the raw traces could be read");
    if (viewer.format->end)
        viewer.format->end(call->stream, viewer.slice_count, call->pod->origin_ns);
    if (viewer.cut_count)
        log_warning("%" PRIu64 " event%s began before the capture, and start at 0 here",
                    viewer.cut_count, plural(viewer.cut_count));
    log_info("%" PRIu64 " event%s from %zu trace%s", viewer.slice_count, plural(viewer.slice_count),
             written, plural(written));
    return true;
}

const Tool trace_viewer_tool = {
    .name = "trace_viewer",
    .summary = "One clock-corrected timeline of all hosts, for Perfetto",
    .options = (const char *const[]){"hosts", "steps", NULL},
    .needs_pod = true,
    .run = run,
};
