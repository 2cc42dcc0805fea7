#include "web/trace/tracks.h"

#include <inttypes.h>
#include <math.h>

#include "common/parallel.h"
#include "proto/message.h"

enum { MAX_ROWS = 512 };

/* Each event takes the first row that is free, which for nested events is their depth. */
static void assign_rows(Tracks *tracks, RowTrack *track)
{
    int64_t free_from_ps[MAX_ROWS] = {0};
    LINE_EACH(event, tracks->trace, track->line) {
        size_t row = 0;
        while (row < track->rows.count && free_from_ps[row] > event->start_ps)
            row++;
        tracks->event_rows[event - tracks->trace->events] = row < MAX_ROWS ? row : ROW_NONE;
        if (row == MAX_ROWS) {
            track->left_out++;
            continue;
        }
        if (row == track->rows.count)
            VEC_PUSH(&track->rows, (Row){0});
        track->rows.at[row].count++;
        /* Instants at one time get a row each, or no zoom would tell them apart. */
        free_from_ps[row] = event->start_ps + MAX(event->duration_ps, 1);
    }
}

static void lay_out(void *context, size_t position)
{
    Tracks *tracks = context;
    RowTrack *track = &tracks->tracks.at[position];
    assign_rows(tracks, track);
    VEC_EACH(row, &track->rows) {
        *row = (Row){0, g_new(uint32_t, row->count), g_new(int64_t, row->count + 1)};
        row->busy_ps[0] = 0;
    }
    for (uint32_t id = track->line->first; id < track->line->end; id++) {
        if (tracks->event_rows[id] == ROW_NONE)
            continue;
        Row *row = &track->rows.at[tracks->event_rows[id]];
        row->busy_ps[row->count + 1] =
            row->busy_ps[row->count] + tracks->trace->events[id].duration_ps;
        row->events[row->count++] = id;
    }
}

Tracks *tracks_open(const char *path, GError **error)
{
    Trace *trace = trace_open(path, error);
    if (!trace)
        return NULL;
    slices_prepare(trace);
    Tracks *tracks = g_new(Tracks, 1);
    *tracks = (Tracks){trace, .event_rows = heap_array(trace->event_count, sizeof(uint16_t)),
                       .origins = {trace}};
    VEC_EACH(plane, &trace->planes) {
        VEC_EACH(line, &plane->lines) {
            if (line->first < line->end)
                VEC_PUSH(&tracks->tracks, (RowTrack){plane, line});
        }
    }
    parallel_for(tracks->tracks.count, trace->threads, lay_out, tracks);
    return tracks;
}

void tracks_free(Tracks *tracks)
{
    VEC_EACH(track, &tracks->tracks) {
        VEC_EACH(row, &track->rows) {
            g_free(row->events);
            g_free(row->busy_ps);
        }
        VEC_FREE(&track->rows);
    }
    VEC_FREE(&tracks->tracks);
    op_origins_clear(&tracks->origins);
    g_free(tracks->event_rows);
    trace_free(tracks->trace);
    g_free(tracks);
}

size_t tracks_size_bytes(const Tracks *tracks)
{
    const Trace *trace = tracks->trace;
    size_t per_event = sizeof(Event) + sizeof(uint16_t) + sizeof(uint32_t) + sizeof(int64_t);
    return wire_size(trace->bytes) + trace->arena->used + trace->event_count * per_event +
           trace->types.count * sizeof(EventType);
}

Podprof__TrackList *tracks_describe(const Tracks *tracks, Arena *arena)
{
    Podprof__TrackList *list = MESSAGE_NEW(arena, podprof__track_list);
    list->start_ms = tracks->tracks.count ? INFINITY : 0;
    VEC_EACH(track, &tracks->tracks) {
        const Event *events = tracks->trace->events;
        list->start_ms = MIN(list->start_ms, events[track->line->first].start_ps / PS_IN_MS);
        VEC_EACH(row, &track->rows)
            list->end_ms =
                MAX(list->end_ms, event_end_ps(&events[row->events[row->count - 1]]) / PS_IN_MS);
        Podprof__TrackList__Track *out =
            MESSAGE_ADD(arena, list, tracks, podprof__track_list__track);
        out->process = track->plane->name;
        out->name = (char *)slices_line_name(track->line, arena);
        out->on_device = plane_is_device(track->plane);
        out->has_steps = (track->line->flags & EVENT_MARKED) != 0;
        out->rows = track->rows.count;
        out->events = track->line->end - track->line->first;
        out->left_out = track->left_out;
    }
    return list;
}

static char *argument_text(const Stat *stat, Arena *arena)
{
    switch (stat->kind) {
    case XSTAT_DOUBLE:
        return arena_printf(arena, "%.15g", stat_number(*stat));
    case XSTAT_INT:
        return arena_printf(arena, "%" PRId64, (int64_t)stat->bits);
    case XSTAT_UINT:
        return arena_printf(arena, "%" PRIu64, stat->bits);
    default:
        return text_from_wire(arena, stat->text);
    }
}

Podprof__EventDetail *tracks_describe_event(Tracks *tracks, uint32_t id, Arena *arena)
{
    VEC_EACH(track, &tracks->tracks) {
        if (id < track->line->first || id >= track->line->end || tracks->event_rows[id] == ROW_NONE)
            continue;
        const Event *event = &tracks->trace->events[id];
        Podprof__EventDetail *out = MESSAGE_NEW(arena, podprof__event_detail);
        out->id = id;
        out->name = (char *)slice_name(tracks->trace, track->plane, event, arena);
        out->track = track - tracks->tracks.at;
        out->row = tracks->event_rows[id];
        out->start_ms = event->start_ps / PS_IN_MS;
        out->end_ms = event_end_ps(event) / PS_IN_MS;
        SliceArgs args = {0};
        slice_list_args(&tracks->origins, track->plane, event, &args);
        VEC_EACH(stat, &args) {
            Podprof__EventDetail__Argument *argument =
                MESSAGE_ADD(arena, out, arguments, podprof__event_detail__argument);
            argument->name = (char *)stat->name;
            argument->value = argument_text(stat, arena);
        }
        VEC_FREE(&args);
        return out;
    }
    return NULL;
}
