#include "common/error.h"

void error_set(GError **error, ErrorCode code, int system_error, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    if (system_error)
        g_set_error(error, PODPROF_ERROR, code, "%s: %s", text, g_strerror(system_error));
    else
        g_set_error_literal(error, PODPROF_ERROR, code, text);
}
