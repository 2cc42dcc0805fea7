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

static bool cut_trace_suffix(char *name)
{
    g_autofree char *plain = g_strdup(name);
    cut_end(plain, unpack_suffix_length(plain));
    /* Browsers and file managers mark a copy before the last dot: " (1)", " copy" or "-2". */
    char *extension = strrchr(plain, '.');
    char *word = extension ? memrchr(plain, '.', extension - plain) : NULL;
    if (word && !importers_suffix_length(plain))
        memmove(word + strcspn(word + 1, " (-.") + 1, extension, strlen(extension) + 1);
    size_t suffix = importers_suffix_length(plain);
    return suffix && cut_end(name, strlen(name) - (strlen(plain) - suffix));
}

static FileKind cut_to_stem(char *name)
{
    if (g_str_has_prefix(name, "._"))
        return FILE_MAC_ATTRIBUTES;
    if (g_str_has_suffix(name, SUMMARY_SUFFIX)) {
        cut_end(name, strlen(SUMMARY_SUFFIX));
        cut_trace_suffix(name);
        return FILE_SUMMARY;
    }
    if (cut_trace_suffix(name))
        return FILE_TRACE;
    if (cut_from(name, ".xplane") || cut_from(name, "xplane.pb"))
        return FILE_MISNAMED_TRACE;
    return cut_from(name, ".trace.json") ? FILE_CHROME_TRACE : FILE_OTHER;
}

FileName file_name_read(const char *name)
{
    g_autofree char *stem = g_ascii_strdown(name, -1);
    FileKind kind = cut_to_stem(stem);
    return (FileName){kind, strlen(stem) ?: strlen(name)};
}
