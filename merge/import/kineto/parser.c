#include "merge/import/kineto/parser.h"

#include <yajl/yajl_parse.h>

#include "merge/import/kineto/fields.h"
#include "merge/import/kineto/skim.h"

enum { KEY_SLOTS = 512 };

#define FIELD_ENTRY(field, scope, key, reading) {key, sizeof key - 1, scope, reading},
static const struct {
    const char *key;
    uint8_t size, scope, reading;
} field_table[FIELD_COUNT] = {{0}, FIELDS(FIELD_ENTRY)};

/* An object or a list that is open. */
typedef struct {
    Scope scope; /* of an object's keys, or of those of the objects in a list */
    bool is_list;
} Level;

struct Parser {
    yajl_handle json;
    Recorder recorder;
    uint8_t key_slots[KEY_SLOTS]; /* a hash table of Fields */
    Level levels[PARSER_MAX_DEPTH + 1];
    size_t depth;
    Field field;    /* that the next value is for */
    unsigned items; /* the numbers that it has had */
    Fields header, object, *filling;
    ParserState state;
    bool has_moved, has_met_events;
};

static inline size_t key_hash(Scope scope, const uint8_t *key, size_t size)
{
    return (size * 37 + key[0] * 11 + key[size - 1] * 5 + scope * 101) % KEY_SLOTS;
}

static int on_key(void *context, const uint8_t *key, size_t size)
{
    Parser *parser = context;
    Scope scope = parser->levels[parser->depth].scope;
    parser->has_moved = true;
    parser->items = 0;
    parser->field = FIELD_OTHER;
    if (!size)
        return true;
    for (size_t slot = key_hash(scope, key, size); parser->key_slots[slot % KEY_SLOTS]; slot++) {
        Field field = parser->key_slots[slot % KEY_SLOTS];
        if (field_table[field].size == size && field_table[field].scope == scope &&
            memcmp(field_table[field].key, key, size) == 0) {
            parser->field = field;
            break;
        }
    }
    return true;
}

static inline void set_value(Parser *parser, int64_t value)
{
    parser->filling->values[parser->field] = value;
    parser->filling->present |= UINT64_C(1) << parser->field;
}

static inline bool is_digit(char c)
{
    return (uint8_t)(c - '0') < 10;
}

/* The number times 10 to the power `decimals`. A double is too short for Unix nanoseconds. */
static inline int64_t scaled_number(const char *text, size_t size, int decimals)
{
    const char *at = text + (*text == '-'), *end = text + size;
    uint64_t value = 0;
    int left = decimals;
    for (; at < end && is_digit(*at); at++)
        value = value * 10 + (*at - '0');
    for (at += at < end && *at == '.'; at < end && is_digit(*at); at++) {
        if (left-- > 0)
            value = value * 10 + (*at - '0');
    }
    if (G_UNLIKELY(at < end)) {
        g_autofree char *number = g_strndup(text, size);
        double real = g_ascii_strtod(number, NULL) * (decimals ? 1e3 : 1);
        return CLAMP(real, -9e18, 9e18);
    }
    for (; left > 0; left--)
        value *= 10;
    return *text == '-' ? -value : value;
}

static int on_number(void *context, const char *text, size_t size)
{
    Parser *parser = context;
    if (parser->field == FIELD_OTHER)
        return true;
    Fields *fields = parser->filling;
    switch (field_table[parser->field].reading) {
    case AS_INTEGER:
        set_value(parser, scaled_number(text, size, 0));
        break;
    case AS_TIME:
        set_value(parser, scaled_number(text, size, 3));
        break;
    case AS_TEXT:
        set_value(parser, recording_intern(parser->recorder.recording, text, size));
        break;
    case AS_PRODUCT:
        set_value(parser, fields_get(fields, parser->field, 1) * scaled_number(text, size, 0));
        break;
    case AS_EXTENT:
        if (parser->items < 3)
            fields->extents[parser->field == FIELD_BLOCK][parser->items++] =
                scaled_number(text, size, 0);
        if (parser->items == 3)
            set_value(parser, 0);
        break;
    }
    return true;
}

static int64_t first_digits(const uint8_t *text, size_t size)
{
    const uint8_t *end = text + size;
    uint64_t value = 0;
    while (text < end && !g_ascii_isdigit(*text))
        text++;
    for (; text < end && g_ascii_isdigit(*text); text++)
        value = value * 10 + (*text - '0');
    return value;
}

static int on_string(void *context, const uint8_t *text, size_t size)
{
    Parser *parser = context;
    switch (field_table[parser->field].reading) {
    case AS_TEXT:
        set_value(parser, recording_intern(parser->recorder.recording, text, size));
        break;
    case AS_LETTER:
        set_value(parser, size ? text[0] : 0);
        break;
    case AS_INTEGER:
        set_value(parser, first_digits(text, size));
        break;
    }
    /* Of a list of strings, only the first counts. */
    parser->field = FIELD_OTHER;
    return true;
}

static int on_boolean(void *context, int value)
{
    Parser *parser = context;
    if (field_table[parser->field].reading == AS_INTEGER)
        set_value(parser, value);
    return true;
}

static inline bool open_level(Parser *parser, Level level)
{
    if (parser->depth == PARSER_MAX_DEPTH) {
        parser->state = PARSER_TOO_DEEP;
        return false;
    }
    parser->levels[++parser->depth] = level;
    return true;
}

