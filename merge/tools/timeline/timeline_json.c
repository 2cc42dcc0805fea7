/* Chrome's trace event format. Every event is followed by a comma, so the list ends with one more
 * metadata event. */
#include <inttypes.h>

#include "merge/tools/timeline/timeline.h"
#include "proto/json/json.h"

/* Beyond this JavaScript rounds an integer, so it goes as a string. */
#define MAX_EXACT_INTEGER (INT64_C(1) << 53)

static void write_text(FILE *stream, const char *text)
{
    json_write_string(stream, text, strlen(text));
}

static void write_microseconds(FILE *stream, const char *key, int64_t ns)
{
    fprintf(stream, ",\"%s\":%" PRId64 ".%03d", key, ns / 1000, (int)(ns % 1000));
}

static void write_value(FILE *stream, const Stat *arg)
{
    int64_t number = arg->bits;
    bool exact = number <= MAX_EXACT_INTEGER && number >= -MAX_EXACT_INTEGER;
    if (arg->kind == XSTAT_DOUBLE)
        json_write_double(stream, stat_number(*arg));
    else if (arg->kind == XSTAT_INT)
        fprintf(stream, exact ? "%" PRId64 : "\"%" PRId64 "\"", number);
    else if (arg->kind == XSTAT_UINT)
        fprintf(stream, exact && number >= 0 ? "%" PRIu64 : "\"%" PRIu64 "\"", arg->bits);
    else
        json_write_string(stream, wire_size(arg->text) ? (const char *)arg->text.at : "",
                          wire_size(arg->text));
}

static void write_begin(FILE *stream)
{
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", stream);
}

/* Viewers keep nanoseconds. Rounding both ends the same way keeps nested slices nested. */
static void write_slice(FILE *stream, const TimelineSlice *slice)
{
    int64_t start_ns = slice->start_ps / 1000, end_ns = slice->end_ps / 1000;
    fprintf(stream, "{\"ph\":%s,\"pid\":%u,\"tid\":%u",
            slice->end_ps > slice->start_ps ? "\"X\"" : "\"i\",\"s\":\"t\"", slice->process,
            slice->track);
    write_microseconds(stream, "ts", start_ns);
    if (slice->end_ps > slice->start_ps)
        write_microseconds(stream, "dur", end_ns - start_ns);
    fputs_unlocked(",\"name\":", stream);
    write_text(stream, slice->name);
    for (size_t i = 0; i < slice->arg_count; i++) {
        fputs_unlocked(i ? "," : ",\"args\":{", stream);
        write_text(stream, slice->args[i].name);
        putc_unlocked(':', stream);
        write_value(stream, &slice->args[i]);
    }
    fputs_unlocked(slice->arg_count ? "}},\n" : "},\n", stream);
}

static void write_label(FILE *stream, const char *kind, uint32_t process, uint32_t id,
                        const char *name)
{
    g_autofree char *head =
        g_strdup_printf("{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"name\":\"%s", process, id, kind);
    fprintf(stream, "%s_name\",\"args\":{\"name\":", head);
    write_text(stream, name);
    fprintf(stream, "}},\n%s_sort_index\",\"args\":{\"sort_index\":%u}},\n", head, id);
}

static void write_process(FILE *stream, const Process *process)
{
    write_label(stream, "process", process->id, process->id, process->name);
    VEC_EACH(track, &process->tracks) {
        write_label(stream, "thread", process->id, track->id, track->name);
    }
}

static void write_end(FILE *stream, uint64_t slice_count, int64_t origin_ns)
{
    fprintf(stream,
            "{\"ph\":\"M\",\"name\":\"end\"}],\n"
            "\"metadata\":{\"events\":%" PRIu64 ",\"origin_unix_ns\":\"%" PRId64 "\"}}\n",
            slice_count, origin_ns);
}

const TimelineFormat timeline_json = {write_begin, write_slice, write_process, write_end};
