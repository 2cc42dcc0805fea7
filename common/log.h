/* One line on stderr. Control characters are escaped, so arguments may come from anywhere. */
#pragma once

#include <glib.h>

void log_line(const char *prefix, const char *format, ...) G_GNUC_PRINTF(2, 3);

#define log_info(...) log_line("", __VA_ARGS__)
#define log_warning(...) log_line("warning: ", __VA_ARGS__)
#define log_error(...) log_line("error: ", __VA_ARGS__)
