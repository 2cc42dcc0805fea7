/* Aligned columns on stdout, for text that may come from anywhere. */
#pragma once

#include <glib.h>

typedef struct Columns Columns;

/* `headings` are separated by tabs. */
Columns *columns_new(const char *headings);
/* Adds the next cell, row by row. */
void columns_add(Columns *columns, const char *format, ...) G_GNUC_PRINTF(2, 3);
void columns_add_size(Columns *columns, gint64 bytes);
/* The offset with its bound, or a dash if the bound is 0. */
void columns_add_clock(Columns *columns, gint64 offset_ns, gint64 bound_ns);
/* Prints and frees. */
void columns_finish(Columns *columns);
