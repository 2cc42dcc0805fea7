#include "common/host_list.h"

#include <string.h>

#define DIGITS "0123456789"
#define SEPARATORS ", \t\r\n"

enum { MAX_DIGITS = 9, MAX_EXPANDED_BYTES = 255 };

typedef struct {
    GPtrArray *names;
    size_t limit;
} Expansion;

static bool read_number(const char **text, long *number, int *width)
{
    size_t digits = strspn(*text, DIGITS);
    if (digits == 0 || digits > MAX_DIGITS)
        return false;
    *number = strtol(*text, NULL, 10);
    *width = digits;
    *text += digits;
    return true;
}

/* Adds every name that is `stem` followed by an expansion of `pattern`. */
static bool expand(Expansion *out, const char *stem, const char *pattern, GError **error)
{
    size_t plain = strcspn(pattern, "[]");
    if (strlen(stem) + plain > MAX_EXPANDED_BYTES)
        return fail_usage(error, "a name is longer than %d bytes", MAX_EXPANDED_BYTES);
    if (!pattern[plain]) {
        g_ptr_array_add(out->names, g_strconcat(stem, pattern, NULL));
        return out->names->len <= out->limit ||
               fail_usage(error, "it has more than %zu names", out->limit);
    }
    const char *at = pattern + plain, *close = strchr(at, ']');
    if (*at != '[' || !close)
        return fail_usage(error, "its brackets do not match");
    while (at != close) {
        long first, last;
        int width, last_width;
        at++;
        bool good = read_number(&at, &first, &width);
        last = good ? first : 0;
        if (good && *at == '-') {
            at++;
            good = read_number(&at, &last, &last_width) && first <= last;
        }
        if (!good || (*at != ',' && at != close))
            return fail_usage(error, "brackets hold numbers and rising ranges, as in n[01-16,20]");
        for (long number = first; number <= last; number++) {
            g_autofree char *longer =
                g_strdup_printf("%s%.*s%0*ld", stem, (int)plain, pattern, width, number);
            if (!expand(out, longer, close + 1, error))
                return false;
        }
    }
    return true;
}

static size_t pattern_length(const char *list)
{
    size_t length = 0;
    for (bool inside = false; list[length] && (inside || !strchr(SEPARATORS, list[length]));
         length++)
        inside = list[length] == '[' || (inside && list[length] != ']');
    return length;
}

char **host_list_expand(const char *list, size_t limit, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    Expansion out = {names, limit};
    while (*(list += strspn(list, SEPARATORS))) {
        g_autofree char *pattern = g_strndup(list, pattern_length(list));
        if (!expand(&out, "", pattern, error)) {
            g_prefix_error(error, "cannot read the host list at '%.80s': ", pattern);
            return NULL;
        }
        list += strlen(pattern);
    }
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&names), FALSE);
}
