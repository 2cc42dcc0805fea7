#include <unistd.h>

#include "net/grpc/http2.h"
#include "net/grpc/server.h"
#include "net/tcp.h"
#include "tests/support/testing.h"

enum { LIMIT = 100 << 10, NO_STATUS = -1 };

/* A server that echoes, and a client that can send it any bytes at any time. */
typedef struct {
    struct event_base *base;
    GrpcServer *server;
    int cancelled;
    Http2 *client;
    int32_t stream;
    struct evbuffer *sending, *received;
    bool half_close;
    int status;
} Pair;

static void echo(GrpcStream *stream, const uint8_t *data, size_t size, G_GNUC_UNUSED void *pair)
{
    g_autoptr(GrpcBody) body = grpc_body_new(NULL);
    evbuffer_add(body, data, size);
    grpc_stream_send(stream, body);
}

static void finish(GrpcStream *stream, G_GNUC_UNUSED void *pair)
{
    grpc_stream_finish(stream, GRPC_OK, NULL);
}

static void count_cancelled(G_GNUC_UNUSED GrpcStream *stream, void *pair)
{
    ((Pair *)pair)->cancelled++;
}

static void on_header(void *pair, G_GNUC_UNUSED int32_t id, const char *name, const char *value)
{
    if (g_str_equal(name, "grpc-status"))
        ((Pair *)pair)->status = atoi(value);
}

static void on_data(void *pair, G_GNUC_UNUSED int32_t id, const uint8_t *data, size_t size)
{
    evbuffer_add(((Pair *)pair)->received, data, size);
}

static void on_progress(G_GNUC_UNUSED void *pair, G_GNUC_UNUSED int32_t id, G_GNUC_UNUSED bool end)
{
}

static void on_stream_closed(G_GNUC_UNUSED void *pair, G_GNUC_UNUSED int32_t id)
{
}

static void on_closed(G_GNUC_UNUSED void *pair, int system_error)
{
    fail_msg("the connection closed with error %d", system_error);
}

static ssize_t read_sending(G_GNUC_UNUSED nghttp2_session *session, G_GNUC_UNUSED int32_t id,
                            uint8_t *data, size_t size, uint32_t *flags,
                            nghttp2_data_source *source, G_GNUC_UNUSED void *connection)
{
    Pair *pair = source->ptr;
    if (evbuffer_get_length(pair->sending))
        return evbuffer_remove(pair->sending, data, size);
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    return pair->half_close ? 0 : NGHTTP2_ERR_DEFERRED;
}

static Pair *pair_new(const char *path)
{
    static const GrpcMethod methods[] = {
        {"/Stream", LIMIT, echo, finish, count_cancelled},
        {"/Unary", LIMIT, echo, NULL, count_cancelled},
        {NULL},
    };
    static const Http2Handlers handlers = {on_header, on_data, on_progress, on_stream_closed,
                                           on_closed};
    Pair *pair = g_new(Pair, 1);
    *pair = (Pair){event_base_new(), .sending = evbuffer_new(), .received = evbuffer_new(),
                   .status = NO_STATUS};
    int listener = tcp_listen("127.0.0.1:0", false, NULL);
    pair->server = grpc_server_new(pair->base, listener, methods, pair);

    struct sockaddr_in address;
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    evutil_make_socket_nonblocking(fd);
    pair->client = http2_new(pair->base, fd, false, &handlers, pair);
    const nghttp2_nv headers[] = {http2_header(":method", "POST"), http2_header(":scheme", "http"),
                                  http2_header(":path", path), http2_header(":authority", "test")};
    const nghttp2_data_provider body = {.source.ptr = pair, .read_callback = read_sending};
    pair->stream = nghttp2_submit_request(http2_submit(pair->client), NULL, headers,
                                          G_N_ELEMENTS(headers), &body, NULL);
    return pair;
}

static void pair_free(Pair *pair)
{
    http2_free(pair->client);
    grpc_server_free(pair->server);
    evbuffer_free(pair->sending);
    evbuffer_free(pair->received);
    event_base_free(pair->base);
    g_free(pair);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pair, pair_free)

