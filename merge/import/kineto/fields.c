#include "merge/import/kineto/fields.h"

#include <inttypes.h>
#include <xxhash.h>

#define FIELD_ENTRY(field, scope, key, reading) {key, sizeof(key) - 1, scope, reading},
const FieldEntry field_table[FIELD_COUNT] = {{0}, FIELDS(FIELD_ENTRY)};

enum { LOST_NAMES_KEPT = 3 };

/* Categories that are no events of the job's. A GPU's annotations repeat those of its host. */
enum { CATEGORY_WINDOW = CATEGORY_MEMSET + 1, CATEGORY_IGNORED };

static uint8_t category_named(const char *text)
{
    static const struct {
        const char *text;
        uint8_t category;
    } known[] = {
        {"cpu_op", CATEGORY_OP},
        {"Operator", CATEGORY_OP},
        {"user_annotation", CATEGORY_ANNOTATION},
        {"python_function", CATEGORY_PYTHON},
        {"cuda_runtime", CATEGORY_RUNTIME},
        {"cuda_driver", CATEGORY_RUNTIME},
        {"Runtime", CATEGORY_RUNTIME},
        {"kernel", CATEGORY_KERNEL},
        {"Kernel", CATEGORY_KERNEL},
        {"gpu_memcpy", CATEGORY_COPY},
        {"Memcpy", CATEGORY_COPY},
        {"gpu_memset", CATEGORY_MEMSET},
        {"Memset", CATEGORY_MEMSET},
        {"Trace", CATEGORY_WINDOW},
        {"gpu_user_annotation", CATEGORY_IGNORED},
        {"cuda_sync", CATEGORY_IGNORED},
        {"cuda_event", CATEGORY_IGNORED},
        {"overhead", CATEGORY_IGNORED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (g_str_equal(text, known[i].text))
            return known[i].category;
    }
    return CATEGORY_OTHER;
}

static uint8_t category_of(Recorder *recorder, const Fields *event)
{
    size_t text = fields_get(event, FIELD_CATEGORY, NO_TEXT);
    while (recorder->categories.count <= text)
        VEC_PUSH(&recorder->categories, 0);
    uint8_t *known = &recorder->categories.at[text];
    if (!*known)
        *known = 1 + category_named(recording_text(recorder->recording, text));
    return *known - 1;
}

static Track *track_of(Recorder *recorder, int64_t device, int64_t id)
{
    Recording *recording = recorder->recording;
    if (recording->tracks.count) {
        Track *last = &recording->tracks.at[recorder->last_track];
        if (last->device == device && last->id == id)
            return last;
    }
    recorder->last_track = index_add(&recorder->tracks, device, id, recording->tracks.count);
    if (recorder->last_track == recording->tracks.count)
        VEC_PUSH(&recording->tracks, (Track){id, device});
    return &recording->tracks.at[recorder->last_track];
}

/* In the words of XLA's recorder. AMD's traces give some or none of this. */
static uint32_t describe_launch(Recorder *recorder, const Fields *kernel)
{
    int64_t shape[9] = {fields_get(kernel, FIELD_REGISTERS, 0),
                        fields_get(kernel, FIELD_SHARED_MEMORY, 0),
                        fields_get(kernel, FIELD_OCCUPANCY, 0)};
    for (int i = 0; i < 6; i++) {
        if (fields_have(kernel, i < 3 ? FIELD_GRID : FIELD_BLOCK))
            shape[3 + i] = kernel->extents[i / 3][i % 3];
    }
    XXH128_hash_t hash = XXH3_128bits(shape, sizeof shape);
    uint32_t text = index_find(&recorder->shapes, hash.low64, hash.high64);
    if (text != INDEX_NONE)
        return text;
    g_autofree char *details = g_strdup_printf(
        "regs:%" PRId64 " static_shared:%" PRId64 " occ_pct:%" PRId64 " grid:%" PRId64 ",%" PRId64
        ",%" PRId64 " block:%" PRId64 ",%" PRId64 ",%" PRId64,
        shape[0], shape[1], shape[2], shape[3], shape[4], shape[5], shape[6], shape[7], shape[8]);
    return index_add(&recorder->shapes, hash.low64, hash.high64,
                     recording_intern(recorder->recording, details, strlen(details)));
}

static bool is_backend_annotation(const char *name)
{
    return strncmp(name, "nccl:", 5) == 0 || strncmp(name, "gloo:", 5) == 0;
}

/* A backend's annotation, like nccl:all_reduce, names the call and has its first tensor. Returns
 * the message's position plus one, or 0. */
static uint32_t add_message(Recording *recording, const Fields *event, Category category)
{
    const char *name = recording_text(recording, fields_get(event, FIELD_NAME, NO_TEXT));
    if (fields_have(event, FIELD_COLLECTIVE)) {
        VEC_PUSH(&recording->messages,
                 (Message){event->values[FIELD_COLLECTIVE], fields_get(event, FIELD_GROUP, NO_TEXT),
                           fields_get(event, FIELD_GROUP_DESCRIPTION, NO_TEXT),
                           fields_get(event, FIELD_ELEMENT_TYPE, NO_TEXT),
                           fields_get(event, FIELD_ELEMENTS, 0),
                           fields_get(event, FIELD_GROUP_SIZE, 0)});
    } else if (category <= CATEGORY_ANNOTATION && is_backend_annotation(name)) {
        const char *call = strchr(name, ':') + 1;
        VEC_PUSH(&recording->messages,
                 (Message){recording_intern(recording, call, strlen(call)),
                           .element_type = fields_get(event, FIELD_INPUT_TYPE, NO_TEXT),
                           .elements = fields_get(event, FIELD_INPUT_ELEMENTS, 0)});
    } else {
        return 0;
    }
    return recording->messages.count;
}

static void add_span(Recorder *recorder, const Fields *fields)
{
    Recording *recording = recorder->recording;
    uint8_t category = category_of(recorder, fields);
    RecordedEvent event = {fields->values[FIELD_START],
                           MAX(fields_get(fields, FIELD_DURATION, 0), 0),
                           fields_get(fields, FIELD_NAME, NO_TEXT),
                           category,
                           fields_get(fields, FIELD_SEQUENCE, -1) >= 0,
                           fields_get(fields, FIELD_CORRELATION, 0)};
    if (category == CATEGORY_WINDOW) {
        recording->window_start_ns = event.start_ns;
        recording->window_end_ns = recorded_end_ns(&event);
    }
    if (category >= CATEGORY_WINDOW)
        return;
    if (category < CATEGORY_KERNEL && !fields_get(fields, FIELD_FINISHED, true))
        event.category = CATEGORY_UNFINISHED;
    else
        event.message = add_message(recording, fields, category);
    if (category == CATEGORY_KERNEL)
        event.detail = describe_launch(recorder, fields);
    int64_t device =
        category < CATEGORY_KERNEL
            ? -1
            : MAX(fields_get(fields, FIELD_DEVICE, fields_get(fields, FIELD_PID, 0)), 0);
    Track *track = track_of(recorder, device, fields_get(fields, FIELD_TID, 0));
    VEC_PUSH(&track->events, event);
    recording->event_count++;
}

static void add_memory_change(Recorder *recorder, const Fields *fields)
{
    Recording *recording = recorder->recording;
    Track *thread = track_of(recorder, -1, fields_get(fields, FIELD_TID, 0));
    VEC_PUSH(&thread->events,
             (RecordedEvent){fields->values[FIELD_START], .category = CATEGORY_MEMORY,
                             .detail = recording->memory_changes.count});
    VEC_PUSH(&recording->memory_changes,
             (MemoryChange){fields->values[FIELD_BYTES], fields_get(fields, FIELD_ADDRESS, 0),
                            fields_get(fields, FIELD_ALLOCATED, -1),
                            fields_get(fields, FIELD_RESERVED, 0),
                            MAX(fields_get(fields, FIELD_MEMORY_DEVICE, -1), -1)});
    recording->event_count++;
}

static void name_thread(Recorder *recorder, const Fields *fields)
{
    Recording *recording = recorder->recording;
    const char *kind = recording_text(recording, fields_get(fields, FIELD_NAME, NO_TEXT));
    uint32_t name = fields_get(fields, FIELD_GIVEN_NAME, NO_TEXT);
    if (g_str_equal(kind, "thread_name") &&
        !g_str_has_prefix(recording_text(recording, name), "stream"))
        track_of(recorder, -1, fields_get(fields, FIELD_TID, 0))->name = name;
}

void recorder_add_event(Recorder *recorder, const Fields *event)
{
    char phase = fields_get(event, FIELD_PHASE, 0);
    if (phase == 'M')
        name_thread(recorder, event);
    else if (phase == 'X' && !fields_have(event, FIELD_START))
        recorder_add_broken_event(recorder, event);
    else if (phase == 'X')
        add_span(recorder, event);
    else if (phase == 'i' && fields_have(event, FIELD_START) && fields_have(event, FIELD_BYTES))
        add_memory_change(recorder, event);
}

void recorder_add_broken_event(Recorder *recorder, const Fields *event)
{
    Recording *recording = recorder->recording;
    char phase = fields_get(event, FIELD_PHASE, 'X');
    if (phase != 'X' && phase != 'i')
        return;
    if (fields_have(event, FIELD_ARGS) && fields_have(event, FIELD_PHASE) &&
        fields_have(event, FIELD_START) && fields_have(event, FIELD_DURATION)) {
        add_span(recorder, event);
        recording->trimmed_events++;
        return;
    }
    recording->lost_events++;
    uint32_t name = fields_get(event, FIELD_NAME, NO_TEXT);
    bool is_new = name != NO_TEXT && recording->lost_names.count < LOST_NAMES_KEPT;
    VEC_EACH(known, &recording->lost_names)
        is_new &= *known != name;
    if (is_new)
        VEC_PUSH(&recording->lost_names, name);
}

void recorder_add_device(Recorder *recorder, const Fields *device)
{
    VEC_PUSH(&recorder->recording->devices,
             (DeviceProperties){
                 fields_get(device, FIELD_DEVICE_ID, 0), fields_get(device, FIELD_MAJOR, 0),
                 fields_get(device, FIELD_MINOR, 0), fields_get(device, FIELD_MULTIPROCESSORS, 0),
                 fields_get(device, FIELD_DEVICE_NAME, NO_TEXT)});
}

void recorder_add_header(Recorder *recorder, const Fields *header)
{
    Recording *recording = recorder->recording;
    recording->base_ns = fields_get(header, FIELD_BASE_TIME, 0);
    recording->hostname = fields_get(header, FIELD_HOSTNAME, NO_TEXT);
    int64_t rank = fields_get(header, FIELD_RANK, -1);
    int64_t world_size = fields_get(header, FIELD_WORLD_SIZE, 0);
    if (rank >= 0 && rank < world_size && world_size <= UINT32_MAX) {
        recording->rank = rank;
        recording->world_size = world_size;
        recording->process_groups = fields_get(header, FIELD_GROUP_COUNT, 0);
    }
}

void recorder_clear(Recorder *recorder)
{
    index_clear(&recorder->tracks);
    index_clear(&recorder->shapes);
    VEC_FREE(&recorder->categories);
}
