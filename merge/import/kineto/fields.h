/* The values of one JSON object that the importer has a use for, and what it makes of them. */
#pragma once

#include "merge/import/kineto/recording.h"

typedef enum { IN_HEADER, IN_DEVICE, IN_DISTRIBUTED, IN_EVENT, IN_ARGS, IN_OTHER } Scope;

typedef enum {
    AS_NOTHING,
    AS_TEXT,   /* a position in Recording.texts */
    AS_LETTER, /* the first byte of a string */
    /* Those that take numbers come last. */
    AS_INTEGER, /* also a boolean, or the digits in a string like "stream 7" */
    AS_TIME,    /* microseconds in the file, and nanoseconds here */
    AS_PRODUCT, /* of the numbers in a list, or in the first list inside it */
    AS_EXTENT,  /* a list of three numbers, into `extents` */
} Reading;

/* clang-format off */
#define FIELDS(X) \
    X(EVENTS, IN_HEADER, "traceEvents", AS_NOTHING) \
    X(DEVICES, IN_HEADER, "deviceProperties", AS_NOTHING) \
    X(DISTRIBUTED, IN_HEADER, "distributedInfo", AS_NOTHING) \
    X(BASE_TIME, IN_HEADER, "baseTimeNanoseconds", AS_INTEGER) \
    X(HOSTNAME, IN_HEADER, "host_name", AS_TEXT) \
    X(RANK, IN_DISTRIBUTED, "rank", AS_INTEGER) \
    X(WORLD_SIZE, IN_DISTRIBUTED, "world_size", AS_INTEGER) \
    X(GROUP_COUNT, IN_DISTRIBUTED, "pg_count", AS_INTEGER) \
    X(DEVICE_ID, IN_DEVICE, "id", AS_INTEGER) \
    X(DEVICE_NAME, IN_DEVICE, "name", AS_TEXT) \
    X(MAJOR, IN_DEVICE, "computeMajor", AS_INTEGER) \
    X(MINOR, IN_DEVICE, "computeMinor", AS_INTEGER) \
    X(MULTIPROCESSORS, IN_DEVICE, "numSms", AS_INTEGER) \
    X(PHASE, IN_EVENT, "ph", AS_LETTER) \
    X(CATEGORY, IN_EVENT, "cat", AS_TEXT) \
    X(NAME, IN_EVENT, "name", AS_TEXT) \
    X(PID, IN_EVENT, "pid", AS_INTEGER) \
    X(TID, IN_EVENT, "tid", AS_INTEGER) \
    X(START, IN_EVENT, "ts", AS_TIME) \
    X(DURATION, IN_EVENT, "dur", AS_TIME) \
    X(ARGS, IN_EVENT, "args", AS_NOTHING) \
    X(GIVEN_NAME, IN_ARGS, "name", AS_TEXT) \
    X(FINISHED, IN_ARGS, "finished", AS_INTEGER) \
    X(CORRELATION, IN_ARGS, "correlation", AS_INTEGER) \
    X(SEQUENCE, IN_ARGS, "Sequence number", AS_INTEGER) \
    X(DEVICE, IN_ARGS, "device", AS_INTEGER) \
    X(REGISTERS, IN_ARGS, "registers per thread", AS_INTEGER) \
    X(SHARED_MEMORY, IN_ARGS, "shared memory", AS_INTEGER) \
    X(OCCUPANCY, IN_ARGS, "est. achieved occupancy %", AS_INTEGER) \
    X(GRID, IN_ARGS, "grid", AS_EXTENT) \
    X(BLOCK, IN_ARGS, "block", AS_EXTENT) \
    X(COLLECTIVE, IN_ARGS, "Collective name", AS_TEXT) \
    X(GROUP, IN_ARGS, "Process Group Name", AS_TEXT) \
    X(GROUP_DESCRIPTION, IN_ARGS, "Process Group Description", AS_TEXT) \
    X(GROUP_SIZE, IN_ARGS, "Group size", AS_INTEGER) \
    X(ELEMENTS, IN_ARGS, "In msg nelems", AS_INTEGER) \
    X(ELEMENT_TYPE, IN_ARGS, "dtype", AS_TEXT) \
    X(INPUT_ELEMENTS, IN_ARGS, "Input Dims", AS_PRODUCT) \
    X(INPUT_TYPE, IN_ARGS, "Input type", AS_TEXT) \
    X(BYTES, IN_ARGS, "Bytes", AS_INTEGER) \
    X(ADDRESS, IN_ARGS, "Addr", AS_INTEGER) \
    X(ALLOCATED, IN_ARGS, "Total Allocated", AS_INTEGER) \
    X(RESERVED, IN_ARGS, "Total Reserved", AS_INTEGER) \
    X(MEMORY_DEVICE, IN_ARGS, "Device Id", AS_INTEGER)
/* clang-format on */

#define FIELD_ENUMERATOR(field, scope, key, reading) FIELD_##field,
typedef enum { FIELD_OTHER, FIELDS(FIELD_ENUMERATOR) FIELD_COUNT } Field;

typedef struct {
    const char *key;
    uint8_t size, scope, reading;
} FieldEntry;

extern const FieldEntry field_table[FIELD_COUNT];

typedef struct {
    uint64_t present; /* a bit for each Field */
    int64_t values[FIELD_COUNT];
    int64_t extents[2][3]; /* of the grid and the block */
} Fields;

static inline bool fields_have(const Fields *fields, Field field)
{
    return fields->present >> field & 1;
}

static inline void fields_set(Fields *fields, Field field, int64_t value)
{
    fields->values[field] = value;
    fields->present |= UINT64_C(1) << field;
}

static inline int64_t fields_get(const Fields *fields, Field field, int64_t otherwise)
{
    return fields_have(fields, field) ? fields->values[field] : otherwise;
}

/* Adds objects to a recording. All zeros but for `recording` is a new one. */
typedef struct {
    Recording *recording;
    Index tracks, shapes;
    uint32_t last_track;
    VEC(uint8_t) categories; /* by text: what it means as a `cat`, plus one, or 0 until asked */
} Recorder;

void recorder_add_event(Recorder *recorder, const Fields *event);
void recorder_add_device(Recorder *recorder, const Fields *device);
void recorder_add_header(Recorder *recorder, const Fields *header);
/* For an event that invalid JSON broke off after these fields. */
void recorder_add_broken_event(Recorder *recorder, const Fields *event);
void recorder_clear(Recorder *recorder);
