/* Uses the names and stats of XLA's recorders where they have one, so that the analyses need not
 * know the difference. merge/dialect/pytorch.h has the rest. */
#include "merge/import/kineto/writer.h"

#include <inttypes.h>

#include "common/text.h"
#include "merge/dialect/pytorch.h"
#include "merge/import/kineto/calls.h"
#include "merge/import/plane_writer.h"
#include "proto/wire_write.h"
#include "proto/xspace.h"

/* An event further than this from the others has a broken time. Picoseconds last a hundred days. */
#define MAX_DISTANCE_NS (INT64_C(86400) * 1000000000)
#define UNIX_TIME_FROM_NS INT64_C(1000000000000000000)

enum { PS_PER_NS = 1000 };

typedef struct {
    Recording *recording;
    PlaneWriter plane;
    int64_t anchor_ns, origin_ns, end_ns;
    size_t untimed_events;
    const char **op_texts; /* by text, as a tf_op stat; NULL until needed */
} Writer;

static bool has_sound_time(const Writer *writer, const RecordedEvent *event)
{
    return (uint64_t)event->start_ns - writer->anchor_ns + MAX_DISTANCE_NS < 2 * MAX_DISTANCE_NS &&
           event->duration_ns < MAX_DISTANCE_NS;
}

static void find_window(Writer *writer)
{
    const Recording *recording = writer->recording;
    size_t most = 0;
    VEC_EACH(track, &recording->tracks) {
        if (track->events.count > most)
            writer->anchor_ns = track->events.at[track->events.count / 2].start_ns;
        most = MAX(most, track->events.count);
    }
    RecordedEvent window = {recording->window_start_ns,
                            recording->window_end_ns - recording->window_start_ns};
    if (!most)
        writer->anchor_ns = window.start_ns;
    bool has_window = window.duration_ns > 0 && has_sound_time(writer, &window);
    writer->origin_ns = has_window ? window.start_ns : writer->anchor_ns;
    /* A job that steps its own profiler closes the window itself, so it has not stalled. */
    writer->end_ns =
        has_window && !recording->has_step_markers ? recorded_end_ns(&window) : writer->anchor_ns;
    VEC_EACH(track, &recording->tracks) {
        VEC_EACH(event, &track->events) {
            writer->untimed_events += !has_sound_time(writer, event);
            if (!has_sound_time(writer, event))
                continue;
            writer->origin_ns = MIN(writer->origin_ns, event->start_ns);
            if (event->category != CATEGORY_UNFINISHED)
                writer->end_ns = MAX(writer->end_ns, recorded_end_ns(event));
        }
    }
}

static uint32_t type_of(Writer *writer, const RecordedEvent *event)
{
    static const char *const activities[] = {
        [CATEGORY_OTHER] = PYTORCH_OTHER,           [CATEGORY_OP] = PYTORCH_OP,
        [CATEGORY_ANNOTATION] = PYTORCH_ANNOTATION, [CATEGORY_PYTHON] = PYTORCH_PYTHON,
        [CATEGORY_RUNTIME] = PYTORCH_RUNTIME,       [CATEGORY_BLOCKED] = PYTORCH_BLOCKED,
        [CATEGORY_MEMORY] = PYTORCH_MEMORY,         [CATEGORY_UNFINISHED] = PYTORCH_UNFINISHED,
        [CATEGORY_KERNEL] = PYTORCH_KERNEL,         [CATEGORY_COPY] = PYTORCH_COPY,
        [CATEGORY_MEMSET] = PYTORCH_MEMSET,
    };
    const Recording *recording = writer->recording;
    bool is_memory = event->category == CATEGORY_MEMORY;
    bool frees = is_memory && recording->memory_changes.at[event->detail].bytes < 0;
    uint64_t key = (uint64_t)event->name << 8 | event->category << 1 | frees;
    uint32_t type = plane_find_type(&writer->plane, key);
    if (type)
        return type;
    plane_add_shared_text(&writer->plane, PYTORCH_ACTIVITY_STAT, activities[event->category]);
    return plane_add_type(&writer->plane, key,
                          !is_memory ? recording_text(recording, event->name)
                          : frees    ? "MemoryDeallocation"
                                     : "MemoryAllocation");
}

