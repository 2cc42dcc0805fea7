#include "cli/support/watching.h"

#include "common/text.h"

Podprof__WatchAnswer *watching_ask(Arena *arena, const Site *site, Podprof__WatchQuery query,
                                   GError **error)
{
    query.job = site->job;
    const Podprof__ServiceMessage *reply =
        site_ask_service(arena, site, WATCH_SERVICE, message_pack(arena, &query), error);
    site_explain_silence(site, error);
    Podprof__WatchAnswer *answer = reply ? message_unpack(arena, &podprof__watch_answer__descriptor,
                                                          reply->payload.data, reply->payload.len)
                                         : NULL;
    bool is_whole =
        answer && (query.incidents ? answer->incidents != NULL : query.stacks || answer->status);
    if (reply && !is_whole)
        fail(error, "cannot read the collector's answer; use the same podprof as it");
    return is_whole ? answer : NULL;
}

static char *format_time(int64_t wall_ns)
{
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(wall_ns / SECOND);
    return g_date_time_format(time, "%F %T");
}

void watching_print_incident(FILE *stream, const Incident *incident)
{
    g_autofree char *since = format_time(incident->since_ns),
                    *cleared = format_time(incident->cleared_ns);
    g_autofree char *job = text_printable(incident->job), *text = text_printable(incident->text);
    fprintf(stream, "%s  %s in job %s%s%s\n  %s\n", since, incident_kind_name(incident->kind), job,
            incident->cleared_ns ? ", cleared at " : "", incident->cleared_ns ? cleared : "", text);
}
