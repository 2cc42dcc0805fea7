#include "worker/services/debug/event.h"

#include <inttypes.h>
#include <jansson.h>

#include "net/clock.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

enum {
    EVENT_WALL_TIME = WIRE_TAG(1, FIXED64),
    EVENT_GRAPH_DEF = WIRE_TAG(4, BYTES),
    EVENT_SUMMARY = WIRE_TAG(5, BYTES),
    EVENT_LOG_MESSAGE = WIRE_TAG(6, BYTES),
    LOG_TEXT = WIRE_TAG(2, BYTES),
    SUMMARY_VALUE = WIRE_TAG(1, BYTES),
    VALUE_NODE_NAME = WIRE_TAG(7, BYTES),
    VALUE_TENSOR = WIRE_TAG(8, BYTES),
    VALUE_METADATA = WIRE_TAG(9, BYTES),
    METADATA_PLUGIN = WIRE_TAG(1, BYTES),
    PLUGIN_NAME = WIRE_TAG(1, BYTES),
    PLUGIN_CONTENT = WIRE_TAG(2, BYTES),
    TENSOR_DTYPE = WIRE_TAG(1, VARINT),
    TENSOR_SHAPE = WIRE_TAG(2, BYTES),
    TENSOR_CONTENT = WIRE_TAG(4, BYTES),
    TENSOR_FLOATS = WIRE_TAG(5, BYTES),
    TENSOR_DOUBLES = WIRE_TAG(6, BYTES),
    SHAPE_DIMENSION = WIRE_TAG(2, BYTES),
    DIMENSION_SIZE = WIRE_TAG(1, VARINT),
};

/* Parsed JSON takes many times its size. A run's metadata lists every feed and fetch. */
enum { MAX_JSON_BYTES = 1 << 20 };

#define MAX_MICROSECONDS 4e15 /* the year 2096; sums of such times do not overflow */

/* The last field with the tag, or zeros. Clears `valid` if the message is malformed. */
static WireField find(Wire message, uint32_t tag, bool *valid)
{
    WireField field, found = {0};
    while (wire_next(&message, &field)) {
        if (field.tag == tag)
            found = field;
    }
    *valid &= wire_done(&message);
    return found;
}

static json_t *parse_json(Wire text)
{
    size_t size = wire_size(text);
    return size <= MAX_JSON_BYTES ? json_loadb((const char *)text.at, size, 0, NULL) : NULL;
}

static int64_t integer_or(const json_t *object, const char *name, int64_t fallback)
{
    const json_t *member = json_object_get(object, name);
    return json_is_integer(member) ? json_integer_value(member) : fallback;
}

/* NULL if it is too long or not text. */
static char *copy_name(Arena *arena, const void *text, size_t size)
{
    if (!size)
        return "";
    bool good = size <= DEBUG_MAX_NAME_BYTES && g_utf8_validate_len(text, size, NULL);
    return good ? arena_copy(arena, text, size) : NULL;
}

static void decode_run(Wire log_message, TfEvent *event)
{
    Wire text = find(log_message, LOG_TEXT, &event->valid).bytes;
    if (wire_done(&text) || *text.at != '{')
        return;
    g_autoptr(json_t) metadata = parse_json(text);
    event->kind = EVENT_RUN;
    event->valid &= metadata != NULL;
    event->step = integer_or(metadata, "global_step", -1);
    event->run_index = integer_or(metadata, "session_run_index", -1);
}

/* Takes the text up to the next vertical bar. */
static char *take_word(Arena *arena, Wire *rest)
{
    const uint8_t *start = rest->at, *bar = memchr(start, '|', wire_size(*rest));
    if (!bar)
        return NULL;
    rest->at = bar + 1;
    return copy_name(arena, start, bar - start);
}

static bool take_number(Arena *arena, Wire *rest, int64_t *number)
{
    const char *word = take_word(arena, rest);
    return word && g_ascii_string_to_signed(word, 10, 0, INT32_MAX, number, NULL);
}

