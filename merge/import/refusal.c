#include "merge/import/refusal.h"

#include "proto/xspace.h"

#define UNPACK "; unpack it and pass the .xplane.pb file inside"
#define SIGNATURE(offset, bytes, cause)                                                            \
    {                                                                                              \
        offset, bytes, sizeof(bytes) - 1, cause                                                    \
    }

static const struct {
    size_t offset;
    const char *bytes;
    size_t size;
    const char *cause;
} signatures[] = {
    SIGNATURE(0, "version https://git-lfs",
              "it is a Git LFS pointer, not the trace; run `git lfs pull`"),
    SIGNATURE(0, "\x1f\x8b", "it holds a gzip archive" UNPACK),
    SIGNATURE(0, "\x28\xb5\x2f\xfd", "it holds a zstd archive" UNPACK),
    SIGNATURE(0, "\xfd\x37zXZ", "it is an xz archive" UNPACK),
    SIGNATURE(0, "BZh", "it is a bzip2 archive" UNPACK),
    SIGNATURE(0, "PK\x03\x04", "it is a zip archive" UNPACK),
    SIGNATURE(257, "ustar", "it is a tar archive" UNPACK),
};

enum { SAMPLE_BYTES = 4096 };

/* The first character that is not blank, or 0 if the bytes are not text. A trace cannot be told
 * from text by its start alone: its first byte is a line feed. */
static char first_character(Wire contents)
{
    char first = 0;
    for (size_t i = 0; i < MIN(wire_size(contents), SAMPLE_BYTES); i++) {
        char c = contents.at[i];
        if (g_ascii_isspace(c))
            continue;
        if (g_ascii_iscntrl(c))
            return 0;
        first = first ?: c;
    }
    return first;
}

/* A text conversion puts U+FFFD where bytes were not UTF-8, which is in nearly every event. */
static bool was_converted_as_text(Wire contents)
{
    return memmem(contents.at, MIN(wire_size(contents), SAMPLE_BYTES), "\xef\xbf\xbd", 3);
}

static bool ends_inside_a_field(Wire contents)
{
    for (WireField field; wire_next(&contents, &field);)
        continue;
    return !wire_done(&contents) && *contents.at >= XSPACE_PLANE &&
           *contents.at <= XSPACE_HOSTNAME && (*contents.at & 7) == WIRE_BYTES;
}

const char *refusal_cause(Wire contents)
{
    if (wire_done(&contents))
        return "it is empty; the writer may have been stopped or its disk full, so capture again";
    for (size_t i = 0; i < G_N_ELEMENTS(signatures); i++) {
        if (wire_size(contents) >= signatures[i].offset + signatures[i].size &&
            memcmp(contents.at + signatures[i].offset, signatures[i].bytes, signatures[i].size) ==
                0)
            return signatures[i].cause;
    }
    char first = first_character(contents);
    if (first == '{' || first == '[')
        return "it is JSON, like a Chrome trace; pass the .xplane.pb file written beside it";
    if (first == '<')
        return "it is a web page or XML; download the trace itself";
    if (was_converted_as_text(contents))
        return "it was mangled by a conversion to UTF-8 text; copy the original again, as binary";
    if (ends_inside_a_field(contents))
        return "it is truncated; copy it again once its writer has finished";
    return "it is damaged, or is not an XSpace; pass a .xplane.pb file as the profiler wrote it";
}
