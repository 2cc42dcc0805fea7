#include "collector/gateway/http_metrics.h"

#include <math.h>

#include "net/control/control.h"

typedef const Podprof__HostStatus *Host;

static void add_family(GString *text, const char *name, const char *help)
{
    g_string_append_printf(text, "# HELP podprof_%s %s\n# TYPE podprof_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void add_single(GString *text, const char *name, const char *help, int64_t value)
{
    add_family(text, name, help);
    g_string_append_printf(text, "podprof_%s %" G_GINT64_FORMAT "\n", name, value);
}

typedef struct {
    const char *state;
    int64_t count;
} StateCount;

static void add_by_state(GString *text, const char *name, const char *help,
                         const StateCount *counts)
{
    add_family(text, name, help);
    for (; counts->state; counts++)
        g_string_append_printf(text, "podprof_%s{state=\"%s\"} %" G_GINT64_FORMAT "\n", name,
                               counts->state, counts->count);
}

static void add_label_value(GString *text, const char *value)
{
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    g_string_append_c(text, '"');
    for (const char *c = valid; *c; c++) {
        if (strchr("\\\"\n", *c))
            g_string_append_c(text, '\\');
        g_string_append_c(text, *c == '\n' ? 'n' : *c);
    }
    g_string_append_c(text, '"');
}

/* Hosts for which `value` is NaN are left out. Prometheus keeps the label `job` for itself. */
static void add_per_host(GString *text, const Podprof__PodStatus *status, const char *name,
                         const char *help, double (*value)(Host))
{
    add_family(text, name, help);
    for (size_t i = 0; i < status->n_hosts; i++) {
        Host host = status->hosts[i];
        if (isnan(value(host)))
            continue;
        g_string_append_printf(text, "podprof_%s{host=", name);
        add_label_value(text, host->name);
        g_string_append(text, ",training_job=");
        add_label_value(text, host->job);
        g_string_append_printf(text, "} %.15g\n", value(host));
    }
}

static double connected(Host host)
{
    return host->connected;
}

static double failing_targets(Host host)
{
    size_t count = 0;
    for (size_t i = 0; i < host->n_targets; i++)
        count += host->targets[i]->condition != TARGET_CONDITION(OK);
    return count;
}

static double clock_offset(Host host)
{
    return host->clock_bound_ns ? (double)host->clock_offset_ns / SECOND : NAN;
}

static double clock_bound(Host host)
{
    return host->clock_bound_ns ? (double)host->clock_bound_ns / SECOND : NAN;
}

static double spool_bytes(Host host)
{
    return host->spool_bytes;
}

static void add_hosts(GString *text, const Podprof__PodStatus *status)
{
    int64_t here = 0;
    for (size_t i = 0; i < status->n_hosts; i++)
        here += status->hosts[i]->connected;
    add_by_state(text, "hosts", "Hosts that the collector knows.",
                 (StateCount[]){{"connected", here}, {"absent", status->n_hosts - here}, {NULL}});
    add_per_host(text, status, "host_connected", "Whether the worker is connected.", connected);
    add_per_host(text, status, "host_failing_targets", "Targets that have not answered a probe.",
                 failing_targets);
    add_per_host(text, status, "host_clock_offset_seconds",
                 "The host's clock minus the collector's.", clock_offset);
    add_per_host(text, status, "host_clock_bound_seconds", "The most that the offset is wrong by.",
                 clock_bound);
    add_per_host(text, status, "host_spool_bytes", "Traces held by the worker.", spool_bytes);
}

static void add_counters(GString *text, const Podprof__Counters *counters)
{
    add_single(text, "captures_started_total", "Captures begun.", counters->captures_started);
    add_by_state(text, "captures_total", "Captures ended.",
                 (StateCount[]){{"complete", counters->captures_complete},
                                {"partial", counters->captures_partial},
                                {"failed", counters->captures_failed},
                                {NULL}});
    add_by_state(text, "traces_total", "Traces settled.",
                 (StateCount[]){{"stored", counters->traces_stored},
                                {"missing", counters->traces_missing},
                                {NULL}});
    add_single(text, "received_bytes_total", "Uploads, compressed.", counters->bytes_received);
    add_single(text, "stored_bytes_total", "Uploads, as written.", counters->bytes_stored);
    add_single(text, "transfer_failures_total", "Uploads that failed.",
               counters->transfer_failures);
    add_single(text, "refused_messages_total", "Messages that were malformed or not allowed.",
               counters->messages_refused);
}

static void add_jobs(GString *text, const JobMetrics *jobs)
{
    VEC_EACH(metric, jobs) {
        if (metric == jobs->at || !g_str_equal(metric->name, metric[-1].name))
            add_family(text, metric->name, metric->help);
        g_string_append_printf(text, "podprof_%s{training_job=", metric->name);
        add_label_value(text, metric->job);
        g_string_append_printf(text, "} %.15g\n", metric->value);
    }
}

char *http_metrics_format(const Podprof__PodStatus *status, const JobMetrics *jobs)
{
    GString *text = g_string_new("");
    add_single(text, "active_runs", "Runs that are recording, uploading or merging.",
               status->active_runs);
    if (status->counters)
        add_counters(text, status->counters);
    add_hosts(text, status);
    add_jobs(text, jobs);
    return g_string_free(text, false);
}
