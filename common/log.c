#include "common/log.h"

#include "common/text.h"

void log_line_to(FILE *stream, const char *prefix, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *printable = text_printable(text);
    fprintf(stream, "podprof: %s%s\n", prefix, printable);
    fflush(stream);
}
