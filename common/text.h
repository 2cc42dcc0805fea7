/* Text from users and peers. Returned strings are the caller's to g_free(). */
#pragma once

#include <stdint.h>

#include "common/error.h"

/* One line that is safe on a terminal: control characters and bad UTF-8 become \xNN. */
char *text_printable(const char *text);
/* The same, but tabs and line ends stay. */
char *text_printable_lines(const char *text);

/* A total order in which runs of digits compare by value: node2 comes before node10. */
int text_compare_natural(const char *a, const char *b);
/* The same, for sorting an array of strings. */
int text_compare_pointed(const void *a, const void *b);

/* The next three take units in either case and after a space, and fail with ERROR_USAGE. */

/* Reads "500ms", "2s", "1.5 min", "1h" or "7 days". A unit is required. */
bool text_parse_duration(const char *text, int64_t *ns, GError **error);

/* Reads "5%" or "0.05" as 0.05. */
bool text_parse_share(const char *text, double *share, GError **error);

/* Reads "500M", "2GiB" or "10gb", all in powers of 1024; a plain number is bytes. */
bool text_parse_size(const char *text, int64_t *bytes, GError **error);

/* "" for one, else "s". */
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}
