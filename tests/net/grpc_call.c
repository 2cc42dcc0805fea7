/* grpc_call HOST:PORT METHOD <REQUEST >RESPONSE: one call to ProfilerService. The exit code is the
 * gRPC status, whose text goes to stderr. */
#include "net/grpc/client.h"
#include "net/loop.h"
#include "net/profiler/server.h"
#include "proto/message.h"

static GrpcStatus on_piece(const uint8_t *data, size_t size, G_GNUC_UNUSED bool last,
                           G_GNUC_UNUSED void *context)
{
    return fwrite(data, 1, size, stdout) == size ? GRPC_OK : GRPC_CANCELLED;
}

static void on_done(const GrpcResult *result, void *status)
{
    fputs(result->message, stderr);
    *(GrpcStatus *)status = result->end == GRPC_CALL_ANSWERED ? result->status : GRPC_UNKNOWN;
}

int main(int argc, char **argv)
{
    g_assert(argc == 3);
    g_autoptr(Arena) arena = arena_new();
    uint8_t request[BUFSIZ];
    size_t size = fread(request, 1, sizeof request, stdin);
    /* Fields that a message type does not know are passed through. */
    const ProtobufCMessageDescriptor *type = g_str_equal(argv[2], "Terminate")
                                                 ? &xprof__terminate_request__descriptor
                                                 : &xprof__profile_request__descriptor;
    GrpcStatus status = GRPC_UNKNOWN;
    g_autoptr(Loop) loop = loop_new();
    const GrpcCallSpec spec = {resolver_new(loop, argv[1]),
                               arena_printf(arena, PROFILER_SERVICE "%s", argv[2]),
                               message_unpack(arena, type, request, size),
                               .response = on_piece,
                               .done = on_done,
                               .context = &status};
    grpc_call_start(loop, &spec);
    event_base_dispatch(loop);
    resolver_free(spec.server);
    return status;
}
