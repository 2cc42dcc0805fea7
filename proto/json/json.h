/* Protobuf messages as JSON. A message named ...Entry with the fields key and value is a map. */
#pragma once

#include "proto/message.h"

typedef enum {
    /* Tool output, in the proto3 mapping: lowerCamelCase, 64-bit integers as strings. */
    JSON_PROTO3,
    /* podprof's own files: snake_case, plain numbers, enum names in lower case, indented. */
    JSON_OWN,
} JsonStyle;

/* Default values are printed; absent sub-messages are not. Ends with a newline. */
void json_write_message(FILE *stream, const void *message, JsonStyle style);
bool json_save_message(const char *path, const void *message, JsonStyle style, GError **error);

/* Reads what JSON_OWN wrote, into `arena`. Unknown members are ignored; maps and bytes are not
 * supported. */
void *json_load_message(Arena *arena, const ProtobufCMessageDescriptor *type, const char *path,
                        GError **error);

/* For writers that stream JSON by hand. Bad UTF-8 becomes U+FFFD, and `<` is escaped so that the
 * output can sit inside an HTML script element. Non-finite numbers become strings. */
void json_write_string(FILE *stream, const char *text, size_t size);
void json_write_double(FILE *stream, double value);
