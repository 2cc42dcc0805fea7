#include "web/trace/visible.h"

#include "proto/message.h"

typedef struct {
    double start_ms, end_ms;
} SliceTimes;

typedef struct {
    uint32_t event, name, count, busy_thousandths;
} SliceFacts;

typedef struct {
    const Trace *trace;
    const Viewport *viewport;
    Arena *arena;
    Podprof__SliceList *out;
    Index names; /* by type, and by event for one that may have a name of its own */
    VEC(SliceTimes) times;
    VEC(SliceFacts) facts;
} Slicer;

static const Event *event_at(const Slicer *slicer, const Row *row, uint32_t place)
{
    return &slicer->trace->events[row->events[place]];
}

/* The first place from `low` on whose event starts at `time_ps` or later. It is most often near. */
static uint32_t first_from(const Slicer *slicer, const Row *row, uint32_t low, int64_t time_ps)
{
    uint64_t high = low;
    for (uint64_t stride = 1; high < row->count && event_at(slicer, row, high)->start_ps < time_ps;
         stride *= 4) {
        low = high + 1;
        high += stride;
    }
    for (high = MIN(high, row->count); low < high;) {
        uint32_t middle = (low + high) / 2;
        if (event_at(slicer, row, middle)->start_ps < time_ps)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t name_of(Slicer *slicer, const Plane *plane, const Event *event)
{
    Podprof__SliceList *out = slicer->out;
    uint32_t name = index_add(&slicer->names, event->type,
                              event->flags & EVENT_MARKED ? (uintptr_t)event : 0, out->n_names);
    if (name == out->n_names)
        MESSAGE_APPEND(slicer->arena, out, names,
                       (char *)slice_name(slicer->trace, plane, event, slicer->arena));
    return name;
}

static void add_slice(Slicer *slicer, const Plane *plane, const Row *row, uint32_t first,
                      uint32_t end)
{
    const Event *event = event_at(slicer, row, first);
    int64_t end_ps = event_end_ps(event_at(slicer, row, end - 1));
    double busy =
        (double)(row->busy_ps[end] - row->busy_ps[first]) / MAX(end_ps - event->start_ps, 1);
    VEC_PUSH(&slicer->times, (SliceTimes){event->start_ps / PS_IN_MS, end_ps / PS_IN_MS});
    VEC_PUSH(&slicer->facts, (SliceFacts){row->events[first], name_of(slicer, plane, event),
                                          end - first, 1000 * CLAMP(busy, 0, 1)});
}

static void slice_row(Slicer *slicer, const Plane *plane, const Row *row)
{
    const Viewport *viewport = slicer->viewport;
    uint32_t place = first_from(slicer, row, 0, viewport->start_ps);
    place -= place && event_end_ps(event_at(slicer, row, place - 1)) > viewport->start_ps;
    while (place < row->count && event_at(slicer, row, place)->start_ps < viewport->end_ps) {
        const Event *event = event_at(slicer, row, place);
        uint32_t end = place + 1;
        if (event->duration_ps < viewport->grain_ps) {
            end = first_from(slicer, row, end,
                             MIN(event->start_ps + viewport->grain_ps, viewport->end_ps));
            end -= event_at(slicer, row, end - 1)->duration_ps >= viewport->grain_ps;
        }
        add_slice(slicer, plane, row, place, end);
        place = end;
    }
}

static ProtobufCBinaryData keep(Arena *arena, const void *items, size_t size)
{
    return (ProtobufCBinaryData){size, arena_copy(arena, items, size)};
}

static void add_rows(Slicer *slicer, const RowTrack *track, const RowRange *range)
{
    for (uint32_t row = range->first_row; row < MIN(range->end_row, track->rows.count); row++) {
        slicer->times.count = slicer->facts.count = 0;
        slice_row(slicer, track->plane, &track->rows.at[row]);
        if (!slicer->times.count)
            continue;
        Podprof__SliceList__Row *out =
            MESSAGE_ADD(slicer->arena, slicer->out, rows, podprof__slice_list__row);
        out->track = range->track;
        out->row = row;
        out->times =
            keep(slicer->arena, slicer->times.at, slicer->times.count * sizeof(SliceTimes));
        out->facts =
            keep(slicer->arena, slicer->facts.at, slicer->facts.count * sizeof(SliceFacts));
    }
}

Podprof__SliceList *visible_slices(const Tracks *tracks, const Viewport *viewport, Arena *arena)
{
    Slicer slicer = {tracks->trace, viewport, arena, MESSAGE_NEW(arena, podprof__slice_list)};
    for (size_t i = 0; i < viewport->range_count; i++) {
        if (viewport->rows[i].track < tracks->tracks.count)
            add_rows(&slicer, &tracks->tracks.at[viewport->rows[i].track], &viewport->rows[i]);
    }
    index_clear(&slicer.names);
    VEC_FREE(&slicer.times);
    VEC_FREE(&slicer.facts);
    return slicer.out;
}