static void add_memory_stats(Writer *writer, const RecordedEvent *event)
{
    PlaneWriter *plane = &writer->plane;
    const MemoryChange *change = &writer->recording->memory_changes.at[event->detail];
    char allocator[32] = "CPU";
    if (change->device >= 0)
        g_snprintf(allocator, sizeof allocator, "GPU_%" PRId64, change->device);
    plane_add_text(plane, "allocator_name", allocator);
    plane_add_integer(plane, "addr", change->address);
    plane_add_integer(plane, "requested_bytes", ABS(change->bytes));
    plane_add_integer(plane, "allocation_bytes", ABS(change->bytes));
    plane_add_integer(plane, "bytes_allocated", change->allocated);
    plane_add_integer(plane, "bytes_available", MAX(change->reserved - change->allocated, 0));
    if (event->op != NO_TEXT)
        plane_add_shared_text(plane, "tf_op", recording_text(writer->recording, event->op));
}

static void add_device_stats(Writer *writer, const RecordedEvent *event)
{
    Recording *recording = writer->recording;
    const char **op = &writer->op_texts[event->op];
    if (!*op)
        *op =
            arena_join(recording->arena, recording_text(recording, event->op), PYTORCH_OP_MARK, "");
    plane_add_shared_text(&writer->plane, "tf_op", *op);
    if (event->queued_ns >= 0)
        plane_add_integer(&writer->plane, "queued_ns", event->queued_ns);
    if (event->category == CATEGORY_KERNEL)
        plane_add_shared_text(&writer->plane, "kernel_details",
                              recording_text(recording, event->detail));
}

static void add_call_stats(PlaneWriter *plane, const CallFacts *call)
{
    plane_add_text(plane, "collective_call", call->name);
    plane_add_text(plane, "process_group", call->group);
    plane_add_text(plane, "process_group_kind", call->group_kind);
    plane_add_text(plane, "collective_opcode", call->opcode);
    plane_add_integer(plane, "operand_bytes", call->operand_bytes);
    plane_add_integer(plane, "group_size", call->group_size);
}

static void write_event(Writer *writer, const RecordedEvent *event)
{
    PlaneWriter *plane = &writer->plane;
    const char *name = recording_text(writer->recording, event->name);
    uint32_t type = type_of(writer, event);
    CallFacts call;
    int64_t step;
    bool is_call = (event->message || event->category == CATEGORY_KERNEL) &&
                   describe_call(writer->recording, event, &call);
    /* A thread can start a send and go on, so the send's event need not nest. */
    if (event->category == CATEGORY_UNFINISHED || (is_call && event->category < CATEGORY_KERNEL))
        plane_add_integer(plane, "_a", true);
    if (event->has_gradient && !writer->recording->devices.count)
        plane_add_integer(plane, PYTORCH_GRADIENT_STAT, true);
    if (event->correlation)
        plane_add_integer(plane, "correlation_id", event->correlation);
    if (event->category >= CATEGORY_KERNEL)
        add_device_stats(writer, event);
    else if (event->category == CATEGORY_MEMORY)
        add_memory_stats(writer, event);
    if (event->category <= CATEGORY_ANNOTATION && pytorch_step_number(name, &step)) {
        plane_add_integer(plane, "step_num", step);
        plane_add_text(plane, "step_name", name);
    }
    if (event->source != NO_TEXT &&
        (event->category >= CATEGORY_KERNEL || event->category == CATEGORY_OP))
        plane_add_shared_text(plane, "source", recording_text(writer->recording, event->source));
    if (is_call)
        add_call_stats(plane, &call);
    int64_t start_ns = MIN(event->start_ns, writer->end_ns);
    plane_add_event(plane, type, (start_ns - writer->origin_ns) * PS_PER_NS,
                    MIN(event->duration_ns, writer->end_ns - start_ns) * PS_PER_NS);
}

static void write_track(Writer *writer, Track *track)
{
    if (!track->events.count)
        return;
    g_autofree char *name =
        track->name != NO_TEXT
            ? g_strdup(recording_text(writer->recording, track->name))
            : g_strdup_printf(track->device < 0 ? "thread %" PRId64 : "Stream #%" PRId64,
                              track->id);
    plane_open_line(&writer->plane, track->id, name);
    VEC_EACH(event, &track->events) {
        if (has_sound_time(writer, event))
            write_event(writer, event);
    }
    plane_close_line(&writer->plane);
    VEC_FREE(&track->events);
}