static void send_message(Pair *pair, size_t size)
{
    g_autofree char *text = g_strnfill(size, 'x');
    g_autoptr(GrpcBody) body = grpc_body_new(NULL);
    evbuffer_add(body, text, size);
    grpc_frame(pair->sending, body);
    nghttp2_session_resume_data(http2_submit(pair->client), pair->stream);
}

static void round_trip(Pair *pair, size_t size)
{
    send_message(pair, size);
    while (evbuffer_get_length(pair->received) < GRPC_PREFIX_SIZE + size)
        event_base_loop(pair->base, EVLOOP_ONCE);
    assert_int_equal(evbuffer_get_length(pair->received), GRPC_PREFIX_SIZE + size);
    evbuffer_drain(pair->received, GRPC_PREFIX_SIZE + size);
}

static void expect_status(Pair *pair, GrpcStatus status)
{
    pair->half_close = true;
    nghttp2_session_resume_data(http2_submit(pair->client), pair->stream);
    while (pair->status == NO_STATUS)
        event_base_loop(pair->base, EVLOOP_ONCE);
    assert_int_equal(pair->status, status);
}

TEST(a_stream_gets_each_reply_before_its_next_message)
{
    g_autoptr(Pair) pair = pair_new("/Stream");
    round_trip(pair, 3);
    round_trip(pair, 0);
    round_trip(pair, LIMIT);
    expect_status(pair, GRPC_OK);
    assert_int_equal(pair->cancelled, 0);
}

TEST(a_message_past_the_limit_cancels_the_handler)
{
    g_autoptr(Pair) pair = pair_new("/Stream");
    round_trip(pair, 1);
    send_message(pair, LIMIT + 1);
    expect_status(pair, GRPC_RESOURCE_EXHAUSTED);
    assert_int_equal(pair->cancelled, 1);
}

TEST(a_reset_cancels_the_handler_once)
{
    g_autoptr(Pair) pair = pair_new("/Stream");
    round_trip(pair, 1);
    nghttp2_submit_rst_stream(http2_submit(pair->client), 0, pair->stream, NGHTTP2_CANCEL);
    while (!pair->cancelled)
        event_base_loop(pair->base, EVLOOP_ONCE);
    g_clear_pointer(&pair->server, grpc_server_free);
    assert_int_equal(pair->cancelled, 1);
}

TEST(a_unary_method_takes_exactly_one_whole_message)
{
    g_autoptr(Pair) none = pair_new("/Unary");
    expect_status(none, GRPC_INTERNAL);

    g_autoptr(Pair) part = pair_new("/Unary");
    evbuffer_add(part->sending, "\0\0\0\0\2x", GRPC_PREFIX_SIZE + 1);
    expect_status(part, GRPC_INTERNAL);

    g_autoptr(Pair) two = pair_new("/Unary");
    send_message(two, 1);
    send_message(two, 1);
    expect_status(two, GRPC_INVALID_ARGUMENT);
}

TEST(unknown_methods_and_compression_are_unimplemented)
{
    g_autoptr(Pair) unknown = pair_new("/Other");
    send_message(unknown, 1);
    expect_status(unknown, GRPC_UNIMPLEMENTED);

    g_autoptr(Pair) compressed = pair_new("/Stream");
    evbuffer_add(compressed->sending, "\1\0\0\0\0", GRPC_PREFIX_SIZE);
    expect_status(compressed, GRPC_UNIMPLEMENTED);
}

TEST(listening_beyond_loopback_must_be_asked_for)
{
    const char *const refused[] = {"0.0.0.0:0", "[::]:0", "127.0.0.1", "127.0.0.1:65536", ":80"};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        g_autoptr(GError) error = NULL;
        assert_int_equal(tcp_listen(refused[i], false, &error), -1);
        assert_true(g_error_matches(error, PODPROF_ERROR, ERROR_USAGE));
        assert_contains(error->message, refused[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_gets_each_reply_before_its_next_message),
        cmocka_unit_test(a_message_past_the_limit_cancels_the_handler),
        cmocka_unit_test(a_reset_cancels_the_handler_once),
        cmocka_unit_test(a_unary_method_takes_exactly_one_whole_message),
        cmocka_unit_test(unknown_methods_and_compression_are_unimplemented),
        cmocka_unit_test(listening_beyond_loopback_must_be_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
