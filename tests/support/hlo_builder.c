/* The numbers are written out, from XLA's hlo.proto and xla_data.proto, so that a wrong one in
 * merge/hlo/schema.h fails the tests. */
#include "tests/support/hlo_builder.h"

#include "proto/wire_write.h"

/* Returns where it stopped: at the end of the text, or of the enclosing message. */
static const char *put_fields(GString *out, const char *text)
{
    while (*(text += strspn(text, " ")) && *text != '}') {
        char *rest;
        uint32_t number = strtoul(text, &rest, 10);
        g_assert(number && (*rest == '{' || *rest == ':'));
        if (*rest == '{') {
            g_autoptr(GString) inner = g_string_new("");
            text = put_fields(inner, rest + 1);
            g_assert(*text == '}');
            text++;
            wire_put_bytes(out, number, inner->str, inner->len);
        } else if (rest[1] == '\'') {
            size_t size = strcspn(rest + 2, "'");
            wire_put_bytes(out, number, rest + 2, size);
            text = rest + size + 3;
        } else {
            wire_put_number(out, number, strtoll(rest + 1, &rest, 10));
            text = rest;
        }
    }
    return text;
}

Wire encode_fields(Arena *arena, const char *text)
{
    g_autoptr(GString) out = g_string_new("");
    const char *rest = put_fields(out, text);
    g_assert(!*rest);
    return wire_over(arena_copy(arena, out->str, out->len), out->len);
}

/* From "f32[4,8]". Returns what follows it. */
static const char *add_array(GString *fields, const char *text)
{
    static const char *const types[] = {
        [2] = "s8[", [4] = "s32[", [11] = "f32[", [12] = "f64[", [16] = "bf16[", [21] = "s4["};
    size_t type = 0;
    while (!types[type] || !g_str_has_prefix(text, types[type]))
        g_assert_cmpuint(++type, <, G_N_ELEMENTS(types));
    g_string_append_printf(fields, "2:%zu", type);
    char *rest = strchr(text, '[');
    while (g_ascii_isdigit(rest[1]) && *rest != ']')
        g_string_append_printf(fields, " 3:%ld", strtol(rest + 1, &rest, 10));
    return strchr(rest, ']') + 1;
}

static void add_shape(GString *fields, const char *text)
{
    if (*text != '(') {
        add_array(fields, text);
        return;
    }
    g_string_append(fields, "2:13");
    while (*text != ')') {
        text = add_array(g_string_append(fields, " 4{"), text + 1);
        g_string_append_c(fields, '}');
    }
}

/* Of the latest line before `line` that defines the name. */
static size_t id_of(char **lines, size_t line, const char *name)
{
    size_t size = strlen(name);
    while (line--)
        if (g_str_has_prefix(lines[line], name) && strchr(" :", lines[line][size]))
            return line + 1;
    g_error("%s is not defined", name);
}

static void add_instruction(GString *fields, char **lines, size_t line)
{
    enum { NAME = 1, SHAPE, OPCODE, OPERANDS, CALLEE, FURTHER, PARTS };
    g_auto(GStrv) parts = g_regex_split_simple(
        "^(\\w+) = (\\S+) ([\\w-]+)\\((.*?)\\)(?: calls=(\\w+))?(.*)", lines[line], 0, 0);
    g_assert_cmpuint(g_strv_length(parts), >=, PARTS);
    g_string_append_printf(fields, " 2{1:'%s' 2:'%s' 35:%zu 3{", parts[NAME], parts[OPCODE],
                           line + 1);
    add_shape(fields, parts[SHAPE]);
    g_string_append_c(fields, '}');
    g_auto(GStrv) operands = g_strsplit(parts[OPERANDS], ", ", 0);
    for (char **operand = operands; *operand; operand++)
        g_string_append_printf(fields, " 36:%zu", id_of(lines, line, *operand));
    if (*parts[CALLEE])
        g_string_append_printf(fields, " 38:%zu", id_of(lines, line, parts[CALLEE]));
    g_string_append_printf(fields, "%s}", parts[FURTHER]);
}

Wire encode_hlo(Arena *arena, const char *program, const char *module_fields,
                const char *proto_fields)
{
    g_auto(GStrv) lines = g_strsplit(program, "\n", 0);
    g_autoptr(GString) fields = g_string_new("1{1:'module'");
    size_t entry = 0;
    for (size_t line = 0; lines[line]; line++) {
        if (g_str_has_suffix(lines[line], ":")) {
            entry = line + 1;
            g_string_append_printf(fields, " 3{1:'%.*s' 5:%zu", (int)strlen(lines[line]) - 1,
                                   lines[line], entry);
            continue;
        }
        add_instruction(fields, lines, line);
        if (!lines[line + 1] || g_str_has_suffix(lines[line + 1], ":"))
            g_string_append_printf(fields, " 6:%zu}", line + 1);
    }
    g_string_append_printf(fields, " 6:%zu %s} %s", entry, module_fields, proto_fields);
    return encode_fields(arena, fields->str);
}
