#include "common/text.h"

#include <string.h>

#define DIGITS "0123456789"

char *text_printable(const char *text)
{
    GString *out = g_string_new(NULL);
    while (*text) {
        gunichar c = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(c) && g_unichar_isprint(c)) {
            g_string_append_unichar(out, c);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(out, FALSE);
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

bool text_parse_duration(const char *text, int64_t *ns, GError **error)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}};
    char *unit;
    double value = g_ascii_strtod(text, &unit);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        double scaled = value * units[i].ns;
        if (unit != text && g_str_equal(unit, units[i].name) && scaled >= 0 && scaled < 1e18) {
            *ns = (int64_t)(scaled + 0.5);
            return true;
        }
    }
    return fail_usage(error, "'%s' is not a duration; write it like 500ms, 2s or 5m", text);
}

bool text_parse_share(const char *text, double *share, GError **error)
{
    char *end;
    double value = g_ascii_strtod(text, &end);
    bool percent = g_str_equal(end, "%");
    *share = percent ? value / 100 : value;
    /* A bare 5 could mean 5% or 500%. */
    return (end != text && *share >= 0 && (percent ? *share <= 100 : !*end && *share < 1)) ||
           fail_usage(error, "'%s' is not a share; write it like 5%% or 0.05", text);
}
