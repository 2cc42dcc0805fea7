/* One line on stderr. Control characters are escaped, so arguments may come from anywhere. */
#pragma once

#include <glib.h>
#include <stdio.h>

void log_line_to(FILE *stream, const char *prefix, const char *format, ...) G_GNUC_PRINTF(3, 4);

#define log_line(...) log_line_to(stderr, __VA_ARGS__)
#define log_info(...) log_line("", __VA_ARGS__)
#define log_warning(...) log_line("warning: ", __VA_ARGS__)
#define log_error(...) log_line("error: ", __VA_ARGS__)
