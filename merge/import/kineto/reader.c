#include "merge/import/kineto/reader.h"

#include "merge/import/kineto/parser.h"
#include "merge/import/unpack.h"

enum {
    PIECE_BYTES = 128 << 10,
    /* What is kept of a piece, so that a search can find what crosses into the next. */
    OVERLAP_BYTES = 256,
    MAX_VALUE_MIB = 16,
    MAX_TRACKS = 1 << 16,
    MAX_TEXTS = 1 << 23,
};

typedef struct {
    Recording *recording;
    Parser *parser;
    ParserState state;
    size_t total_bytes, bytes_since_key;
} Reader;

static const uint8_t *skip_blanks(const uint8_t *at, const uint8_t *end)
{
    while (at < end && g_ascii_isspace(*at))
        at++;
    return at;
}

static bool begins_with(const uint8_t *at, const uint8_t *end, const char *text)
{
    return (size_t)(end - at) >= strlen(text) && memcmp(at, text, strlen(text)) == 0;
}

/* An event follows a comma, and its first key is one of these. An `args` follows a colon. */
static const uint8_t *find_next_event(const uint8_t *at, const uint8_t *end)
{
    for (; (at = memchr(at, ',', end - at)); at++) {
        const uint8_t *brace = skip_blanks(at + 1, end);
        if (!begins_with(brace, end, "{"))
            continue;
        const uint8_t *key = skip_blanks(brace + 1, end);
        if (begins_with(key, end, "\"ph\"") || begins_with(key, end, "\"name\"") ||
            begins_with(key, end, "\"cat\"") || begins_with(key, end, "\"args\""))
            return brace;
    }
    return NULL;
}

static bool is_searching(const Reader *reader)
{
    return reader->state == PARSER_BAD_HEADER || reader->state == PARSER_BAD_EVENT;
}

/* Returns how many bytes at the end must be given again with the next piece. */
static size_t read_piece(Reader *reader, const uint8_t *at, const uint8_t *end)
{
    static const char events_key[] = "\"traceEvents\"";
    while (at < end && (reader->state == PARSER_WANTS_MORE || is_searching(reader))) {
        if (is_searching(reader)) {
            const uint8_t *next = reader->state == PARSER_BAD_HEADER
                                      ? memmem(at, end - at, events_key, strlen(events_key))
                                      : find_next_event(at, end);
            if (!next)
                return MIN(end - at, OVERLAP_BYTES);
            at = next;
            parser_resume(reader->parser);
        }
        size_t used;
        reader->state = parser_feed(reader->parser, at, end - at, &used);
        reader->recording->has_damaged_header |=
            reader->state == PARSER_BAD_HEADER || reader->state == PARSER_BAD_TRAILER;
        at += MAX(used, 1);
    }
    return 0;
}

static bool check_limits(const Reader *reader, size_t file_size, GError **error)
{
    const Recording *recording = reader->recording;
    if (reader->state == PARSER_TOO_DEEP || reader->bytes_since_key > MAX_VALUE_MIB << 20)
        return fail(error,
                    "its JSON is nested over %d deep, or has a value of over %d MiB, which "
                    "PyTorch does not write; pass the file as the profiler wrote it",
                    PARSER_MAX_DEPTH, MAX_VALUE_MIB);
    if (reader->total_bytes / UNPACK_MAX_EXPANSION > file_size)
        return fail(error, "it unpacks to more than %d times its size; unpack it first",
                    UNPACK_MAX_EXPANSION);
    if (reader->total_bytes > (size_t)RECORDING_MAX_GIB << 30 ||
        recording->tracks.count > MAX_TRACKS || recording->texts.texts.count > MAX_TEXTS ||
        recording->event_count > INT32_MAX)
        return fail(error,
                    "it is past the limits of %d GiB of JSON, %d threads and streams, %d names or "
                    "%d events; capture a shorter window",
                    RECORDING_MAX_GIB, MAX_TRACKS, MAX_TEXTS, INT32_MAX);
    return true;
}

static Recording *read_up_to(GBytes *file, size_t event_count, GError **error)
{
    g_autoptr(Recording) recording = recording_new();
    g_autoptr(Parser) parser = parser_new(recording);
    g_autoptr(Unpacker) unpacker = unpacker_new(file);
    g_autofree uint8_t *piece = g_malloc(PIECE_BYTES);
    Reader reader = {recording, parser};
    for (size_t kept = 0, size = PIECE_BYTES;
         size == PIECE_BYTES && recording->event_count < event_count &&
         (reader.state == PARSER_WANTS_MORE || is_searching(&reader));) {
        size_t added = unpacker_read(unpacker, piece + kept, PIECE_BYTES - kept);
        size = kept + added;
        kept = read_piece(&reader, piece, piece + size);
        memmove(piece, piece + size - kept, kept);
        reader.total_bytes += added;
        reader.bytes_since_key =
            parser_has_moved(parser) || is_searching(&reader) ? 0 : reader.bytes_since_key + added;
        if (!check_limits(&reader, g_bytes_get_size(file), error))
            return NULL;
    }
    /* Only the checksum at its end shows some damage to compressed data. */
    if (reader.state == PARSER_AT_END)
        unpacker_read(unpacker, piece, PIECE_BYTES);
    if (reader.state == PARSER_AT_END && !unpacker_check(unpacker, error))
        return NULL;
    recording->is_cut = reader.state != PARSER_AT_END && reader.state != PARSER_BAD_TRAILER;
    return g_steal_pointer(&recording);
}

Recording *recording_read(GBytes *file, GError **error)
{
    return read_up_to(file, SIZE_MAX, error);
}

Recording *recording_read_start(GBytes *file)
{
    return read_up_to(file, 1, NULL);
}
