#include "collector/core/plan.h"

#include <inttypes.h>
#include <math.h>

#include "common/text.h"
#include "common/vec.h"
#include "proto/run_dir.h"

enum { CAUSES_SHOWN = 4 };

typedef struct {
    const CollectorEnv *env;
    Arena *arena;
    Manifest *manifest;
    GHashTable *file_names;
    GHashTable *ranks; /* the numbers that hosts have reported */
    uint32_t world_size;
    bool lacks_a_host;
} Plan;

static char *choose_run_name(const Plan *plan, int64_t capture_id, const CaptureRequest *request)
{
    const CollectorEnv *env = plan->env;
    if (request->sample)
        return arena_printf(plan->arena, SAMPLE_PREFIX "%" PRIx64, capture_id);
    if (*request->run)
        return arena_strdup(plan->arena, request->run);
    g_autoptr(GDateTime) time =
        g_date_time_new_from_unix_local(env->io.now(env->context).wall / SECOND);
    g_autofree char *stem = g_date_time_format(time, "%Y_%m_%d_%H_%M_%S");
    char *name = arena_strdup(plan->arena, stem);
    for (int i = 2; env->io.run_exists(env->context, name); i++)
        name = arena_printf(plan->arena, "%s_%d", stem, i);
    return name;
}

/* Host "a_b", and target "b" of host "a", must not share a file. Nor must "A" and "a", on the file
 * systems that runs get copied to. */
static char *unique_name(Plan *plan, const char *wanted)
{
    char *name = arena_strdup(plan->arena, wanted);
    for (int i = 2;; i++) {
        g_autofree char *folded = g_utf8_casefold(name, -1);
        if (g_hash_table_add(plan->file_names, g_utf8_normalize(folded, -1, G_NORMALIZE_DEFAULT)))
            return name;
        name = arena_printf(plan->arena, "%s~%d", wanted, i);
    }
}

static TraceRecord *add_record(Plan *plan, const Host *host, const char *name, const char *cause)
{
    TraceRecord *record = MESSAGE_ADD(plan->arena, plan->manifest, traces, podprof__trace_record);
    record->name = unique_name(plan, name);
    record->host = arena_strdup(plan->arena, host->name);
    record->node = arena_strdup(plan->arena, host->status ? host->status->node : "");
    record->status = cause ? TRACE_STATUS(MISSING) : TRACE_STATUS(PENDING);
    record->cause = cause_new(plan->arena, cause ?: "");
    record->awaited = !cause;
    record->raw_wanted = plan->manifest->raw;
    return record;
}

static void add_host(Plan *plan, const Candidate *candidate)
{
    const Host *host = candidate->host;
    const Podprof__Ready *ready = candidate->ready;
    const char *cause = ready ? (*ready->refusal ? ready->refusal : NULL)
                              : arena_printf(plan->arena, "%s; check `podprof worker` on that host",
                                             host_absence(host));
    plan->lacks_a_host |= !ready;
    if (!host->status) {
        add_record(plan, host, host->name, cause);
        return;
    }
    TargetStatus **targets = ready ? ready->targets : host->status->targets;
    size_t count = ready ? ready->n_targets : host->status->n_targets;
    for (size_t i = 0; i < count; i++) {
        const TargetStatus *target = targets[i];
        g_autofree char *name =
            g_strjoin("_", host->name, count > 1 || target->is_member ? target->label : NULL, NULL);
        bool target_at_fault = !cause && target->condition != TARGET_CONDITION(OK);
        TraceRecord *record = add_record(plan, host, name, target_at_fault ? target->cause : cause);
        if (target_at_fault)
            record->target_condition = target->condition;
        g_hash_table_add(plan->ranks, GUINT_TO_POINTER(target->rank));
        plan->world_size = MAX(plan->world_size, target->world_size);
        record->format = target->format;
        record->label = arena_strdup(plan->arena, target->label);
        record->target = arena_strdup(plan->arena, target->address);
    }
}

/* Most launchers do not list a job's hosts, but the framework knows how many ranks it has. */
static void add_absent_ranks(Plan *plan)
{
    const Host nowhere = {.name = "unknown"};
    for (uint32_t rank = 0; rank < MIN(plan->world_size, MAX_HOSTS); rank++) {
        if (!g_hash_table_contains(plan->ranks, GUINT_TO_POINTER(rank)))
            add_record(plan, &nowhere, arena_printf(plan->arena, "rank%u", rank),
                       "no host has reported this rank; look for a warning of `podprof run` in its "
                       "log");
    }
}

static int compare_candidates(const void *a, const void *b)
{
    return text_compare_natural(((const Candidate *)a)->host->name,
                                ((const Candidate *)b)->host->name);
}

static int compare_records(const void *a, const void *b)
{
    return text_compare_natural((*(TraceRecord *const *)a)->name, (*(TraceRecord *const *)b)->name);
}

static bool check_any_can_record(const Manifest *manifest, GError **error)
{
    g_autoptr(GString) causes = g_string_new(NULL);
    for (size_t i = 0; i < manifest->n_traces; i++) {
        const TraceRecord *record = manifest->traces[i];
        if (record->awaited)
            return true;
        if (i < CAUSES_SHOWN)
            g_string_append_printf(causes, " %s: %s.", record->name, record->cause);
    }
    if (manifest->n_traces > CAUSES_SHOWN)
        g_string_append_printf(causes, " And %zu more.", manifest->n_traces - CAUSES_SHOWN);
    return fail(error, "nothing can be captured.%s", causes->str);
}

Manifest *plan_manifest(const CollectorEnv *env, Arena *arena, int64_t capture_id,
                        const CaptureRequest *request, GHashTable *candidates, GError **error)
{
    g_autoptr(GHashTable) file_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Manifest *manifest = MESSAGE_NEW(arena, podprof__manifest);
    g_autoptr(GHashTable) ranks = g_hash_table_new(NULL, NULL);
    Plan plan = {env, arena, manifest, file_names, ranks};
    manifest->format = MANIFEST_FORMAT;
    manifest->run = choose_run_name(&plan, capture_id, request);
    manifest->job = arena_strdup(arena, request->job);
    manifest->capture_id = capture_id;
    manifest->start_ns = env->io.now(env->context).wall;
    manifest->duration_ms = request->duration_ms;
    manifest->export_timeout_ms = request->export_timeout_ms;
    manifest->min_effect = isfinite(request->min_effect) ? request->min_effect : 0;
    manifest->expected_hosts = request->expect;
    manifest->raw = request->raw && !request->sample;
    manifest->hook_due = env->config.has_hook && !request->sample;

    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(candidates), compare_candidates);
    for (GList *node = sorted; node; node = node->next)
        add_host(&plan, node->data);
    if (!*request->hosts && !plan.lacks_a_host)
        add_absent_ranks(&plan);
    SORT(manifest->traces, manifest->n_traces, compare_records);
    return check_any_can_record(manifest, error) ? manifest : NULL;
}
