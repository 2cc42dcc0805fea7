#include "net/control/debug.h"

#include <inttypes.h>

#include "common/file.h"
#include "proto/wire.h"

void *debug_unpack(Arena *arena, const ProtobufCMessageDescriptor *type,
                   ProtobufCBinaryData payload, GError **error)
{
    Wire wire = wire_over(payload.data, payload.len);
    WireField format;
    if (!wire_next(&wire, &format) || format.tag != WIRE_TAG(1, VARINT) ||
        format.value != DEBUG_FORMAT) {
        fail(error, "a debug message is not in format %d; run the same podprof everywhere",
             DEBUG_FORMAT);
        return NULL;
    }
    void *message = message_unpack(arena, type, payload.data, payload.len);
    if (!message)
        fail(error, "a debug message is malformed; run the same podprof everywhere");
    return message;
}

bool debug_watch_parse(Arena *arena, const char *key, DebugWatch *watch)
{
    char *node = arena_strdup(arena, key);
    char *op = strrchr(node, ':');
    char *slot = op ? memrchr(node, ':', op - node) : NULL;
    if (!slot || strlen(key) > DEBUG_MAX_NAME_BYTES || !g_utf8_validate(key, -1, NULL))
        return false;
    *slot++ = *op++ = '\0';
    gint64 number;
    if (!*op || !g_ascii_string_to_signed(slot, 10, -1, INT32_MAX, &number, NULL))
        return false;
    watch->node = node;
    watch->output_slot = number;
    watch->debug_op = op;
    return true;
}

char *debug_checksum(Arena *arena, GByteArray *graph)
{
    g_autoptr(GBytes) view = g_bytes_new_static(graph->data, graph->len);
    return arena_printf(arena, "%016" PRIx64, file_checksum(view));
}
