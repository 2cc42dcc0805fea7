/* The error convention: a function that can fail takes `GError **error` last and returns false or
 * NULL. The message names the file or host, the cause and the next step. Running out of memory
 * ends the process. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define PODPROF_ERROR g_quark_from_static_string("podprof")

typedef enum {
    ERROR_FAILED,
    ERROR_USAGE,     /* the command line is at fault */
    ERROR_NO_ANSWER, /* from the collector */
} ErrorCode;

void error_set(GError **error, ErrorCode code, int system_error, const char *format, ...)
    G_GNUC_PRINTF(4, 5);

static inline bool error_result(void)
{
    return false;
}

/* Each sets `error` and yields false. fail_errno() appends the text of errno. */
#define fail(error, ...) (error_set(error, ERROR_FAILED, 0, __VA_ARGS__), error_result())
#define fail_errno(error, ...) (error_set(error, ERROR_FAILED, errno, __VA_ARGS__), error_result())
#define fail_usage(error, ...) (error_set(error, ERROR_USAGE, 0, __VA_ARGS__), error_result())