static int on_object(void *context)
{
    Parser *parser = context;
    const Level *outer = &parser->levels[parser->depth];
    Scope scope = outer->is_list                       ? outer->scope
                  : parser->field == FIELD_ARGS        ? IN_ARGS
                  : parser->field == FIELD_DISTRIBUTED ? IN_DISTRIBUTED
                                                       : IN_OTHER;
    if (scope == IN_ARGS)
        set_value(parser, 0);
    if (scope == IN_EVENT || scope == IN_DEVICE) {
        parser->object.present = 0;
        parser->filling = &parser->object;
    }
    parser->field = FIELD_OTHER;
    return open_level(parser, (Level){scope});
}

static int on_list(void *context)
{
    Parser *parser = context;
    Scope scope = parser->field == FIELD_EVENTS    ? IN_EVENT
                  : parser->field == FIELD_DEVICES ? IN_DEVICE
                                                   : IN_OTHER;
    parser->has_met_events |= scope == IN_EVENT;
    if (scope != IN_OTHER)
        parser->field = FIELD_OTHER;
    return open_level(parser, (Level){scope, true});
}

static int on_object_end(void *context)
{
    Parser *parser = context;
    Scope scope = parser->levels[parser->depth--].scope;
    parser->field = FIELD_OTHER;
    if (scope == IN_EVENT)
        recorder_add_event(&parser->recorder, &parser->object);
    else if (scope == IN_DEVICE)
        recorder_add_device(&parser->recorder, &parser->object);
    if (scope == IN_EVENT || scope == IN_DEVICE)
        parser->filling = &parser->header;
    if (scope == IN_HEADER)
        parser->state = PARSER_AT_END;
    return scope != IN_HEADER;
}

static int on_list_end(void *context)
{
    Parser *parser = context;
    parser->depth--;
    parser->field = FIELD_OTHER;
    return true;
}

static void start_json(Parser *parser, const char *opening)
{
    static const yajl_callbacks callbacks = {
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_list,
        .yajl_end_array = on_list_end,
    };
    g_clear_pointer(&parser->json, yajl_free);
    parser->json = yajl_alloc(&callbacks, NULL, parser);
    /* Bad UTF-8 is replaced when a text is kept. */
    yajl_config(parser->json, yajl_dont_validate_strings, true);
    parser->levels[0] = (Level){IN_HEADER, true};
    parser->depth = 0;
    parser->filling = &parser->header;
    parser->field = FIELD_OTHER;
    parser->state = PARSER_WANTS_MORE;
    yajl_parse(parser->json, (const uint8_t *)opening, strlen(opening));
}

Parser *parser_new(Recording *recording)
{
    Parser *parser = g_new0(Parser, 1);
    parser->recorder.recording = recording;
    for (Field field = FIELD_OTHER + 1; field < FIELD_COUNT; field++) {
        size_t slot = key_hash(field_table[field].scope, (const uint8_t *)field_table[field].key,
                               field_table[field].size);
        while (parser->key_slots[slot % KEY_SLOTS])
            slot++;
        parser->key_slots[slot % KEY_SLOTS] = field;
    }
    start_json(parser, "");
    return parser;
}

void parser_free(Parser *parser)
{
    recorder_add_header(&parser->recorder, &parser->header);
    recorder_clear(&parser->recorder);
    yajl_free(parser->json);
    g_free(parser);
}

static ParserState judge_fault(Parser *parser)
{
    enum { EVENTS_DEPTH = 2 };
    if (parser->depth < EVENTS_DEPTH || parser->levels[EVENTS_DEPTH].scope != IN_EVENT)
        return parser->has_met_events ? PARSER_BAD_TRAILER : PARSER_BAD_HEADER;
    if (parser->depth == EVENTS_DEPTH)
        parser->object.present = 0;
    recorder_add_broken_event(&parser->recorder, &parser->object);
    return PARSER_BAD_EVENT;
}

static bool can_skip(Parser *parser, Skippable object)
{
    Scope scope = parser->levels[parser->depth].scope;
    return object.is_flow
               ? scope == IN_EVENT && !parser->object.present
               : scope == IN_ARGS && !recorder_needs_args(&parser->recorder, &parser->object);
}

ParserState parser_feed(Parser *parser, const uint8_t *text, size_t size, size_t *used)
{
    const uint8_t *at = text, *end = text + size;
    while (at < end && parser->state == PARSER_WANTS_MORE) {
        Skippable object = skim_find(at, end);
        size_t length = (object.start ?: end) - at;
        yajl_status status = yajl_parse(parser->json, at, length);
        if (status == yajl_status_error)
            parser->state = judge_fault(parser);
        if (status != yajl_status_ok)
            at += MIN(yajl_get_bytes_consumed(parser->json), length);
        else
            at = object.start && can_skip(parser, object) ? skim_over(object, end) : at + length;
    }
    *used = at - text;
    return parser->state;
}

bool parser_has_moved(Parser *parser)
{
    bool has_moved = parser->has_moved;
    parser->has_moved = false;
    return has_moved;
}

void parser_resume(Parser *parser)
{
    start_json(parser, parser->state == PARSER_BAD_HEADER ? "{" : "{\"traceEvents\":[");
}
