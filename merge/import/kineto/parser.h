/* Takes a Kineto trace's JSON piece by piece, and can go on after a part that is invalid. */
#pragma once

#include "merge/import/kineto/recording.h"

enum { PARSER_MAX_DEPTH = 64 };

typedef struct Parser Parser;

/* Fills `recording`, which it borrows. The header's values are there once it is freed. */
Parser *parser_new(Recording *recording);
void parser_free(Parser *parser);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parser, parser_free)

typedef enum {
    PARSER_WANTS_MORE,
    PARSER_AT_END, /* of the outermost object */
    PARSER_TOO_DEEP,
    /* After these it takes no more until parser_resume(). */
    PARSER_BAD_HEADER,
    PARSER_BAD_EVENT,
    PARSER_BAD_TRAILER,
} ParserState;

/* Sets `used` to the number of bytes up to the end, or to the fault. */
ParserState parser_feed(Parser *parser, const uint8_t *text, size_t size, size_t *used);
/* Whether it has met a key since this was last asked. */
bool parser_has_moved(Parser *parser);
/* The next text begins with an event, or after PARSER_BAD_HEADER with the key "traceEvents". */
void parser_resume(Parser *parser);
