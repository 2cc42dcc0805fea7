#include "merge/import/kineto/parser.h"

#include <yajl/yajl_parse.h>

#include "merge/import/kineto/numbers.h"
#include "merge/import/kineto/templates.h"

enum { KEY_SLOTS = 512, EVENTS_DEPTH = 2 };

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

    Templates templates;
    /* Whether the last object to close was an event, and whether the text so far ends in its comma.
     */
    bool has_ended_event, is_between_events;
    /* The event that may become a template, if its start is in the text that is being fed. */
    const uint8_t *event_start;
    size_t event_room, events_ended;
    VEC(NumberSlot) numbers;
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
    fields_set(parser->filling, parser->field, value);
}

static int on_number(void *context, const char *text, size_t size)
{
    Parser *parser = context;
    unsigned item = MIN(parser->items, UINT8_MAX);
    fields_take_number(parser->filling, parser->field, item, text, size);
    parser->items++;
    /* yajl hands over a copy of what it had to piece together. */
    size_t start = (uintptr_t)text - (uintptr_t)parser->event_start;
    if (parser->event_start && start < parser->event_room)
        VEC_PUSH(&parser->numbers, (NumberSlot){start, start + size, parser->field, item});
    else
        parser->event_start = NULL;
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
    parser->has_ended_event = scope == IN_EVENT;
    parser->events_ended += scope == IN_EVENT;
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
    parser->is_between_events = false;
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
    templates_clear(&parser->templates);
    VEC_FREE(&parser->numbers);
    yajl_free(parser->json);
    g_free(parser);
}

static ParserState judge_fault(Parser *parser)
{
    if (parser->depth < EVENTS_DEPTH || parser->levels[EVENTS_DEPTH].scope != IN_EVENT)
        return parser->has_met_events ? PARSER_BAD_TRAILER : PARSER_BAD_HEADER;
    if (parser->depth == EVENTS_DEPTH)
        parser->object.present = 0;
    recorder_add_broken_event(&parser->recorder, &parser->object);
    return PARSER_BAD_EVENT;
}

/* An event can end only at a brace with a comma after it. */
static const uint8_t *end_of_next_object(const uint8_t *at, const uint8_t *end)
{
    while ((at = memchr(at, '}', end - at)) && ++at < end) {
        if (*at == ',')
            return at + 1;
    }
    return end;
}

/* Takes known events for as long as they come, and begins to learn the next one. */
static const uint8_t *recognize_events(Parser *parser, const uint8_t *at, const uint8_t *end)
{
    for (const uint8_t *next;
         (next = templates_match(&parser->templates, at, end, &parser->object)); at = next) {
        recorder_add_event(&parser->recorder, &parser->object);
        parser->has_moved = true;
    }
    parser->event_start = at;
    parser->event_room = end - at;
    parser->numbers.count = parser->events_ended = 0;
    return at;
}

static const uint8_t *parse_object(Parser *parser, const uint8_t *at, const uint8_t *end)
{
    const uint8_t *next = end_of_next_object(at, end);
    parser->has_ended_event = false;
    yajl_status status = yajl_parse(parser->json, at, next - at);
    if (status == yajl_status_error)
        parser->state = judge_fault(parser);
    parser->is_between_events = status == yajl_status_ok && next < end && parser->has_ended_event &&
                                parser->depth == EVENTS_DEPTH &&
                                parser->levels[EVENTS_DEPTH].scope == IN_EVENT;
    if (parser->is_between_events && parser->event_start && parser->events_ended == 1)
        templates_add(&parser->templates, parser->event_start, next - parser->event_start,
                      parser->numbers.at, parser->numbers.count, &parser->object);
    return status == yajl_status_ok
               ? next
               : at + MIN(yajl_get_bytes_consumed(parser->json), (size_t)(next - at));
}

ParserState parser_feed(Parser *parser, const uint8_t *text, size_t size, size_t *used)
{
    const uint8_t *at = text, *end = text + size;
    parser->event_start = NULL;
    while (at < end && parser->state == PARSER_WANTS_MORE) {
        if (parser->is_between_events)
            at = recognize_events(parser, at, end);
        if (at < end)
            at = parse_object(parser, at, end);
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
