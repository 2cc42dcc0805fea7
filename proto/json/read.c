#include "proto/json/json.h"

#include <jansson.h>

#include "proto/reflect.h"

static void *read_message(Arena *arena, const ProtobufCMessageDescriptor *type, json_t *object,
                          GError **error);

static bool read_enum(const ProtobufCEnumDescriptor *type, json_t *json, int *number)
{
    for (unsigned i = 0; json_is_string(json) && i < type->n_values; i++) {
        if (g_ascii_strcasecmp(type->values[i].name, json_string_value(json)) == 0) {
            *number = type->values[i].value;
            return true;
        }
    }
    return false;
}

static bool read_scalar(Arena *arena, const ProtobufCFieldDescriptor *field, json_t *json,
                        void *value)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        *(char **)value = arena_strdup(arena, json_string_value(json) ?: "");
        return json_is_string(json);
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)value = json_is_true(json);
        return json_is_boolean(json);
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)value = json_number_value(json);
        return json_is_number(json);
    case PROTOBUF_C_TYPE_ENUM:
        return read_enum(field->descriptor, json, value);
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_UINT32:
        *(uint32_t *)value = json_integer_value(json);
        return json_is_integer(json) && json_integer_value(json) == *(int32_t *)value;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        *(int64_t *)value = json_integer_value(json);
        return json_is_integer(json);
    default:
        return false;
    }
}

static bool read_value(Arena *arena, const ProtobufCFieldDescriptor *field, json_t *json,
                       void *value, GError **error)
{
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return (*(void **)value = read_message(arena, field->descriptor, json, error));
    return read_scalar(arena, field, json, value) ||
           fail(error, "\"%s\" has a value of the wrong kind", field->name);
}

static bool read_field(Arena *arena, const ProtobufCFieldDescriptor *field, json_t *json,
                       void *message, GError **error)
{
    void *member = reflect_member(message, field->offset);
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        *(uint32_t *)reflect_member(message, field->quantifier_offset) = field->id;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return read_value(arena, field, json, member, error);
    if (!json_is_array(json))
        return fail(error, "\"%s\" is not a list", field->name);

    size_t *count = reflect_member(message, field->quantifier_offset);
    size_t size = reflect_value_size(field);
    char **items = member;
    for (; *count < json_array_size(json); ++*count) {
        *items = message_make_room(arena, *items, *count, size);
        if (!read_value(arena, field, json_array_get(json, *count), *items + *count * size, error))
            return false;
    }
    return true;
}

static void *read_message(Arena *arena, const ProtobufCMessageDescriptor *type, json_t *object,
                          GError **error)
{
    if (!json_is_object(object)) {
        fail(error, "a %s is not a JSON object", type->short_name);
        return NULL;
    }
    void *message = message_new(arena, type);
    for (unsigned i = 0; i < type->n_fields; i++) {
        json_t *json = json_object_get(object, type->fields[i].name);
        if (json && !json_is_null(json) &&
            !read_field(arena, &type->fields[i], json, message, error))
            return NULL;
    }
    return message;
}

void *json_load_message(Arena *arena, const ProtobufCMessageDescriptor *type, const char *path,
                        GError **error)
{
    json_error_t problem;
    json_auto_t *json = json_load_file(path, 0, &problem);
    if (!json) {
        fail(error, "%s, line %d: %s", path, MAX(problem.line, 1), problem.text);
        return NULL;
    }
    void *message = read_message(arena, type, json, error);
    if (!message)
        g_prefix_error(error, "%s: ", path);
    return message;
}
