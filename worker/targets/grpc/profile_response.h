/* Reads a ProfileResponse as it arrives, passing an inline trace on without holding it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { PROFILE_RESPONSE_HEADER_SIZE = 20 }; /* two varints at their longest */

/* Start with only `trace` set. Write errors show in ferror(trace). */
typedef struct {
    FILE *trace;
    uint64_t trace_size;
    bool empty_trace;

    uint8_t header[PROFILE_RESPONSE_HEADER_SIZE]; /* the next field's tag, and value or length */
    size_t header_size;
    uint64_t remaining; /* of the present field's bytes */
    bool in_trace;
} ProfileResponseReader;

/* False if the message is malformed. `last` marks its end. */
bool profile_response_read(ProfileResponseReader *reader, const uint8_t *data, size_t size,
                           bool last);