/* HASH,DEVICE,MICROSECONDS|CHUNK|CHUNKS|BYTES */
static void decode_graph(Wire rest, Arena *arena, TfEvent *event)
{
    event->kind = EVENT_MALFORMED;
    event->identity = take_word(arena, &rest);
    if (!event->identity || !take_number(arena, &rest, &event->chunk) ||
        !take_number(arena, &rest, &event->chunks))
        return;
    event->kind = EVENT_GRAPH;
    event->content = rest;
    const char *first = strchr(event->identity, ','), *last = strrchr(event->identity, ',');
    event->device = first != last ? copy_name(arena, first + 1, last - first - 1) : NULL;
    event->valid &= event->device && event->chunk < event->chunks;
}

static void decode_type(Wire tensor, TensorType *type, bool *valid)
{
    type->dtype = find(tensor, TENSOR_DTYPE, valid).value;
    type->count = 1;
    Wire shape = find(tensor, TENSOR_SHAPE, valid).bytes;
    for (WireField field; *valid && wire_next(&shape, &field);) {
        if (field.tag != SHAPE_DIMENSION)
            continue;
        int64_t size = find(field.bytes, DIMENSION_SIZE, valid).value;
        *valid &= size >= 0 && type->rank < DEBUG_MAX_RANK &&
                  !__builtin_mul_overflow(type->count, size, &type->count);
        if (*valid)
            type->shape[type->rank++] = size;
    }
    *valid &= wire_done(&shape);
}

static void decode_tensor(Wire summary, Arena *arena, TfEvent *event)
{
    static const char our_plugin[] = "debugger";
    bool *valid = &event->valid;
    Wire value = find(summary, SUMMARY_VALUE, valid).bytes;
    Wire plugin = find(find(value, VALUE_METADATA, valid).bytes, METADATA_PLUGIN, valid).bytes;
    Wire name = find(plugin, PLUGIN_NAME, valid).bytes;
    if (wire_size(name) != strlen(our_plugin) || memcmp(name.at, our_plugin, wire_size(name)) != 0)
        return;

    Wire key = find(value, VALUE_NODE_NAME, valid).bytes;
    event->key = copy_name(arena, key.at, wire_size(key));
    event->kind = EVENT_MALFORMED;
    if (!event->key || !debug_watch_parse(arena, event->key, &event->watch))
        return;
    event->kind = EVENT_TENSOR;
    g_autoptr(json_t) facts = parse_json(find(plugin, PLUGIN_CONTENT, valid).bytes);
    const json_t *device = json_object_get(facts, "device");
    event->device = copy_name(arena, json_string_value(device), json_string_length(device));
    event->chunk = integer_or(facts, "chunkIndex", 0);
    event->chunks = MAX(1, integer_or(facts, "numChunks", 1));
    event->identity =
        arena_printf(arena, "%s %s %" PRId64, event->key, event->device ?: "", event->time_ns);

    WireField tensor = find(value, VALUE_TENSOR, valid);
    decode_type(tensor.bytes, &event->type, valid);
    /* Python's make_tensor_proto() writes a scalar as a packed list, which has the same bytes. */
    const uint32_t holders[] = {TENSOR_CONTENT, TENSOR_FLOATS, TENSOR_DOUBLES};
    for (size_t i = 0; i < G_N_ELEMENTS(holders) && wire_done(&event->content); i++)
        event->content = find(tensor.bytes, holders[i], valid).bytes;
    *valid &=
        facts && tensor.tag && event->device && event->chunk >= 0 && event->chunk < event->chunks;
}

void tf_event_decode(Wire message, Arena *arena, TfEvent *event)
{
    *event = (TfEvent){EVENT_FOREIGN, .valid = true, .watch = PODPROF__DEBUG_WATCH__INIT};
    /* Debug ops put microseconds in a field that is meant for seconds. */
    double microseconds = wire_double(find(message, EVENT_WALL_TIME, &event->valid).value);
    if (microseconds > 0 && microseconds < MAX_MICROSECONDS)
        event->time_ns = (int64_t)microseconds * MICROSECOND;

    WireField graph = find(message, EVENT_GRAPH_DEF, &event->valid);
    WireField summary = find(message, EVENT_SUMMARY, &event->valid);
    if (graph.tag)
        decode_graph(graph.bytes, arena, event);
    else if (summary.tag)
        decode_tensor(summary.bytes, arena, event);
    else
        decode_run(find(message, EVENT_LOG_MESSAGE, &event->valid).bytes, event);
    event->valid &= event->kind != EVENT_MALFORMED;
}
