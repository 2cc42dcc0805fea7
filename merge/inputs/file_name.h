/* What the name of a file says about it. Case does not matter. */
#pragma once

#include <stddef.h>

typedef enum {
    FILE_OTHER,
    FILE_TRACE, /* also host.xplane.pb.gz, and a second download's host.xplane (1).pb */
    FILE_SUMMARY,
    FILE_MISNAMED_TRACE, /* such as host.xplane.pb.xz or host.xplane.pb.part */
    FILE_CHROME_TRACE,   /* which the frameworks write beside a trace */
    FILE_MAC_ATTRIBUTES, /* ._NAME, which macOS writes beside NAME */
} FileKind;

typedef struct {
    FileKind kind;
    size_t stem_length; /* of the start that names the trace; 0 only for an empty name */
} FileName;

/* Looks into the file only if traces and other files share its ending, as with .json. */
FileName file_name_read(const char *path);
