/* .xplane.riegeli: one trace stored as a sequence of XSpace records, so that it can pass 2 GB.
 * The container is a sequence of chunks, each a header and compressed records. A block header, of
 * use only for seeking, interrupts them at every multiple of 64 KiB. Any damage is an error. */
#include <brotli/decode.h>
#include <highwayhash/c_bindings.h>
#include <zstd.h>

#include "merge/import/importer.h"
#include "merge/import/xspace_join.h"

enum { BLOCK_SIZE = 1 << 16, BLOCK_HEADER_SIZE = 24 };
enum { CHUNK_RECORDS = 'r', CHUNK_TRANSPOSED = 't' };
enum { COMPRESSION_NONE = 0, COMPRESSION_BROTLI = 'b', COMPRESSION_ZSTD = 'z' };

/* A record is under 2 GiB, and a writer closes a chunk once it holds about 1 MiB. */
#define MAX_DECODED_SIZE (UINT64_C(4) << 30)
#define COPY_AGAIN "; copy the file again, or capture a new trace"

typedef struct {
    uint64_t header_hash, data_size, data_hash;
    uint64_t type_and_record_count; /* one byte, then seven */
    uint64_t decoded_size;
} ChunkHeader;

typedef struct {
    const uint8_t *bytes;
    size_t size, position;
} Reader;

static bool has_signature(GBytes *file)
{
    static const uint8_t signature[] = {0x83, 0xaf, 0x70, 0xd1, 0x0d, 0x88, 0x4a, 0x3f};
    size_t size;
    const void *bytes = g_bytes_get_data(file, &size);
    return size >= sizeof signature && memcmp(bytes, signature, sizeof signature) == 0;
}

static bool hash_matches(const void *data, size_t size, uint64_t stored)
{
    static const HHKey key = {0x2f696c6567656952, 0x0a7364726f636572, 0x2f696c6567656952,
                              0x0a7364726f636572};
    return HighwayHash64(key, data, size) == GUINT64_FROM_LE(stored);
}

/* Copies `size` bytes, leaving out block headers. */
static bool take(Reader *reader, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (reader->position % BLOCK_SIZE == 0)
            reader->position += BLOCK_HEADER_SIZE;
        size_t part = MIN(size - done, BLOCK_SIZE - reader->position % BLOCK_SIZE);
        if (reader->position + part > reader->size)
            return false;
        memcpy((uint8_t *)out + done, reader->bytes + reader->position, part);
        reader->position += part;
        done += part;
    }
    return true;
}

/* A chunk is padded to one byte per record, and never ends in or just after a block header. */
static void skip_padding(Reader *reader, size_t chunk_start, uint64_t record_count)
{
    size_t end = chunk_start + record_count, in_block = end % BLOCK_SIZE;
    if (in_block && in_block <= BLOCK_HEADER_SIZE)
        end += BLOCK_HEADER_SIZE + 1 - in_block;
    reader->position = MAX(reader->position, end);
}

/* NULL if `packed` is malformed. The result may borrow from it. */
static GBytes *decompress(uint8_t compression, Wire packed)
{
    if (compression == COMPRESSION_NONE)
        return g_bytes_new_static(packed.at, wire_size(packed));
    uint64_t expected;
    if (!wire_varint(&packed, &expected) || expected > MAX_DECODED_SIZE)
        return NULL;
    g_autofree uint8_t *plain = g_malloc(expected + 1);
    size_t size = expected;
    if (compression == COMPRESSION_ZSTD)
        size = ZSTD_decompress(plain, expected, packed.at, wire_size(packed));
    else if (BrotliDecoderDecompress(wire_size(packed), packed.at, &size, plain) !=
             BROTLI_DECODER_RESULT_SUCCESS)
        return NULL;
    return size == expected ? g_bytes_new_take(g_steal_pointer(&plain), size) : NULL;
}

static Wire wire_of(GBytes *bytes)
{
    return wire_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

static bool join_records(XSpaceJoin *join, uint8_t compression, Wire data, uint64_t count)
{
    uint64_t size;
    if (!wire_varint(&data, &size) || size > wire_size(data))
        return false;
    g_autoptr(GBytes) size_bytes = decompress(compression, wire_over(data.at, size));
    g_autoptr(GBytes) record_bytes = decompress(compression, (Wire){data.at + size, data.end});
    if (!size_bytes || !record_bytes)
        return false;
    Wire sizes = wire_of(size_bytes), records = wire_of(record_bytes);
    for (uint64_t i = 0; i < count; i++) {
        if (!wire_varint(&sizes, &size) || size > wire_size(records) ||
            !xspace_join_add(join, wire_over(records.at, size)))
            return false;
        records.at += size;
    }
    return wire_done(&records);
}

static bool read_chunk(Reader *reader, XSpaceJoin *join, GError **error)
{
    size_t start = reader->position;
    ChunkHeader header;
    if (!take(reader, &header, sizeof header))
        return fail(error, "the Riegeli file is truncated" COPY_AGAIN);
    size_t hashed = offsetof(ChunkHeader, data_size);
    if (!hash_matches((char *)&header + hashed, sizeof header - hashed, header.header_hash))
        return fail(error, "the Riegeli chunk at byte %zu is damaged" COPY_AGAIN, start);
    uint64_t size = GUINT64_FROM_LE(header.data_size);
    g_autofree uint8_t *data = size <= reader->size ? g_malloc0(size + 1) : NULL;
    if (!data || !take(reader, data, size))
        return fail(error, "the Riegeli file is truncated" COPY_AGAIN);
    if (!hash_matches(data, size, header.data_hash))
        return fail(error, "the Riegeli chunk at byte %zu is damaged" COPY_AGAIN, start);

    uint8_t type = GUINT64_FROM_LE(header.type_and_record_count) & 0xff, compression = data[0];
    uint64_t count = GUINT64_FROM_LE(header.type_and_record_count) >> 8;
    skip_padding(reader, start, count);
    if (!count) /* the signature, metadata or padding */
        return true;
    if (type != CHUNK_RECORDS ||
        (compression != COMPRESSION_NONE && compression != COMPRESSION_BROTLI &&
         compression != COMPRESSION_ZSTD))
        return fail(error,
                    "the Riegeli file is %s, which profilers do not write; rewrite it with the "
                    "options \"brotli\" or \"zstd\" alone",
                    type == CHUNK_TRANSPOSED ? "transposed" : "in an unknown encoding");
    if (!size || !join_records(join, compression, wire_over(data + 1, size - 1), count))
        return fail(error, "the Riegeli records at byte %zu are not XSpaces; is this a trace?",
                    start);
    return true;
}

static GBytes *read_xspace(GBytes *file, GError **error)
{
    Reader reader = {g_bytes_get_data(file, NULL), g_bytes_get_size(file)};
    g_autoptr(XSpaceJoin) join = xspace_join_new();
    while (reader.position < reader.size)
        if (!read_chunk(&reader, join, error))
            return NULL;
    return xspace_join_finish(join);
}

const Importer riegeli_importer = {
    .suffixes = (const char *const[]){".xplane.riegeli", NULL},
    .recognizes = has_signature,
    .read_xspace = read_xspace,
};
