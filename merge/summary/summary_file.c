/* A summary file is a magic word, a format byte, and a zstd frame that holds the message. */
#include <zstd.h>

#include "merge/summary/ledger/check.h"
#include "merge/summary/summary.h"
#include "merge/summary/time_kind.h"
#include "proto/message.h"

#define MAGIC "podsum\n"
#define REMAKE "; make it again from the trace with `podprof summarize`"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    HEADER_BYTES = MAGIC_BYTES + 1,
    MAX_SUMMARY_BYTES = 1 << 30
};

GBytes *summary_encode(const Podprof__Summary *summary)
{
    g_autoptr(Arena) arena = arena_new();
    ProtobufCBinaryData packed = message_pack(arena, summary);
    size_t room = ZSTD_compressBound(packed.len);
    uint8_t *file = g_malloc(HEADER_BYTES + room);
    memcpy(file, MAGIC, MAGIC_BYTES);
    file[MAGIC_BYTES] = SUMMARY_FORMAT;
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, file + HEADER_BYTES, room, packed.data, packed.len);
    ZSTD_freeCCtx(context);
    if (ZSTD_isError(size))
        g_error("cannot compress a summary: %s", ZSTD_getErrorName(size));
    return g_bytes_new_take(g_realloc(file, HEADER_BYTES + size), HEADER_BYTES + size);
}

static bool activities_are_whole(const Podprof__Activities *activities, size_t steps)
{
    if (!activities || activities->n_kinds != activities->n_names ||
        activities->n_wheres != activities->n_scopes ||
        (activities->n_calls && activities->n_calls != activities->n_names) ||
        (activities->n_scopes && activities->n_scopes != activities->n_names))
        return false;
    for (size_t i = 0; i < activities->n_kinds; i++) {
        if ((unsigned)activities->kinds[i] > PODPROF__ACTIVITIES__KIND__COPY)
            return false;
    }
    return activities->n_self_us == activities->n_names * steps;
}

static bool launch_is_whole(const Podprof__Launch *launch, const Podprof__Profile *profile)
{
    size_t ops = launch->n_names;
    for (size_t i = 0; i < ops; i++) {
        if (launch->names[i] >= profile->n_collective_names)
            return false;
    }
    return ops && launch->n_counts == ops && launch->n_total_ps == ops &&
           launch->n_first_start_ps == ops && launch->n_last_end_ps == ops && launch->step >= -1 &&
           launch->step < (int64_t)profile->n_steps;
}

static bool core_is_whole(const Podprof__Core *core, const Podprof__Profile *profile)
{
    for (size_t i = 0; i < core->n_steps; i++) {
        const Podprof__CoreStep *step = core->steps[i];
        if (step->step >= profile->n_steps || (i && step->step <= core->steps[i - 1]->step) ||
            step->duration_ps <= 0 || step->n_time_ps != TIME_KIND_COUNT ||
            step->n_category_ps != core->n_categories)
            return false;
    }
    for (size_t i = 0; i < core->n_launches; i++) {
        if (!launch_is_whole(core->launches[i], profile))
            return false;
    }
    return activities_are_whole(core->activities, profile->n_steps);
}

static bool pipeline_is_whole(const Xprof__InputPipelineStats *pipeline)
{
    return pipeline && pipeline->metadata && pipeline->n_stats;
}

static bool profile_is_whole(const Podprof__Profile *profile)
{
    if (!profile || !profile->tf_data || (unsigned)profile->hardware > XPROF__HARDWARE_TYPE__TPU ||
        !activities_are_whole(profile->host_activities, profile->n_steps))
        return false;
    for (size_t i = 1; i < profile->n_steps; i++) {
        if (profile->steps[i]->number <= profile->steps[i - 1]->number)
            return false;
    }
    for (size_t i = 0; i < profile->n_cores; i++) {
        if (!core_is_whole(profile->cores[i], profile))
            return false;
    }
    for (size_t i = 0; i < profile->tf_data->n_input_pipelines; i++) {
        if (!pipeline_is_whole(profile->tf_data->input_pipelines[i]->value))
            return false;
    }
    for (size_t i = 0; i < profile->tf_data->n_iterator_metadata; i++) {
        if (!profile->tf_data->iterator_metadata[i]->value)
            return false;
    }
    return !profile->ledger || ledger_is_whole(profile);
}

