#include "merge/inputs/file_name.h"

#include "merge/import/importer.h"
#include "merge/import/unpack.h"
#include "proto/run_dir.h"

/* Each cut_...() shortens a lower-case name in place, and returns whether it did. */
static bool cut_end(char *name, size_t length)
{
    name[strlen(name) - length] = '\0';
    return length;
}

static bool cut_from(char *name, const char *word)
{
    const char *found = strstr(name, word);
    return found && cut_end(name, strlen(found));
}

/* `path` is NULL for a name that is known to be a trace's. */
static bool cut_trace_suffix(char *name, const char *path)
{
    g_autofree char *plain = g_strdup(name);
    cut_end(plain, unpack_suffix_length(plain));
    /* Browsers and file managers mark a copy before the last dot: " (1)", " copy" or "-2". */
    char *extension = strrchr(plain, '.');
    char *word = extension ? memrchr(plain, '.', extension - plain) : NULL;
    if (word && !importers_ending(plain).length)
        memmove(word + strcspn(word + 1, " (-.") + 1, extension, strlen(extension) + 1);
    TraceEnding ending = importers_ending(plain);
    return ending.length && (!ending.is_shared || !path || importers_recognize_shared(path)) &&
           cut_end(name, strlen(name) - (strlen(plain) - ending.length));
}

static FileKind cut_to_stem(char *name, const char *path)
{
    if (g_str_has_prefix(name, "._"))
        return FILE_MAC_ATTRIBUTES;
    if (g_str_has_suffix(name, SUMMARY_SUFFIX)) {
        cut_end(name, strlen(SUMMARY_SUFFIX));
        cut_trace_suffix(name, NULL);
        return FILE_SUMMARY;
    }
    if (cut_trace_suffix(name, path))
        return FILE_TRACE;
    if (cut_from(name, ".xplane") || cut_from(name, "xplane.pb") ||
        cut_from(name, ".pt.trace.json") ||
        (strstr(name, ".json") && importers_recognize_shared(path) && cut_from(name, ".json")))
        return FILE_MISNAMED_TRACE;
    return cut_from(name, ".trace.json") ? FILE_CHROME_TRACE : FILE_OTHER;
}

FileName file_name_read(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *stem = g_ascii_strdown(name, -1);
    FileKind kind = cut_to_stem(stem, path);
    return (FileName){kind, strlen(stem) ?: strlen(name)};
}
