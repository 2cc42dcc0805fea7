#include "worker/daemon/spool_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "proto/json/json.h"
#include "proto/run_dir.h"

bool spool_format_is_known(int64_t format)
{
    return format >= 1 && format <= SPOOL_FORMAT;
}

static bool is_trace_directory(const char *name)
{
    enum { ID_DIGITS = 16 };
    return strspn(name, G_CSET_DIGITS "abcdef") == ID_DIGITS && name[ID_DIGITS] == '-';
}

char **spool_files_list(const char *spool)
{
    g_autoptr(GStrvBuilder) traces = g_strv_builder_new();
    g_autoptr(GDir) listing = g_dir_open(spool, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!is_trace_directory(name))
            continue;
        g_autofree char *trace = g_build_filename(spool, name, NULL);
        g_autofree char *entry = g_build_filename(trace, SPOOL_ENTRY_FILE, NULL);
        if (g_file_test(entry, G_FILE_TEST_EXISTS))
            g_strv_builder_add(traces, trace);
        else
            file_remove_tree(trace);
    }
    return g_strv_builder_end(traces);
}

char *spool_files_path(const char *trace, Part part)
{
    return g_build_filename(
        trace, part == PART(RAW) ? "trace" TRACE_SUFFIX : "trace" SUMMARY_SUFFIX, NULL);
}

static int64_t part_bytes(const char *trace, Part part)
{
    g_autofree char *path = spool_files_path(trace, part);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : 0;
}

int64_t spool_files_bytes(const char *trace)
{
    return part_bytes(trace, PART(RAW)) + part_bytes(trace, PART(SUMMARY));
}

SpoolEntry *spool_files_load_entry(Arena *arena, const char *trace, GError **error)
{
    g_autofree char *path = g_build_filename(trace, SPOOL_ENTRY_FILE, NULL);
    SpoolEntry *entry = json_load_message(arena, &podprof__spool_entry__descriptor, path, error);
    if (!entry)
        return NULL;
    if (!spool_format_is_known(entry->format) || !report_check(entry->report, NULL) ||
        !entry->report->raw ||
        (entry->report->stage != STAGE(SUMMARIZING) && entry->report->stage != STAGE(SPOOLED))) {
        fail(error, "%s is not a spool entry of format %d", path, SPOOL_FORMAT);
        return NULL;
    }
    return entry;
}

void spool_files_remove(const char *trace)
{
    /* The entry goes first, so that a crash leaves none without its files. */
    g_autofree char *entry = g_build_filename(trace, SPOOL_ENTRY_FILE, NULL);
    unlink(entry);
    file_remove_tree(trace);
}
