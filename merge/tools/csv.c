#include "merge/tools/csv.h"

#include <inttypes.h>

#include "common/text.h"
#include "proto/reflect.h"

typedef struct {
    FILE *stream;
    size_t column;
} Row;

static void write_text(FILE *stream, const char *raw)
{
    putc('"', stream);
    g_autofree char *printable = text_printable_lines(raw);
    const char *text = printable;
    char first = text[strspn(text, " ")];
    if (first && strchr("=+-@\t\r\n", first))
        putc('\'', stream);
    for (; *text; text++) {
        if (*text == '"')
            putc('"', stream);
        putc(*text, stream);
    }
    putc('"', stream);
}

static void write_value(FILE *stream, ProtobufCType type, const void *value)
{
    switch (type) {
    case PROTOBUF_C_TYPE_STRING:
        write_text(stream, *(char *const *)value);
        break;
    case PROTOBUF_C_TYPE_BOOL:
        fputs(*(const protobuf_c_boolean *)value ? "true" : "false", stream);
        break;
    case PROTOBUF_C_TYPE_UINT32:
        fprintf(stream, "%" PRIu32, *(const uint32_t *)value);
        break;
    case PROTOBUF_C_TYPE_INT64:
        fprintf(stream, "%" PRId64, *(const int64_t *)value);
        break;
    case PROTOBUF_C_TYPE_UINT64:
        fprintf(stream, "%" PRIu64, *(const uint64_t *)value);
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        fprintf(stream, "%g", *(const float *)value);
        break;
    case PROTOBUF_C_TYPE_DOUBLE:
        fprintf(stream, "%.15g", *(const double *)value);
        break;
    default:
        g_assert_not_reached();
    }
}

static void start_cell(Row *row)
{
    if (row->column++)
        putc(',', row->stream);
}

static void write_header(Row *row, const ProtobufCMessageDescriptor *type, const char *parent)
{
    for (const ProtobufCFieldDescriptor *field = type->fields;
         field != type->fields + type->n_fields; field++) {
        if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            write_header(row, field->descriptor, field->name);
            continue;
        }
        start_cell(row);
        fprintf(row->stream, "%s%s%s", parent, *parent ? "_" : "", field->name);
    }
}

/* An absent message gives empty cells. */
static void write_cells(Row *row, const ProtobufCMessageDescriptor *type, const void *message)
{
    for (const ProtobufCFieldDescriptor *field = type->fields;
         field != type->fields + type->n_fields; field++) {
        const char *values = message ? reflect_member(message, field->offset) : NULL;
        if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
            write_cells(row, field->descriptor, values ? *(void *const *)values : NULL);
            continue;
        }
        start_cell(row);
        size_t count = values != NULL;
        if (values && field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(size_t *)reflect_member(message, field->quantifier_offset);
            values = *(char *const *)values;
        }
        for (size_t i = 0; i < count; i++) {
            fputs(i ? "x" : "", row->stream);
            write_value(row->stream, field->type, values + i * reflect_value_size(field));
        }
    }
}

void csv_write(FILE *stream, const ProtobufCMessageDescriptor *type, void *const *rows,
               size_t count)
{
    write_header(&(Row){stream}, type, "");
    fputs("\r\n", stream);
    for (size_t i = 0; i < count; i++) {
        write_cells(&(Row){stream}, type, rows[i]);
        fputs("\r\n", stream);
    }
}
