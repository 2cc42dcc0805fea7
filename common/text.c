#include "common/text.h"

#include <string.h>

#define DIGITS "0123456789"

static char *escape(const char *text, const char *kept)
{
    GString *out = g_string_new(NULL);
    while (*text) {
        gunichar c = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(c) && (g_unichar_isprint(c) || strchr(kept, *text))) {
            g_string_append_unichar(out, c);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(out, FALSE);
}

char *text_printable(const char *text)
{
    return escape(text, "");
}

char *text_printable_lines(const char *text)
{
    return escape(text, "\t\r\n");
}

int text_compare_natural(const char *a, const char *b)
{
    const char *x = a, *y = b;
    while (*x && *y) {
        if (g_ascii_isdigit(*x) && g_ascii_isdigit(*y)) {
            x += strspn(x, "0");
            y += strspn(y, "0");
            size_t x_digits = strspn(x, DIGITS), y_digits = strspn(y, DIGITS);
            if (x_digits != y_digits)
                return x_digits < y_digits ? -1 : 1;
            int order = memcmp(x, y, x_digits);
            if (order)
                return order;
            x += x_digits;
            y += y_digits;
        } else if (*x == *y) {
            x++;
            y++;
        } else {
            break;
        }
    }
    return *x == *y ? strcmp(a, b) : (unsigned char)*x - (unsigned char)*y;
}

int text_compare_pointed(const void *a, const void *b)
{
    return text_compare_natural(*(char *const *)a, *(char *const *)b);
}

/* Reads a number that is not negative, and gives the unit after it, for g_free(), or NULL. */
static char *split_quantity(const char *text, double *number)
{
    /* Normalizing turns the no-break spaces of pasted text into plain ones. */
    g_autofree char *plain =
        g_utf8_validate(text, -1, NULL) ? g_utf8_normalize(text, -1, G_NORMALIZE_NFKC) : NULL;
    if (!plain)
        return NULL;
    char *unit;
    *number = g_ascii_strtod(plain, &unit);
    return unit != plain && *number >= 0 ? g_strdup(g_strstrip(unit)) : NULL;
}

bool text_parse_duration(const char *text, int64_t *ns, GError **error)
{
    static const struct {
        double ns;
        const char *names[6];
    } units[] = {
        {1e6, {"ms", "msec", "msecs", "millisecond", "milliseconds"}},
        {1e9, {"s", "sec", "secs", "second", "seconds"}},
        {60e9, {"m", "min", "mins", "minute", "minutes"}},
        {3600e9, {"h", "hr", "hrs", "hour", "hours"}},
        {86400e9, {"d", "day", "days"}},
    };
    double value;
    g_autofree char *written = split_quantity(text, &value);
    g_autofree char *unit = written ? g_ascii_strdown(written, -1) : NULL;
    for (size_t i = 0; unit && i < G_N_ELEMENTS(units); i++) {
        if (g_strv_contains(units[i].names, unit) && value * units[i].ns < 1e18) {
            *ns = (int64_t)(value * units[i].ns + 0.5);
            return true;
        }
    }
    return fail_usage(error, "'%s' is not a duration; write it like 500ms, 2s or 5m", text);
}

bool text_parse_share(const char *text, double *share, GError **error)
{
    double value = 0;
    g_autofree char *unit = split_quantity(text, &value);
    bool percent = g_strcmp0(unit, "%") == 0;
    *share = percent ? value / 100 : value;
    /* A bare 5 could mean 5% or 500%. */
    return (percent ? *share <= 100 : unit && !*unit && *share < 1) ||
           fail_usage(error, "'%s' is not a share; write it like 5%% or 0.05", text);
}

bool text_parse_size(const char *text, int64_t *bytes, GError **error)
{
    static const char prefixes[] = "KMGT";
    double value = 0;
    g_autofree char *unit = split_quantity(text, &value);
    if (unit && g_regex_match_simple("^[KMGT]b$", unit, 0, 0))
        return fail_usage(error, "'%s' could mean bits; give bytes, like 500M or 2GB", text);
    const char *prefix = unit && *unit ? strchr(prefixes, g_ascii_toupper(*unit)) : NULL;
    if (prefix)
        value *= INT64_C(1024) << 10 * (prefix - prefixes);
    if (!unit || !g_regex_match_simple("^([KMGT]i?)?B?$", unit, G_REGEX_CASELESS, 0) ||
        value >= 1e18)
        return fail_usage(error, "'%s' is not a size; write it like 500M or 2G", text);
    *bytes = (int64_t)value;
    return true;
}
