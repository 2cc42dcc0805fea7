/* A third of a trace is objects that say nothing of use: flow events, and the arguments of most
 * ops. Where they are laid out as Kineto writes them, the parser is spared their contents. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const uint8_t *start; /* just after the opening brace; NULL if there is no such object */
    bool is_flow;         /* else it is some event's `args` */
} Skippable;

Skippable skim_find(const uint8_t *at, const uint8_t *end);
/* The object's closing brace, or `start` if that is not certain or it has a key of use. */
const uint8_t *skim_over(Skippable object, const uint8_t *end);
