/* What a kind of device hands over of one core's collectives, which collectives.c then totals. */
#pragma once

#include "merge/summary/summarizer.h"

typedef struct {
    Summarizer *summarizer;
    Names names, modules;
    CollectiveCalls calls; /* in any order */
    VEC(Span) busy;        /* compute on the same core, which a collective may overlap */
    bool ids_repeat;
    Index described; /* the modules and names that profile->collective_ops has */
} Collectives;

static inline uint32_t collectives_name(Collectives *found, Wire text)
{
    return names_intern(&found->names, found->summarizer->arena, text.at, wire_size(text));
}

static inline uint32_t collectives_module(Collectives *found, Wire text)
{
    return names_intern(&found->modules, found->summarizer->arena, text.at, wire_size(text));
}
