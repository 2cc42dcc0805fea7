/* Appends one plane to a serialized XSpace, line by line, holding no more than its tables. */
#pragma once

#include "common/names.h"

typedef struct {
    GString *out;
    GString *tables, *stats; /* the plane's metadata, and the stats of what comes next */
    Index type_ids, stat_ids;
    size_t plane_start, line_start;
} PlaneWriter;

PlaneWriter plane_writer_open(GString *out, const char *name);
/* The plane takes the stats that were added since the last event or type. */
void plane_writer_close(PlaneWriter *plane);

/* Names, and the texts of plane_add_shared_text(), are known by their address. So they must last as
 * long as the writer. */
void plane_add_integer(PlaneWriter *plane, const char *name, int64_t value);
void plane_add_text(PlaneWriter *plane, const char *name, const char *text);
/* For a text that many events have. */
void plane_add_shared_text(PlaneWriter *plane, const char *name, const char *text);

/* The id of a type that the caller knows by `key`, or 0. */
uint32_t plane_find_type(const PlaneWriter *plane, uint64_t key);
/* This and an event take the stats that were added before them. */
uint32_t plane_add_type(PlaneWriter *plane, uint64_t key, const char *name);

void plane_open_line(PlaneWriter *plane, int64_t id, const char *name);
void plane_add_event(PlaneWriter *plane, uint32_t type, int64_t start_ps, int64_t duration_ps);
void plane_close_line(PlaneWriter *plane);
