#include "merge/report/report.h"

#include <math.h>

#include "common/file.h"
#include "merge/report/sections.h"
#include "proto/json/json.h"

enum { MAX_TEXT_BYTES = 300 };

/* The page reads matrices as they lie in memory. */
G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

/* cmake/embed_page.cmake makes these from the files in web/page/. */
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

static char *digest_names(const Inputs *inputs, Arena *arena)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    VEC_EACH(input, &inputs->items)
        g_checksum_update(sum, (const guchar *)input->name, strlen(input->name) + 1);
    return arena_strdup(arena, g_checksum_get_string(sum));
}

Podprof__Report *report_build(const Pod *pod, const Verdict *verdict, PodTimeline *timeline,
                              Arena *arena)
{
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
    report->timeline = timeline;
    report->inputs_digest = digest_names(pod->inputs, arena);
    return report;
}

bool report_save(const char *path, Podprof__Report *report, GError **error)
{
    return file_write(path, write_page, report, error);
}

GBytes *report_extract_data(GBytes *page, const Inputs *inputs)
{
    g_autoptr(Arena) arena = arena_new();
    /* The digest is the last field. */
    const char *ending =
        arena_printf(arena, "\"%s\"}\n%s", digest_names(inputs, arena), report_page_after_data);
    size_t size, before = strlen(report_page_before_data);
    const char *text = g_bytes_get_data(page, &size);
    if (size < before + strlen(ending) || memcmp(text, report_page_before_data, before) != 0 ||
        memcmp(text + size - strlen(ending), ending, strlen(ending)) != 0)
        return NULL;
    return g_bytes_new(text + before, size - before - strlen(report_page_after_data));
}
