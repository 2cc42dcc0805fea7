#include "merge/import/unpack.h"

#define ZLIB_CONST
#include <stdint.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "common/mapping.h"

/* Real traces shrink some 3 to 30 times. */
enum { MAX_GIB = 4, MAX_EXPANSION = 500, FIRST_EXPANSION = 8, MAX_STEP_BYTES = 1 << 30 };

typedef struct {
    const uint8_t *in, *in_end;
    uint8_t *out, *out_end;
} Buffers;

/* AT_END is the end of one frame, which another may follow. */
typedef enum { GOING_ON, AT_END, DAMAGED } Progress;

typedef struct {
    const char *name, *suffix, *signature;
    void *(*start)(void);
    /* Unpacks some, and moves `in` and `out` past it. */
    Progress (*step)(void *state, Buffers *buffers);
    void (*end)(void *state);
} Compression;

static void *gzip_start(void)
{
    enum { GZIP_HEADER = 16 };
    z_stream *stream = g_new0(z_stream, 1);
    inflateInit2(stream, GZIP_HEADER + MAX_WBITS);
    return stream;
}

static Progress gzip_step(void *state, Buffers *buffers)
{
    z_stream *stream = state;
    stream->next_in = buffers->in;
    stream->avail_in = MIN(buffers->in_end - buffers->in, MAX_STEP_BYTES);
    stream->next_out = buffers->out;
    stream->avail_out = MIN(buffers->out_end - buffers->out, MAX_STEP_BYTES);
    int result = inflate(stream, Z_NO_FLUSH);
    buffers->in = stream->next_in;
    buffers->out = stream->next_out;
    if (result == Z_STREAM_END)
        inflateReset(stream);
    return result == Z_STREAM_END ? AT_END : result == Z_OK ? GOING_ON : DAMAGED;
}

static void gzip_end(void *stream)
{
    inflateEnd(stream);
    g_free(stream);
}

static void *zstd_start(void)
{
    return ZSTD_createDCtx();
}

static Progress zstd_step(void *context, Buffers *buffers)
{
    ZSTD_inBuffer in = {buffers->in, buffers->in_end - buffers->in};
    ZSTD_outBuffer out = {buffers->out, buffers->out_end - buffers->out};
    size_t result = ZSTD_decompressStream(context, &out, &in);
    buffers->in += in.pos;
    buffers->out += out.pos;
    return !result ? AT_END : ZSTD_isError(result) || !(in.pos || out.pos) ? DAMAGED : GOING_ON;
}

static void zstd_end(void *context)
{
    ZSTD_freeDCtx(context);
}

static const Compression compressions[] = {
    {"gzip", ".gz", "\x1f\x8b", gzip_start, gzip_step, gzip_end},
    {"zstd", ".zst", "\x28\xb5\x2f\xfd", zstd_start, zstd_step, zstd_end},
};

size_t unpack_suffix_length(const char *file_name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(compressions); i++) {
        if (g_str_has_suffix(file_name, compressions[i].suffix))
            return strlen(compressions[i].suffix);
    }
    return 0;
}

static GBytes *unpack(const Compression *compression, void *state, const uint8_t *packed,
                      size_t packed_size, GError **error)
{
    size_t limit = MIN((size_t)MAX_GIB << 30, packed_size * MAX_EXPANSION), size = 0, room = 0;
    g_autofree uint8_t *plain = NULL;
    Buffers buffers = {packed, packed + packed_size};
    for (Progress progress = GOING_ON; progress != AT_END || buffers.in < buffers.in_end;) {
        if (size == room) {
            room = MIN(MAX(2 * room, packed_size * FIRST_EXPANSION), limit);
            uint8_t *larger = size < limit ? g_try_realloc(plain, room) : NULL;
            if (!larger) {
                fail(error,
                     "it unpacks to more than %d GiB, %d times its size, or the memory allowed; "
                     "unpack it with `%s -d` first",
                     MAX_GIB, MAX_EXPANSION, compression->name);
                return NULL;
            }
            plain = larger;
        }
        buffers.out = plain + size;
        buffers.out_end = plain + room;
        progress = compression->step(state, &buffers);
        size = buffers.out - plain;
        if (progress == DAMAGED) {
            fail(error, "its %s data is truncated or damaged; copy it again", compression->name);
            return NULL;
        }
    }
    return g_bytes_new_take(g_realloc(g_steal_pointer(&plain), size), size);
}

GBytes *unpack_file(const char *path, GError **error)
{
    g_autoptr(GBytes) file = mapping_open(path, error);
    size_t size = 0;
    const uint8_t *bytes = file ? g_bytes_get_data(file, &size) : NULL;
    for (size_t i = 0; bytes && i < G_N_ELEMENTS(compressions); i++) {
        const Compression *compression = &compressions[i];
        size_t length = strlen(compression->signature);
        if (size < length || memcmp(bytes, compression->signature, length) != 0)
            continue;
        void *state = compression->start();
        GBytes *plain = unpack(compression, state, bytes, size, error);
        compression->end(state);
        if (!plain)
            g_prefix_error(error, "%s: ", path);
        return plain;
    }
    return g_steal_pointer(&file);
}
