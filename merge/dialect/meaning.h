/* What a name can say about an event. Dialects give these values, and the analyses decide on them
 * and not on names. To add a meaning, list it here and give it a rule in a dialect. */
#pragma once

#include <glib.h>

typedef enum {
    MEANING_PLAIN,   /* an op, a user's annotation, or anything else that no dialect knows */
    MEANING_RUNTIME, /* the framework's own machinery, which mostly waits for other threads */

    /* Steps */
    MEANING_STEP,      /* one step, whatever its stats say */
    MEANING_STEP_NAME, /* named like a step; its stats say whether it is one */
    MEANING_STEP_END,  /* an optimizer's update, which ends a step */

    /* Launches */
    MEANING_DIRECT_OP,         /* an op that the calling thread runs, or launches, by itself */
    MEANING_BACKWARD,          /* such an op that computes one node's gradients */
    MEANING_COLLECTIVE_LAUNCH, /* such an op that asks a process group for a collective */
    MEANING_COLLECTIVE,        /* that collective, where the host's own threads run it */
    MEANING_JIT_CALL,          /* a call of a compiled function */
    MEANING_FUNCTION_RUN,      /* the runtime's own event around one run of a graph */
    MEANING_EXECUTOR,          /* one thread's turn at running a graph's ops */
    MEANING_EAGER_EXECUTE,     /* the dispatch of one op or function outside any graph */
    MEANING_WRAPPER,           /* only encloses work, and counts as none itself */
    MEANING_TPU_ENQUEUE,       /* hands a program to a TPU */

    MEANING_DEVICE_WAIT, /* the host waits for a program's result */
    MEANING_DEVICE_PUT,  /* the host copies an array to its devices */

    /* Python's own tracer */
    MEANING_PYTHON_FRAME,
    MEANING_GARBAGE_COLLECTION,

    MEANING_OP_END,  /* follows the end of the XLA op that it is linked to */
    MEANING_COMPILE, /* tracing, lowering or compiling, with all that is inside it */

    /* The instants at which a thread pool's task starts and stops */
    MEANING_REGION_START,
    MEANING_REGION_STOP,

    /* Input */
    MEANING_INPUT_WAIT,     /* the program waits for its next batch */
    MEANING_INFEED,         /* the host sends a batch to a TPU */
    MEANING_ITERATOR,       /* a stage of an input pipeline makes one element */
    MEANING_DATA_FUNCTION,  /* a user's function that such a stage runs */
    MEANING_BUFFER_PRODUCE, /* a stage puts an element into its buffer */
    MEANING_BUFFER_CONSUME, /* a stage takes one out */
    MEANING_LOADER_STAGE,   /* a stage of grain's that the training loop does not call itself */

    MEANING_COUNT,
} EventMeaning;

/* Sets of meanings are 32-bit masks. */
#define MEANING_BIT(meaning) (1u << (meaning))
G_STATIC_ASSERT(MEANING_COUNT <= 32);

#define STEP_MEANINGS (MEANING_BIT(MEANING_STEP) | MEANING_BIT(MEANING_STEP_NAME))

typedef enum {
    OP_NONE, /* not an op */
    OP_TENSORFLOW,
    OP_JAX,
    OP_PYTORCH,
    OP_DATASET,
    /* Copies come last. */
    OP_COPY_TO_DEVICE,
    OP_COPY_TO_HOST,
    OP_COPY_ON_DEVICE,
    OP_COPY_ON_HOST,
} OpKind;

/* The framework op behind an event's name or a tf_op stat. */
typedef struct {
    OpKind kind;
    char *name, *type; /* for OP_NONE, the whole text and "" */
} OpName;
