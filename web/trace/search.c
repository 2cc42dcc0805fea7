#include "web/trace/search.h"

#include "proto/message.h"

typedef enum { UNASKED, MATCHES, DIFFERS } Answer;

/* The first and last of the matches on one side of a place. */
typedef struct {
    uint32_t count;
    EventPlace first, last;
} Side;

static int compare_places(EventPlace a, EventPlace b)
{
    return COMPARE(a.start_ps, b.start_ps) ?: COMPARE(a.id, b.id);
}

static void add_match(Side *side, EventPlace place)
{
    if (!side->count || compare_places(place, side->first) < 0)
        side->first = place;
    if (!side->count || compare_places(place, side->last) > 0)
        side->last = place;
    side->count++;
}

static Answer ask(const char *name, const char *lower_text)
{
    g_autofree char *lower = g_utf8_strdown(name, -1);
    return strstr(lower, lower_text) ? MATCHES : DIFFERS;
}

Podprof__SearchResult *search_events(Tracks *tracks, const char *text, EventPlace from,
                                     bool backwards, Arena *arena)
{
    const Trace *trace = tracks->trace;
    g_autofree char *lower_text = g_utf8_strdown(arena_valid_text(arena, text, strlen(text)), -1);
    uint8_t *type_answers = arena_array(arena, uint8_t, trace->types.count);
    Side before = {0}, after = {0};
    VEC_EACH(track, &tracks->tracks) {
        LINE_EACH(event, trace, track->line) {
            /* A step has a name of its own. */
            uint8_t own = UNASKED;
            uint8_t *answer = event->flags & EVENT_MARKED ? &own : &type_answers[event->type];
            *answer = *answer ?: ask(slice_name(trace, track->plane, event, arena), lower_text);
            EventPlace place = {event->start_ps, event - trace->events};
            if (*answer == MATCHES && tracks->event_rows[place.id] != ROW_NONE)
                add_match(compare_places(place, from) < !backwards ? &before : &after, place);
        }
    }
    Podprof__SearchResult *out = MESSAGE_NEW(arena, podprof__search_result);
    if (!(out->matches = before.count + after.count))
        return out;
    EventPlace found = backwards ? (before.count ? before.last : after.last)
                                 : (after.count ? after.first : before.first);
    out->place = (before.count + out->matches - backwards) % out->matches;
    out->event = tracks_describe_event(tracks, found.id, arena);
    return out;
}