static bool summary_is_whole(const Podprof__Summary *summary)
{
    for (size_t i = 0; i < summary->n_kernels; i++) {
        if (summary->kernels[i]->n_block_dim != 3 || summary->kernels[i]->n_grid_dim != 3)
            return false;
    }
    return summary->host_ops && summary->device_ops && profile_is_whole(summary->profile);
}

bool summary_check(const Podprof__Summary *summary, GError **error)
{
    return summary_is_whole(summary) ||
           fail(error, "its steps and events contradict one another; capture it again");
}

/* The first summaries had no place for the time spent compiling. */
static void add_compile_times(Arena *arena, const Podprof__Core *core)
{
    for (size_t i = 0; i < core->n_steps; i++) {
        Podprof__CoreStep *step = core->steps[i];
        if (step->n_time_ps != TIME_KIND_COUNT - 1)
            continue;
        int64_t *time_ps = arena_array(arena, int64_t, TIME_KIND_COUNT);
        for (size_t kind = 0; kind < step->n_time_ps; kind++)
            time_ps[kind + (kind >= TIME_COMPILE)] = step->time_ps[kind];
        step->time_ps = time_ps;
        step->n_time_ps = TIME_KIND_COUNT;
    }
}

static Podprof__Summary *unpack_profile(Arena *arena, const uint8_t *packed, size_t size)
{
    const Podprof__SummaryWithoutTables *part =
        message_unpack(arena, &podprof__summary_without_tables__descriptor, packed, size);
    if (!part)
        return NULL;
    Podprof__Summary *summary = MESSAGE_NEW(arena, podprof__summary);
    summary->trace_checksum = part->trace_checksum;
    summary->profile = part->profile;
    summary->host_ops = summary->device_ops = MESSAGE_NEW(arena, xprof__op_metrics_db);
    return summary;
}

static Podprof__Summary *unpack_frame(Arena *arena, const uint8_t *frame, size_t size,
                                      bool with_tables)
{
    unsigned long long claimed = ZSTD_getFrameContentSize(frame, size);
    g_autofree uint8_t *packed = claimed <= MAX_SUMMARY_BYTES ? g_try_malloc(claimed) : NULL;
    if (!packed || ZSTD_decompress(packed, claimed, frame, size) != claimed)
        return NULL;
    Podprof__Summary *summary =
        with_tables ? message_unpack(arena, &podprof__summary__descriptor, packed, claimed)
                    : unpack_profile(arena, packed, claimed);
    for (size_t i = 0; summary && summary->profile && i < summary->profile->n_cores; i++)
        add_compile_times(arena, summary->profile->cores[i]);
    return summary && summary_is_whole(summary) ? summary : NULL;
}

static Podprof__Summary *decode(Arena *arena, GBytes *encoded, bool with_tables, GError **error)
{
    size_t size;
    const uint8_t *file = g_bytes_get_data(encoded, &size);
    Podprof__Summary *summary = NULL;
    if (size < HEADER_BYTES || memcmp(file, MAGIC, MAGIC_BYTES) != 0)
        fail(error, "it is not a podprof summary" REMAKE);
    else if (!file[MAGIC_BYTES] || file[MAGIC_BYTES] > SUMMARY_FORMAT)
        fail(error, "it has format %d, and this podprof reads formats up to %d" REMAKE,
             file[MAGIC_BYTES], SUMMARY_FORMAT);
    else if (!(summary =
                   unpack_frame(arena, file + HEADER_BYTES, size - HEADER_BYTES, with_tables)))
        fail(error, "it is truncated, damaged or larger than 1 GiB unpacked" REMAKE);
    return summary;
}

Podprof__Summary *summary_decode(Arena *arena, GBytes *encoded, GError **error)
{
    return decode(arena, encoded, true, error);
}

Podprof__Summary *summary_decode_profile(Arena *arena, GBytes *encoded, GError **error)
{
    return decode(arena, encoded, false, error);
}
