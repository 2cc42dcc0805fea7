#include "net/profiler/options.h"

#include <inttypes.h>

#include "common/log.h"

typedef Xprof__ProfileOptions__AdvancedConfigurationEntry Entry;
typedef Xprof__ProfileOptions__AdvancedConfigValue Value;

enum { MAX_TRACER_LEVEL = 3 };

#define CONTINUOUS_KEY "enable_continuous_profiling"

/* Only for warnings: frameworks add keys faster than this list can follow. */
static const char *const known_keys[] = {
    "host_tracer_level",
    "device_tracer_level",
    "python_tracer_level",
    "include_dataset_ops",
    "enable_hlo_proto",
    "gpu_enable_cupti_activity_graph_trace",
    "gpu_enable_nvtx_tracking",
    "gpu_max_activity_api_events",
    "gpu_max_annotation_strings",
    "gpu_max_callback_api_events",
    "gpu_num_chips_to_profile_per_task",
    "gpu_pm_sample_buffer_size_per_gpu_mb",
    "gpu_pm_sample_counters",
    "gpu_pm_sample_interval_us",
    "gpu_range_profiling_allow_multipass",
    "gpu_range_profiling_counters",
    "torch_profile_memory",
    "torch_record_shapes",
    "tpu_num_chips_to_profile_per_task",
    "tpu_num_sparse_core_tiles_to_trace",
    "tpu_num_sparse_cores_to_trace",
    "tpu_trace_mode",
};

/* The fewest characters to add, drop or change, with no regard to case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    g_autofree size_t *row = g_new(size_t, length + 1);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (g_ascii_tolower(*a) != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(changed, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

static void warn_if_unknown(const char *key)
{
    enum { MAX_TYPING_ERRORS = 3 };
    const char *nearest = NULL;
    size_t least = MAX_TYPING_ERRORS + 1;
    for (size_t i = 0; i < G_N_ELEMENTS(known_keys); i++) {
        if (g_str_equal(key, known_keys[i]))
            return;
        size_t distance = edit_distance(key, known_keys[i]);
        if (distance < least) {
            least = distance;
            nearest = known_keys[i];
        }
    }
    g_autofree char *advice =
        nearest ? g_strdup_printf("did you mean %s?", nearest) : g_strdup("check its spelling");
    log_warning(
        "podprof does not know the option %s, and passes it on. A GPU tracer does not start "
        "with a key that it does not know; %s",
        key, advice);
}

static bool parse_level(const char *key, const char *text, uint32_t *level, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(text, 10, 0, MAX_TRACER_LEVEL, &number, NULL))
        return fail_usage(error, "%s is '%s'; give a level from 0 (off) to %d", key, text,
                          MAX_TRACER_LEVEL);
    *level = number;
    return true;
}

static bool parse_switch(const char *key, const char *text, protobuf_c_boolean *on, GError **error)
{
    *on = g_str_equal(text, "true") || g_str_equal(text, "1");
    if (!*on && !g_str_equal(text, "false") && !g_str_equal(text, "0"))
        return fail_usage(error, "%s is '%s'; give true or false", key, text);
    return true;
}

static void add_advanced(Arena *arena, Xprof__ProfileOptions *options, char *key, char *text)
{
    Value *value = MESSAGE_NEW(arena, xprof__profile_options__advanced_config_value);
    gint64 number;
    if (g_str_equal(text, "true") || g_str_equal(text, "false")) {
        value->value_case = XPROF__PROFILE_OPTIONS__ADVANCED_CONFIG_VALUE__VALUE_BOOL_VALUE;
        value->bool_value = g_str_equal(text, "true");
    } else if (g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, &number, NULL)) {
        value->value_case = XPROF__PROFILE_OPTIONS__ADVANCED_CONFIG_VALUE__VALUE_INT64_VALUE;
        value->int64_value = number;
    } else {
        value->value_case = XPROF__PROFILE_OPTIONS__ADVANCED_CONFIG_VALUE__VALUE_STRING_VALUE;
        value->string_value = text;
    }
    Entry *entry = MESSAGE_ADD(arena, options, advanced_configuration,
                               xprof__profile_options__advanced_configuration_entry);
    entry->key = key;
    entry->value = value;
}

static bool parse_option(Arena *arena, Xprof__ProfileOptions *options, const char *option,
                         GError **error)
{
    char *key = arena_strdup(arena, option);
    char *text = strchr(key, '=');
    if (!text || text == key || !g_utf8_validate(key, -1, NULL))
        return fail_usage(error, "option '%s' is not KEY=VALUE, such as python_tracer_level=1",
                          option);
    *text++ = '\0';
    if (g_str_equal(key, "host_tracer_level"))
        return parse_level(key, text, &options->host_tracer_level, error);
    if (g_str_equal(key, "device_tracer_level"))
        return parse_level(key, text, &options->device_tracer_level, error);
    if (g_str_equal(key, "python_tracer_level"))
        return parse_level(key, text, &options->python_tracer_level, error);
    if (g_str_equal(key, "include_dataset_ops"))
        return parse_switch(key, text, &options->include_dataset_ops, error);
    if (g_str_equal(key, "enable_hlo_proto"))
        return parse_switch(key, text, &options->enable_hlo_proto, error);
    if (g_str_equal(key, CONTINUOUS_KEY)) {
        if (!g_str_equal(text, "false"))
            log_warning("leaving out " CONTINUOUS_KEY ", with which a target returns only the last "
                        "second of the window");
        return true;
    }
    warn_if_unknown(key);
    add_advanced(arena, options, key, text);
    /* Else a tracer that refuses a key or its value would be left out without a word. */
    options->raise_error_on_start_failure = true;
    return true;
}

