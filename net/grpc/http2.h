/* One cleartext HTTP/2 connection: an nghttp2 session joined to a socket on an event loop.
 * The handlers run inside nghttp2, so they may queue frames but not free the connection. */
#pragma once

#include <event2/event.h>
#include <nghttp2/nghttp2.h>

#include "common/error.h"

typedef struct Http2 Http2;

typedef struct {
    void (*header)(void *context, int32_t stream, const char *name, const char *value);
    void (*data)(void *context, int32_t stream, const uint8_t *data, size_t size);
    /* The peer has finished a block of headers, or its side of the stream, or both. */
    void (*progress)(void *context, int32_t stream, bool peer_finished);
    void (*stream_closed)(void *context, int32_t stream);
    /* Runs outside nghttp2, and must free the connection. `system_error` is 0 for an orderly end
     * and EPROTO if the peer does not speak HTTP/2. */
    void (*closed)(void *context, int system_error);
} Http2Handlers;

/* Takes over a connected, non-blocking socket. */
Http2 *http2_new(struct event_base *base, int fd, bool server, const Http2Handlers *handlers,
                 void *context);
void http2_free(Http2 *connection);

/* For queueing frames, which go out when the loop next turns. */
nghttp2_session *http2_submit(Http2 *connection);

/* nghttp2 copies both strings when the header is submitted. */
static inline nghttp2_nv http2_header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}
