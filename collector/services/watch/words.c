#include "collector/services/watch/words.h"

#include <math.h>

#include "net/clock.h"

enum { NAMES_SHOWN = 3 };

char *words_for_names(Arena *arena, char *const *names, size_t count)
{
    size_t shown = count > NAMES_SHOWN + 1 ? NAMES_SHOWN : count;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < shown; i++)
        g_string_append_printf(text, "%s%s", !i ? "" : i + 1 == count ? " and " : ", ", names[i]);
    if (shown < count)
        g_string_append_printf(text, " and %zu more", count - shown);
    return arena_strdup(arena, text->str);
}

char *words_for_time(Arena *arena, double ms)
{
    if (ms < 1e3)
        return arena_printf(arena, ms < 100 ? "%.1f ms" : "%.0f ms", ms);
    return ms < 120e3 ? arena_printf(arena, "%.3g s", ms / 1e3)
                      : arena_printf(arena, "%.4g min", round(ms / 6e3) / 10);
}

char *words_for_moment(Arena *arena, int64_t wall_ns)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(wall_ns / SECOND);
    g_autofree char *text = g_date_time_format(time, "%T");
    return arena_strdup(arena, text);
}

char *words_for_line(Arena *arena, const LineShare *line)
{
    return arena_printf(arena, "%s (%s)%s%s", line->function, line->where,
                        *line->helper ? " in its " : "", line->helper);
}

char *words_for_end(Arena *arena, const Podprof__RankEnd *end)
{
    switch (end->kind) {
    case RANK_END(SIGNAL):
        return arena_printf(arena, "was ended by signal %d (%s)", end->number,
                            g_strsignal(end->number));
    case RANK_END(EXCEPTION):
        return arena_printf(arena, "raised %s%s%s", end->exception, *end->where ? " at " : "",
                            end->where);
    case RANK_END(VANISHED):
        return "vanished without running its exit handlers, as after a signal";
    default:
        return arena_printf(arena, "exited with code %d", end->number);
    }
}
