/* The limits of the debug service, and the way into its messages. */
#pragma once

#include "proto/message.h"
#include "proto/podprof/debug.pb-c.h"

#define DEBUG_SERVICE "debug"

enum {
    DEBUG_FORMAT = 1,
    DEBUG_MAX_NAME_BYTES = 1024, /* node, device and debug op */
    DEBUG_MAX_RANK = 254,        /* as in TensorFlow */
    DEBUG_MAX_VALUES = 64,       /* a larger tensor keeps only its statistics */
    DEBUG_MAX_WATCHES = 1024,    /* on one host */
    DEBUG_MAX_LISTED = 50000,
};

typedef Podprof__DebugAnswer DebugAnswer;
typedef Podprof__DebugCounts DebugCounts;
typedef Podprof__DebugEvent DebugEvent;
typedef Podprof__DebugGraph DebugGraph;
typedef Podprof__DebugHost DebugHost;
typedef Podprof__DebugItem DebugItem;
typedef Podprof__DebugOrder DebugOrder;
typedef Podprof__DebugReport DebugReport;
typedef Podprof__DebugRequest DebugRequest;
typedef Podprof__DebugWatch DebugWatch;

/* Short names for generated constants: DEBUG_HOST(READY). */
#define DEBUG_ITEM(name) PODPROF__DEBUG_ITEM__KIND_##name
#define DEBUG_WATCH(name) PODPROF__DEBUG_WATCH__STATE__##name
#define DEBUG_REQUEST(name) PODPROF__DEBUG_REQUEST__KIND__##name
#define DEBUG_HOST(name) PODPROF__DEBUG_HOST__STATE__##name

/* Unpacks a message that starts with `format`, and refuses other formats than ours. */
void *debug_unpack(Arena *arena, const ProtobufCMessageDescriptor *type,
                   ProtobufCBinaryData payload, GError **error);

/* Splits NODE:SLOT:OP, which is how TensorFlow names a watch. Leaves the state alone. */
bool debug_watch_parse(Arena *arena, const char *key, DebugWatch *watch);

/* As graphs are named. */
char *debug_checksum(Arena *arena, GByteArray *graph);
