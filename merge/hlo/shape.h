/* The type of an HLO value: an array with its layout, or a tuple of shapes. */
#pragma once

#include "merge/hlo/fields.h"

/* XLA's PrimitiveType, as far as code needs to name its members. */
typedef enum {
    HLO_PRED = 1,
    HLO_S8 = 2,
    HLO_S16 = 3,
    HLO_S32 = 4,
    HLO_S64 = 5,
    HLO_U8 = 6,
    HLO_U16 = 7,
    HLO_U32 = 8,
    HLO_U64 = 9,
    HLO_F16 = 10,
    HLO_F32 = 11,
    HLO_F64 = 12,
    HLO_TUPLE = 13,
    HLO_OPAQUE = 14,
    HLO_C64 = 15,
    HLO_BF16 = 16,
    HLO_TOKEN = 17,
    HLO_C128 = 18,
    HLO_BUFFER = 34,
} HloType;

enum { HLO_MAX_SHAPE_DEPTH = 64, HLO_MAX_RANK = 64 };

typedef struct HloShape HloShape;
struct HloShape {
    uint32_t type; /* an HloType, or one that is newer */
    Ints dimensions;
    Ints dynamic; /* per dimension, whether it is only an upper bound; may be empty */
    Wire layout;  /* LayoutProto */
    HloShape **members;
    size_t member_count;
    /* Without padding; a tuple has the sums over its arrays. */
    double elements, bytes;
};

HloShape *hlo_shape_read(Arena *arena, Wire bytes, GError **error);

/* Bits per element; 0 for tuples, tokens and unknown types. */
int hlo_shape_bits(const HloShape *shape);

/* The part of nested tuples that `index` leads to, or NULL. */
const HloShape *hlo_shape_at(const HloShape *shape, Ints index);

typedef enum { HLO_SHAPE_PLAIN, HLO_SHAPE_WITH_LAYOUT } HloShapeStyle;

/* Appends XLA's notation: f32[8,128]{1,0:T(8,128)}. Tuples end in "..." once `text` has grown by
 * `limit` bytes. */
void hlo_shape_print(GString *text, const HloShape *shape, HloShapeStyle style, size_t limit);

void hlo_print_int(GString *text, int64_t value);
void hlo_print_words(GString *text, const char *first, const char *second, const char *third);
void hlo_print_ints(GString *text, Ints ints);
/* Long lists name every fifth position, as XLA's do. */
void hlo_print_separator(GString *text, size_t position);
