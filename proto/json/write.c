#include "proto/json/json.h"

#include <math.h>

#include "common/file.h"
#include "proto/reflect.h"
#include "proto/upstream/packed.pb-c.h"

typedef struct {
    FILE *stream;
    JsonStyle style;
    int depth;
} Writer;

static bool is_plain(unsigned char c)
{
    return c >= 0x20 && c < 0x7f && c != '"' && c != '\\' && c != '<';
}

void json_write_string(FILE *stream, const char *text, size_t size)
{
    const char *end = text + size;
    putc_unlocked('"', stream);
    while (text < end) {
        if (is_plain(*text)) {
            putc_unlocked(*text++, stream);
            continue;
        }
        gunichar c = *text ? g_utf8_get_char_validated(text, end - text) : 0;
        bool valid = g_unichar_validate(c);
        const char *next = valid ? g_utf8_next_char(text) : text + 1;
        if (c == '"' || c == '\\')
            fprintf(stream, "\\%c", c);
        else if (!valid || c < 0xa0)
            fprintf(stream, "\\u%04x", valid ? c : 0xfffd);
        else
            fwrite_unlocked(text, 1, next - text, stream);
        text = next;
    }
    putc_unlocked('"', stream);
}

/* With at least `width` digits. printf() would take most of the time that a large result takes. */
static void write_digits(FILE *stream, uint64_t value, int width)
{
    char digits[20];
    int count = 0;
    for (; value || count < width; value /= 10)
        digits[count++] = '0' + value % 10;
    while (count)
        putc_unlocked(digits[--count], stream);
}

/* Picoseconds given as microseconds, which most figures are, have six decimals exactly. */
static bool write_millionths(FILE *stream, double value)
{
    enum { MILLION = 1000000, DECIMALS = 6 };
    if (!(value >= 0 && value < 1e9))
        return false;
    uint64_t millionths = llround(value * MILLION), fraction = millionths % MILLION;
    if ((double)millionths / MILLION != value)
        return false;
    write_digits(stream, millionths / MILLION, 1);
    if (!fraction)
        return true;
    int decimals = DECIMALS;
    for (; fraction % 10 == 0; fraction /= 10)
        decimals--;
    putc_unlocked('.', stream);
    write_digits(stream, fraction, decimals);
    return true;
}

void json_write_double(FILE *stream, double value)
{
    if (isnan(value))
        fputs("\"NaN\"", stream);
    else if (isinf(value))
        fputs(value > 0 ? "\"Infinity\"" : "\"-Infinity\"", stream);
    else if (!write_millionths(stream, value))
        fprintf(stream, "%.15g", value);
}

static void start_line(const Writer *writer)
{
    if (writer->style == JSON_OWN)
        fprintf(writer->stream, "\n%*s", writer->depth * 2, "");
}

static void start_item(const Writer *writer, size_t position)
{
    if (position)
        putc_unlocked(',', writer->stream);
    start_line(writer);
}

static void open_bracket(Writer *writer, char bracket)
{
    putc_unlocked(bracket, writer->stream);
    writer->depth++;
}

static void close_bracket(Writer *writer, char bracket, size_t items)
{
    writer->depth--;
    if (items)
        start_line(writer);
    putc_unlocked(bracket, writer->stream);
}

static void write_colon(const Writer *writer)
{
    putc_unlocked(':', writer->stream);
    if (writer->style == JSON_OWN)
        putc_unlocked(' ', writer->stream);
}

static void write_name(const Writer *writer, const char *name)
{
    putc_unlocked('"', writer->stream);
    for (; *name; name++) {
        bool joins_words = *name == '_' && name[1] && writer->style == JSON_PROTO3;
        putc_unlocked(joins_words ? g_ascii_toupper(*++name) : *name, writer->stream);
    }
    putc_unlocked('"', writer->stream);
    write_colon(writer);
}

static void write_integer(const Writer *writer, uint64_t bits, bool is_signed, bool quoted)
{
    bool negative = is_signed && (int64_t)bits < 0;
    if (quoted)
        putc_unlocked('"', writer->stream);
    if (negative)
        putc_unlocked('-', writer->stream);
    write_digits(writer->stream, negative ? -bits : bits, 1);
    if (quoted)
        putc_unlocked('"', writer->stream);
}

static void write_enum(const Writer *writer, const ProtobufCEnumDescriptor *type, int number)
{
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(type, number);
    if (!value) {
        fprintf(writer->stream, "%d", number);
        return;
    }
    g_autofree char *lower = writer->style == JSON_OWN ? g_ascii_strdown(value->name, -1) : NULL;
    fprintf(writer->stream, "\"%s\"", lower ? lower : value->name);
}

