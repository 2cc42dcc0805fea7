/* .pt.trace.json: the Chrome trace that PyTorch's profiler, Kineto, writes. */
#include "merge/import/importer.h"
#include "merge/import/kineto/join.h"
#include "merge/import/kineto/memory.h"
#include "merge/import/kineto/reader.h"
#include "merge/import/kineto/writer.h"
#include "merge/import/unpack.h"

/* Milliseconds or nanoseconds since 1970. */
static size_t stamp_length(const char *stem)
{
    enum { FEWEST_DIGITS = 13 };
    const char *dot = strrchr(stem, '.');
    size_t digits = dot && dot != stem ? strspn(dot + 1, "0123456789") : 0;
    return digits >= FEWEST_DIGITS && !dot[digits + 1] ? digits + 1 : 0;
}

static bool has_any(const char *text, const char *const *words)
{
    while (*words && !strstr(text, *words))
        words++;
    return *words;
}

/* Other Chrome traces, such as XProf's and our own, have neither its header nor its categories. */
static bool recognizes(GBytes *file)
{
    enum { FIRST_BYTES = 64, SAMPLE_BYTES = 16 << 10 };
    static const char *const keys[] = {"\"traceEvents\"", "\"deviceProperties\"",
                                       "\"distributedInfo\"", NULL};
    static const char *const categories[] = {"\"cpu_op\"",       "\"user_annotation\"",
                                             "\"cuda_runtime\"", "\"python_function\"",
                                             "\"Operator\"",     NULL};
    g_autoptr(Unpacker) unpacker = unpacker_new(file);
    char sample[SAMPLE_BYTES + 1];
    size_t size = unpacker_read(unpacker, sample, FIRST_BYTES);
    sample[size] = '\0';
    if (sample[strspn(sample, " \t\r\n")] != '{')
        return false;
    sample[size + unpacker_read(unpacker, sample + size, SAMPLE_BYTES - size)] = '\0';
    return has_any(sample, keys) && (strstr(sample, "\"schemaVersion\"") ||
                                     (strstr(sample, "\"cat\"") && has_any(sample, categories)));
}

static TraceIdentity identify(GBytes *file)
{
    g_autoptr(Recording) start = recording_read_start(file);
    if (!start)
        return (TraceIdentity){0};
    TraceIdentity identity = {start->rank, start->world_size};
    VEC_EACH(track, &start->tracks) {
        if (track->events.count && !identity.moment_ns)
            identity.moment_ns = start->base_ns + track->events.at[0].start_ns;
    }
    return identity;
}

static GBytes *read_xspace(GBytes *file, GError **error)
{
    g_autoptr(Recording) recording = recording_read(file, error);
    if (!recording)
        return NULL;
    if (!recording->event_count && (recording->is_cut || recording->lost_events)) {
        fail(error, "it is cut short or damaged before its first whole event; copy it again once "
                    "its writer has finished");
        return NULL;
    }
    recording_join(recording);
    recording_total_memory(recording);
    return recording_write_xspace(recording);
}

const Importer kineto_importer = {
    .suffixes = (const char *const[]){".pt.trace.json", NULL},
    .shared_suffix = ".json",
    .stamp_length = stamp_length,
    .streams = true,
    .max_gib = RECORDING_MAX_GIB,
    .recognizes = recognizes,
    .identify = identify,
    .read_xspace = read_xspace,
};
