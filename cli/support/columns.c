#include "cli/support/columns.h"

#include <stdio.h>

#include "common/text.h"

struct Columns {
    size_t count;
    long *widths;
    GPtrArray *cells;
};

Columns *columns_new(const char *headings)
{
    g_auto(GStrv) names = g_strsplit(headings, "\t", -1);
    size_t count = g_strv_length(names);
    Columns *columns = g_new(Columns, 1);
    *columns = (Columns){count, g_new0(long, count), g_ptr_array_new_with_free_func(g_free)};
    for (size_t i = 0; i < count; i++)
        columns_add(columns, "%s", names[i]);
    return columns;
}

void columns_add(Columns *columns, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    char *cell = text_printable(text);
    long *width = &columns->widths[columns->cells->len % columns->count];
    *width = MAX(*width, g_utf8_strlen(cell, -1));
    g_ptr_array_add(columns->cells, cell);
}

void columns_add_size(Columns *columns, gint64 bytes)
{
    if (bytes > 0)
        columns_add(columns, "%.1f %s", bytes / (bytes < 1000000 ? 1e3 : 1e6),
                    bytes < 1000000 ? "kB" : "MB");
    else
        columns_add(columns, "-");
}

void columns_add_clock(Columns *columns, gint64 offset_ns, gint64 bound_ns)
{
    if (bound_ns)
        columns_add(columns, "%+.3f ± %.3f ms", offset_ns / 1e6, bound_ns / 1e6);
    else
        columns_add(columns, "-");
}

void columns_finish(Columns *columns)
{
    enum { GAP = 2 };
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < columns->cells->len; i++) {
        const char *cell = columns->cells->pdata[i];
        int padding = columns->widths[i % columns->count] - g_utf8_strlen(cell, -1) + GAP;
        g_string_append_printf(line, "%s%*s", cell, padding, "");
        if ((i + 1) % columns->count == 0) {
            puts(g_strchomp(line->str));
            g_string_truncate(line, 0);
        }
    }
    g_ptr_array_unref(columns->cells);
    g_free(columns->widths);
    g_free(columns);
}