static void describe_device(Writer *writer, int64_t device)
{
    PlaneWriter *plane = &writer->plane;
    VEC_EACH(known, &writer->recording->devices) {
        if (known->id != device)
            continue;
        const char *name = recording_text(writer->recording, known->name);
        plane_add_text(plane, "gpu_model", name);
        plane_add_text(plane, "device_vendor", strstr(name, "AMD") ? "AMD" : "Nvidia");
        plane_add_integer(plane, "compute_cap_major", known->major);
        plane_add_integer(plane, "compute_cap_minor", known->minor);
        plane_add_integer(plane, "core_count", known->multiprocessors);
        return;
    }
}

static int compare_tracks(const void *left, const void *right)
{
    const Track *a = left, *b = right;
    return COMPARE(a->device, b->device) ?: COMPARE(a->id, b->id);
}

static void write_planes(Writer *writer, GString *out)
{
    Recording *recording = writer->recording;
    VEC_SORT(&recording->tracks, compare_tracks);
    for (size_t i = 0; i < recording->tracks.count;) {
        int64_t device = recording->tracks.at[i].device;
        g_autofree char *name =
            device < 0 ? g_strdup("/host:CPU") : g_strdup_printf("/device:GPU:%" PRId64, device);
        writer->plane = plane_writer_open(out, name);
        for (; i < recording->tracks.count && recording->tracks.at[i].device == device; i++)
            write_track(writer, &recording->tracks.at[i]);
        describe_device(writer, device);
        plane_writer_close(&writer->plane);
    }
}

/* The profiler's own span is written after the job's events. */
static bool lacks_events(const Recording *recording)
{
    return recording->is_cut && !recording->window_end_ns;
}

static void write_environment(const Writer *writer, GString *out)
{
    const Recording *recording = writer->recording;
    PlaneWriter plane = plane_writer_open(out, "Task Environment");
    if (recording->base_ns + writer->origin_ns >= UNIX_TIME_FROM_NS) {
        plane_add_integer(&plane, "profile_start_time", recording->base_ns + writer->origin_ns);
        plane_add_integer(&plane, "profile_stop_time", recording->base_ns + writer->end_ns);
    }
    plane_add_integer(&plane, "rank", recording->rank);
    plane_add_integer(&plane, "world_size", recording->world_size);
    plane_add_integer(&plane, "process_groups", recording->process_groups);
    plane_add_integer(&plane, "cut_short", lacks_events(recording));
    plane_writer_close(&plane);
}

G_GNUC_PRINTF(2, 3) static void write_warning(GString *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    wire_put_bytes(out, XSPACE_WARNING >> 3, text, strlen(text));
}

static void write_losses(const Writer *writer, GString *out)
{
    enum { NAME_BYTES = 60 };
    const Recording *recording = writer->recording;
    g_autoptr(GString) names = g_string_new(NULL);
    VEC_EACH(name, &recording->lost_names)
        g_string_append_printf(names, "%s'%.*s'", names->len ? ", " : ", with names that begin ",
                               NAME_BYTES, recording_text(recording, *name));
    if (recording->lost_events)
        write_warning(out,
                      "invalid JSON cost it %zu event%s%s; keep quotes, backslashes and line ends "
                      "out of annotations",
                      recording->lost_events, plural(recording->lost_events), names->str);
    if (recording->trimmed_events)
        write_warning(out, "invalid JSON cost %zu event%s some arguments; the times are kept",
                      recording->trimmed_events, plural(recording->trimmed_events));
    if (recording->has_damaged_header)
        write_warning(out, "its header is invalid JSON, so its rank or its clock may be unknown");
    if (writer->untimed_events)
        write_warning(out, "%zu event%s left out, for lying over a day from the rest",
                      writer->untimed_events, writer->untimed_events == 1 ? " is" : "s are");
    if (lacks_events(recording))
        write_warning(out,
                      "the file is cut short after %zu event%s, which are kept; the rest is lost, "
                      "from all over the window. Copy it again, or let the job finish writing",
                      recording->event_count, plural(recording->event_count));
    else if (recording->is_cut)
        write_warning(out, "the file is cut short after its last event, so its rank, its clock or "
                           "its threads' names may be unknown");
}

GBytes *recording_write_xspace(Recording *recording)
{
    g_autofree const char **op_texts = g_new0(const char *, recording->texts.texts.count);
    Writer writer = {recording, .op_texts = op_texts};
    GString *out = g_string_new(NULL);
    const char *hostname = recording_text(recording, recording->hostname);
    find_window(&writer);
    write_planes(&writer, out);
    write_environment(&writer, out);
    write_losses(&writer, out);
    wire_put_bytes(out, XSPACE_HOSTNAME >> 3, hostname, strlen(hostname));
    return g_string_free_to_bytes(out);
}
