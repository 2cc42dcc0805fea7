#include "merge/report/report.h"

#include <math.h>

#include "common/file.h"
#include "merge/report/sections.h"
#include "proto/json/json.h"

enum { MAX_TEXT_BYTES = 300 };

/* The page reads matrices as they lie in memory. */
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

/* cmake/embed_page.cmake makes these from the files in page/. */
extern const char report_page_before_data[], report_page_after_data[];

float *report_matrix(ProtobufCBinaryData *field, size_t count, Arena *arena)
{
    float *values = arena_array(arena, float, count);
    for (size_t i = 0; i < count; i++)
        values[i] = NAN;
    *field = (ProtobufCBinaryData){count * sizeof *values, (uint8_t *)values};
    return values;
}

char *report_shorten(char *text, Arena *arena)
{
    size_t size = strlen(text);
    if (size <= MAX_TEXT_BYTES)
        return text;
    const char *head_end = g_utf8_find_prev_char(text, text + MAX_TEXT_BYTES / 2) ?: text;
    const char *tail = g_utf8_find_next_char(text + size - MAX_TEXT_BYTES / 2, NULL);
    return arena_printf(arena, "%.*s … %s", (int)(head_end - text), text, tail);
}

static bool write_page(FILE *stream, void *report, G_GNUC_UNUSED GError **error)
{
    fputs(report_page_before_data, stream);
    json_write_message(stream, report, JSON_PROTO3);
    fputs(report_page_after_data, stream);
    return true;
}

bool report_save(const char *path, const Pod *pod, const Verdict *verdict, GError **error)
{
    g_autoptr(Arena) arena = arena_new();
    Podprof__Report *report = MESSAGE_NEW(arena, podprof__report);
    report->version = PODPROF_VERSION;
    report->verdict = verdict->message;
    report_add_receipt(report, pod, arena);
    report->heat_map = report_heat_map(pod, verdict, arena);
    report->viewer = report_viewer(pod, verdict, arena);
    report->tf_data = report_tf_data(pod, arena);
    report->device_ops = report_op_table(pod, &pod->device_ops, arena);
    report->kernels = report_kernel_table(pod, arena);
    report->host_ops = report_op_table(pod, &pod->host_ops, arena);
    report->annotations = report_annotation_table(pod, arena);
    report->programs = report_programs(pod, arena);
    return file_write(path, write_page, report, error);
}