Xprof__ProfileOptions *profile_options_parse(Arena *arena, const char *const *options,
                                             GError **error)
{
    Xprof__ProfileOptions *parsed = MESSAGE_NEW(arena, xprof__profile_options);
    parsed->version = 1;
    parsed->host_tracer_level = 2;
    parsed->device_tracer_level = 1;
    parsed->include_dataset_ops = true;
    parsed->enable_hlo_proto = true;
    for (; options && *options; options++)
        if (!parse_option(arena, parsed, *options, error))
            return NULL;
    return parsed;
}

static const char *switch_text(bool on)
{
    return on ? "true" : "false";
}

static char *format_advanced(const Entry *entry)
{
    const Value *value = entry->value;
    switch (value ? value->value_case : 0) {
    case XPROF__PROFILE_OPTIONS__ADVANCED_CONFIG_VALUE__VALUE_BOOL_VALUE:
        return g_strdup_printf("%s=%s", entry->key, switch_text(value->bool_value));
    case XPROF__PROFILE_OPTIONS__ADVANCED_CONFIG_VALUE__VALUE_INT64_VALUE:
        return g_strdup_printf("%s=%" PRId64, entry->key, value->int64_value);
    case XPROF__PROFILE_OPTIONS__ADVANCED_CONFIG_VALUE__VALUE_STRING_VALUE:
        return g_strdup_printf("%s=%s", entry->key, value->string_value);
    default:
        return g_strdup_printf("%s=", entry->key);
    }
}

char **profile_options_format(const Xprof__ProfileOptions *options)
{
    GPtrArray *list = g_ptr_array_new();
    if (options && options->version) {
        g_ptr_array_add(list, g_strdup_printf("host_tracer_level=%u", options->host_tracer_level));
        g_ptr_array_add(list,
                        g_strdup_printf("device_tracer_level=%u", options->device_tracer_level));
        g_ptr_array_add(list,
                        g_strdup_printf("python_tracer_level=%u", options->python_tracer_level));
        g_ptr_array_add(list, g_strdup_printf("include_dataset_ops=%s",
                                              switch_text(options->include_dataset_ops)));
        g_ptr_array_add(
            list, g_strdup_printf("enable_hlo_proto=%s", switch_text(options->enable_hlo_proto)));
        for (size_t i = 0; i < options->n_advanced_configuration; i++)
            g_ptr_array_add(list, format_advanced(options->advanced_configuration[i]));
    }
    g_ptr_array_add(list, NULL);
    return (char **)g_ptr_array_free(list, false);
}