static void write_message(Writer *writer, const ProtobufCMessage *message);

static void write_value(Writer *writer, const ProtobufCFieldDescriptor *field, const void *value,
                        bool is_key)
{
    bool quote_wide = is_key || writer->style == JSON_PROTO3;
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        write_integer(writer, *(const int32_t *)value, true, is_key);
        break;
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        write_integer(writer, *(const uint32_t *)value, false, is_key);
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_SFIXED64:
        write_integer(writer, *(const uint64_t *)value, true, quote_wide);
        break;
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
        write_integer(writer, *(const uint64_t *)value, false, quote_wide);
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        json_write_double(writer->stream, *(const float *)value);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        json_write_double(writer->stream, *(const double *)value);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        fputs_unlocked(*(const protobuf_c_boolean *)value ? "true" : "false", writer->stream);
        break;
    case PROTOBUF_C_TYPE_ENUM:
        write_enum(writer, field->descriptor, *(const int *)value);
        break;
    case PROTOBUF_C_TYPE_STRING: {
        const char *text = *(char *const *)value ?: "";
        json_write_string(writer->stream, text, strlen(text));
        break;
    }
    case PROTOBUF_C_TYPE_BYTES: {
        const ProtobufCBinaryData *bytes = value;
        g_autofree char *encoded = g_base64_encode(bytes->data, bytes->len);
        fprintf(writer->stream, "\"%s\"", encoded);
        break;
    }
    case PROTOBUF_C_TYPE_MESSAGE:
        write_message(writer, *(ProtobufCMessage *const *)value);
        break;
    }
}

static bool is_map(const ProtobufCFieldDescriptor *field)
{
    const ProtobufCMessageDescriptor *type = field->descriptor;
    return field->type == PROTOBUF_C_TYPE_MESSAGE && type->n_fields == 2 &&
           g_str_equal(type->fields[0].name, "key") && g_str_has_suffix(type->name, "Entry");
}

static void write_map_entry(Writer *writer, const ProtobufCMessage *entry)
{
    const ProtobufCFieldDescriptor *key = &entry->descriptor->fields[0], *value = key + 1;
    write_value(writer, key, reflect_member(entry, key->offset), true);
    write_colon(writer);
    write_value(writer, value, reflect_member(entry, value->offset), false);
}

static void write_repeated(Writer *writer, const ProtobufCMessage *message,
                           const ProtobufCFieldDescriptor *field)
{
    size_t count = *(size_t *)reflect_member(message, field->quantifier_offset);
    const char *item = *(char **)reflect_member(message, field->offset);
    bool map = is_map(field);
    open_bracket(writer, map ? '{' : '[');
    for (size_t i = 0; i < count; i++, item += reflect_value_size(field)) {
        start_item(writer, i);
        if (map)
            write_map_entry(writer, *(ProtobufCMessage *const *)item);
        else
            write_value(writer, field, item, false);
    }
    close_bracket(writer, map ? '}' : ']', count);
}

static bool is_present(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *(uint32_t *)reflect_member(message, field->quantifier_offset) == field->id;
    return field->label == PROTOBUF_C_LABEL_REPEATED || field->type != PROTOBUF_C_TYPE_MESSAGE ||
           *(void **)reflect_member(message, field->offset);
}

static void write_message(Writer *writer, const ProtobufCMessage *message)
{
    size_t written = 0;
    open_bracket(writer, '{');
    if (message && message->descriptor == &xprof__packed__descriptor) {
        const Xprof__Packed *packed = (const Xprof__Packed *)message;
        start_item(writer, written++);
        write_name(writer, "@type");
        json_write_string(writer->stream, packed->type_url, strlen(packed->type_url));
        message = &packed->value->base;
    }
    for (unsigned i = 0; message && i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (!is_present(message, field))
            continue;
        start_item(writer, written++);
        write_name(writer, field->name);
        if (field->label == PROTOBUF_C_LABEL_REPEATED)
            write_repeated(writer, message, field);
        else
            write_value(writer, field, reflect_member(message, field->offset), false);
    }
    close_bracket(writer, '}', written);
}

void json_write_message(FILE *stream, const void *message, JsonStyle style)
{
    write_message(&(Writer){stream, style, 0}, message);
    putc_unlocked('\n', stream);
}

typedef struct {
    const void *message;
    JsonStyle style;
} Document;

static bool write_document(FILE *stream, void *context, G_GNUC_UNUSED GError **error)
{
    const Document *document = context;
    json_write_message(stream, document->message, document->style);
    return true;
}

bool json_save_message(const char *path, const void *message, JsonStyle style, GError **error)
{
    return file_write(path, write_document, &(Document){message, style}, error);
}
