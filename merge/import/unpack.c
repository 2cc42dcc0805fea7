#include "merge/import/unpack.h"

#define ZLIB_CONST
#include <stdint.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "common/mapping.h"

enum { MAX_GIB = 4, FIRST_EXPANSION = 8, MAX_STEP_BYTES = 1 << 30, RELEASE_BYTES = 1 << 20 };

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

struct Unpacker {
    GBytes *file;
    const Compression *compression; /* NULL for a plain file */
    void *state;
    const uint8_t *start, *released;
    Buffers buffers;
    Progress progress;
};

Unpacker *unpacker_new(GBytes *file)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(file, &size) ?: "";
    Unpacker *unpacker = g_new(Unpacker, 1);
    *unpacker =
        (Unpacker){file, .start = bytes, .released = bytes, .buffers = {bytes, bytes + size}};
    for (size_t i = 0; i < G_N_ELEMENTS(compressions); i++) {
        size_t length = strlen(compressions[i].signature);
        if (size >= length && memcmp(bytes, compressions[i].signature, length) == 0) {
            unpacker->compression = &compressions[i];
            unpacker->state = compressions[i].start();
        }
    }
    return unpacker;
}

void unpacker_free(Unpacker *unpacker)
{
    if (unpacker->compression)
        unpacker->compression->end(unpacker->state);
    g_free(unpacker);
}

static Progress copy_step(Buffers *buffers)
{
    size_t size = MIN(buffers->in_end - buffers->in, buffers->out_end - buffers->out);
    buffers->out = mempcpy(buffers->out, buffers->in, size);
    buffers->in += size;
    return AT_END;
}

static bool has_more(const Unpacker *unpacker)
{
    return unpacker->progress == GOING_ON ||
           (unpacker->progress == AT_END && unpacker->buffers.in < unpacker->buffers.in_end);
}

size_t unpacker_read(Unpacker *unpacker, void *out, size_t room)
{
    Buffers *buffers = &unpacker->buffers;
    buffers->out = out;
    buffers->out_end = buffers->out + room;
    while (buffers->out < buffers->out_end && has_more(unpacker))
        unpacker->progress = unpacker->compression
                                 ? unpacker->compression->step(unpacker->state, buffers)
                                 : copy_step(buffers);
    if (buffers->in - unpacker->released >= RELEASE_BYTES) {
        unpacker->released = buffers->in;
        mapping_release(unpacker->file, buffers->in - unpacker->start);
    }
    return buffers->out - (uint8_t *)out;
}

bool unpacker_check(const Unpacker *unpacker, GError **error)
{
    return unpacker->progress != DAMAGED ||
           fail(error, "its %s data is truncated or damaged; copy it again",
                unpacker->compression->name);
}

GBytes *unpack_whole(GBytes *file, GError **error)
{
    g_autoptr(Unpacker) unpacker = unpacker_new(file);
    if (!unpacker->compression)
        return g_bytes_ref(file);
    size_t packed_size = g_bytes_get_size(file), size = 0;
    size_t limit = MIN((size_t)MAX_GIB << 30, packed_size * UNPACK_MAX_EXPANSION);
    g_autofree uint8_t *plain = NULL;
    while (has_more(unpacker)) {
        size_t room = MIN(MAX(2 * size, packed_size * FIRST_EXPANSION), limit);
        uint8_t *larger = size < limit ? g_try_realloc(plain, room) : NULL;
        if (!larger) {
            fail(error,
                 "it unpacks to more than %d GiB, %d times its size, or the memory allowed; "
                 "unpack it with `%s -d` first",
                 MAX_GIB, UNPACK_MAX_EXPANSION, unpacker->compression->name);
            return NULL;
        }
        plain = larger;
        size += unpacker_read(unpacker, plain + size, room - size);
    }
    return unpacker_check(unpacker, error)
               ? g_bytes_new_take(g_realloc(g_steal_pointer(&plain), size), size)
               : NULL;
}
