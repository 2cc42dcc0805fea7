/* A dialect knows the names that one framework or library gives to its events. One trace can mix
 * several, as a JAX job with tf.data does, so each question goes to every dialect in turn, and the
 * first answer wins. Ask once for each name, and never for each event. */
#pragma once

#include <stdbool.h>

#include "common/arena.h"
#include "merge/dialect/meaning.h"

typedef enum { MATCH_PREFIX, MATCH_WHOLE } NameMatch;

typedef struct {
    const char *text;
    EventMeaning meaning;
    NameMatch match;
} NameRule;

/* The first that fits, or NULL. `rules` ends with {0}. */
const NameRule *name_rule_find(const NameRule *rules, const char *name);

/* Any member may be NULL. */
typedef struct {
    /* A stat by which its recorder says what kind each type of event is. Such a type goes to
     * classify() alone, which leaves `op` as it is for what is no op. */
    const char *activity_stat;
    EventMeaning (*classify)(char *name, const char *activity, OpName *op);
    /* The names that it knows for certain. Ends with {0}. */
    const NameRule *rules;
    /* Judges by its form a name that no dialect has a rule for. MEANING_PLAIN is no answer. */
    EventMeaning (*infer_meaning)(const char *name, const OpName *op);
    /* Sets `op` and returns true if `text` names one of its ops. */
    bool (*parse_op)(Arena *arena, char *text, OpName *op);
    bool (*is_collective_kernel)(const char *name);
    /* How the names of the threads that prepare input ahead of the steps begin. */
    const char *input_thread_prefix;
    /* The stat that marks the stages of its data loader, whatever their names. */
    const char *loader_stat;
} Dialect;

/* merge/dialect/NAME.c defines NAME_dialect. XLA stays last, since it takes every C++ name that is
 * left for the runtime's. */
/* clang-format off */
#define DIALECTS(X) \
    X(python) \
    X(pytorch) \
    X(tf_data) \
    X(tensorflow) \
    X(jax) \
    X(grain) \
    X(torch_xla) \
    X(gpu_libraries) \
    X(xla)
/* clang-format on */

#define DECLARE_DIALECT(name) extern const Dialect name##_dialect;
DIALECTS(DECLARE_DIALECT)

/* The one whose `activity_stat` has that name, or NULL. */
const Dialect *dialects_find_by_activity_stat(const char *name);
/* The result borrows from `text` and `arena`. */
OpName dialects_parse_op(Arena *arena, char *text);
/* `op` is what dialects_parse_op() made of the name. */
EventMeaning dialects_meaning(const char *name, const OpName *op);
bool dialects_is_collective_kernel(const char *name);
bool dialects_is_input_thread(const char *name);
bool dialects_is_loader_stat(const char *name);
