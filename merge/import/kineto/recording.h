/* What is kept of a Kineto trace between reading its JSON and writing it as an XSpace. Times are
 * nanoseconds, as the file gives them: without its base time. */
#pragma once

#include <stdbool.h>

#include "common/names.h"

/* The `cat` of an event, whichever year's spelling it has. */
typedef enum {
    CATEGORY_OTHER,
    CATEGORY_OP,
    CATEGORY_ANNOTATION,
    CATEGORY_PYTHON,
    CATEGORY_RUNTIME, /* a call of CUDA or HIP */
    CATEGORY_BLOCKED, /* such a call that joining found to have waited for the GPU */
    CATEGORY_MEMORY,
    CATEGORY_UNFINISHED, /* any of those, cut by the window's end */
    /* Those on a GPU come last. */
    CATEGORY_KERNEL,
    CATEGORY_COPY,
    CATEGORY_MEMSET,
} Category;

/* Texts are positions in Recording.texts, where this one is empty. */
enum { NO_TEXT = 0 };

typedef struct {
    int64_t start_ns, duration_ns;
    uint32_t name : 24, category : 7;
    uint32_t has_gradient : 1; /* autograd follows this op */
    uint32_t correlation;      /* 0 if it has none */
    uint32_t detail;  /* a kernel's launch shape as a text, or a position in `memory_changes` */
    uint32_t message; /* its position in `messages` plus one, or 0 */
    /* Set by joining, on kernels, copies and memory changes: the op behind it, and FILE:LINE. */
    uint32_t op, source;
    int64_t queued_ns; /* on a GPU: since its launch began, or -1 */
} RecordedEvent;

/* A host's thread, or a GPU's stream. */
typedef struct {
    int64_t id;
    int64_t device; /* -1 for a thread */
    uint32_t name;
    VEC(RecordedEvent) events;
} Track;

/* What an event says about the collective or the send that it is part of. */
typedef struct {
    uint32_t call, group, group_description, element_type; /* texts */
    int64_t elements, group_size;                          /* 0 if it does not say */
} Message;

typedef struct {
    int64_t bytes, address, allocated, reserved; /* `allocated` is -1 if it does not say */
    int64_t device;                              /* -1 for the host's memory */
} MemoryChange;

typedef struct {
    int64_t id, major, minor, multiprocessors;
    uint32_t name;
} DeviceProperties;

typedef struct {
    Arena *arena;
    Names texts;
    VEC(Track) tracks;
    VEC(Message) messages;
    VEC(MemoryChange) memory_changes;
    VEC(DeviceProperties) devices;
    size_t event_count;

    uint32_t hostname;
    int64_t base_ns, rank, world_size, process_groups;
    /* From the profiler's own span, which follows the events. Both 0 if there is none. */
    int64_t window_start_ns, window_end_ns;

    /* Events that were lost to invalid JSON, and those that lost only some of their `args`. */
    size_t lost_events, trimmed_events;
    VEC(uint32_t) lost_names; /* the first few, as far as they could be read */
    bool has_damaged_header, is_cut;
    bool has_step_markers; /* set by joining */
} Recording;

Recording *recording_new(void);
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

static inline char *recording_text(const Recording *recording, uint32_t text)
{
    return recording->texts.texts.at[text];
}

static inline uint32_t recording_intern(Recording *recording, const void *text, size_t size)
{
    return names_intern(&recording->texts, recording->arena, text, size);
}

static inline int64_t recorded_end_ns(const RecordedEvent *event)
{
    return event->start_ns + event->duration_ns;
}
