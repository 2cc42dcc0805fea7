/* The gRPC framing, and the ProfileResponse inside it, must read the same however they are split.
 * The first byte of the input is the size of the parts. */
#include <stdlib.h>

#include "net/grpc/grpc.h"
#include "tests/fuzz/fuzz.h"
#include "worker/targets/grpc/profile_response.h"

enum { LIMIT = 1 << 16 };

typedef struct {
    ProfileResponseReader reader;
    char *trace;
    size_t trace_size, messages;
    bool failed;
} Reading;

static GrpcStatus on_piece(const uint8_t *data, size_t size, bool last, void *self)
{
    Reading *reading = self;
    if (!profile_response_read(&reading->reader, data, size, last))
        return GRPC_CANCELLED;
    reading->messages += last;
    return GRPC_OK;
}

static void read_in_parts(Reading *reading, const uint8_t *data, size_t size, size_t part)
{
    GrpcDeframer deframer = {LIMIT};
    reading->reader.trace = open_memstream(&reading->trace, &reading->trace_size);
    for (size_t at = 0; at < size && !reading->failed; at += part)
        reading->failed =
            grpc_deframe(&deframer, data + at, MIN(part, size - at), on_piece, reading) != GRPC_OK;
    fclose(reading->reader.trace);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    Reading whole = {0}, split = {0};
    read_in_parts(&whole, data + 1, size - 1, size);
    read_in_parts(&split, data + 1, size - 1, data[0] + 1);
    if (whole.failed != split.failed || whole.messages != split.messages ||
        whole.reader.empty_trace != split.reader.empty_trace ||
        whole.trace_size != split.trace_size ||
        memcmp(whole.trace, split.trace, whole.trace_size) != 0)
        abort();
    free(whole.trace);
    free(split.trace);
    return 0;
}
