/* `debug events`, `first-nan`, `graphs` and `clear`, which deal with the collector's store. */
#include <inttypes.h>

#include "cli/commands/debug/debug.h"
#include "cli/support/columns.h"
#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "proto/json/json.h"

/* How long workers get to hand in what they hold, before the store is read. */
#define CATCH_UP_TIME (3 * SECOND)

enum { DEFAULT_LIMIT = 10000, HOSTS_IN_TABLE = 10, DEVICE_IN_FILE_NAME = 64 };

typedef struct {
    const DebugAnswer *roll, *answer;
    ExitCode code;
} Reading;

static void warn_of_count(const DebugHost *host, int64_t count, const char *what)
{
    if (count)
        log_warning("%s: %s: %" PRId64, host->host, what, count);
}

/* True if the host may hold records that have not come. */
static bool warn_of_gaps(const DebugClient *client, const DebugHost *host)
{
    const DebugCounts *counts = host->counts ?: MESSAGE_NEW(client->arena, podprof__debug_counts);
    warn_of_count(host, counts->lost, "records lost on the host");
    warn_of_count(host, counts->lost_with_nan, "lost records known to have a NaN");
    warn_of_count(host, counts->evicted, "old records removed from the full store");
    warn_of_count(host, counts->graphs_lost, "graphs lost for lack of room");
    warn_of_count(host, counts->unfinished, "tensors or graphs cut short");
    warn_of_count(host, counts->malformed, "malformed events skipped");
    if (host->state == DEBUG_HOST(READY) || (host->state == DEBUG_HOST(LEFT) && !host->waiting) ||
        (!client->hosts && !host->has_listener && host->state != DEBUG_HOST(SILENT)))
        return false;
    log_warning("records of %s may be missing: %s", host->host, debug_host_problem(host));
    return true;
}

static bool read_store(const DebugClient *client, const DebugRequest *request, Reading *reading,
                       GError **error)
{
    reading->roll = debug_call_roll(client, NULL, clock_now().steady + CATCH_UP_TIME,
                                    debug_all_have_answered, NULL, error);
    reading->answer = reading->roll ? debug_ask(client, client->arena, request, error) : NULL;
    if (!reading->answer)
        return false;
    reading->code = EXIT_COMPLETE;
    bool any_listener = false;
    for (size_t i = 0; i < reading->roll->n_hosts; i++) {
        any_listener |= reading->roll->hosts[i]->has_listener;
        if (warn_of_gaps(client, reading->roll->hosts[i]))
            reading->code = EXIT_PARTIAL;
    }
    if (!any_listener)
        log_warning("no worker listens for debug events; start them with --debug-listen");
    return true;
}

#define PRINT_JSON(message, reading)                                                               \
    ((message).format = DEBUG_FORMAT, (message).n_hosts = (reading).roll->n_hosts,                 \
     (message).hosts = (reading).roll->hosts, json_write_message(stdout, &(message), JSON_OWN))

static char *time_text(int64_t time_ns)
{
    g_autoptr(GDateTime) second = g_date_time_new_from_unix_utc(time_ns / SECOND);
    g_autofree char *text = second ? g_date_time_format(second, "%F %T") : NULL;
    return g_strdup_printf("%s.%06d", text ?: "?", (int)(time_ns % SECOND / MICROSECOND));
}

static void add_event(Columns *columns, const DebugEvent *event)
{
    g_autofree char *time = time_text(event->time_ns);
    g_autoptr(GString) shape = g_string_new(NULL);
    for (size_t i = 0; i < event->n_shape; i++)
        g_string_append_printf(shape, "%s%" PRId64, i ? "," : "", event->shape[i]);
    columns_add(columns, "%s", time);
    columns_add(columns, "%s", event->host);
    columns_add(columns, event->step < 0 ? "-" : "%" PRId64, event->step);
    columns_add(columns, "%s:%d:%s", event->node, event->output_slot, event->debug_op);
    columns_add(columns, *event->dtype ? "%s[%s]" : "-", event->dtype, shape->str);
    columns_add(columns, "%" PRId64, event->nan_count);
    columns_add(columns, *event->dtype ? "%" PRId64 : "-", event->inf_count);
    columns_add(columns, event->has_min_case ? "%g" : "-", event->min);
    columns_add(columns, event->has_max_case ? "%g" : "-", event->max);
    columns_add(columns, event->has_mean_case ? "%g" : "-", event->mean);
}

static void print_events(DebugEvent *const *events, size_t count)
{
    Columns *columns =
        columns_new("TIME (UTC)\tHOST\tSTEP\tWATCH\tTENSOR\tNANS\tINFS\tMIN\tMAX\tMEAN");
    for (size_t i = 0; i < count; i++)
        add_event(columns, events[i]);
    columns_finish(columns);
}

static ExitCode run_events(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(DebugClient) client = {0};
    g_autofree char *node = NULL;
    g_autofree char *op = NULL;
    g_autofree char *since = NULL;
    int limit = DEFAULT_LIMIT;
    Podprof__DebugFilter filter = PODPROF__DEBUG_FILTER__INIT;
    filter.step = INT64_MIN;
    const GOptionEntry options[] = {
        HOSTS_OPTION(client),
        TEXT_OPTION("node", &node, "PATTERN", "Only these nodes, such as 'dense*/MatMul'"),
        TEXT_OPTION("op", &op, "OP", "Only this debug op"),
        FLAG_OPTION("non-finite", &filter.non_finite, "Only tensors with a NaN or an infinity"),
        {"step", 0, 0, G_OPTION_ARG_INT64, &filter.step, "Only this global step", "N"},
        TEXT_OPTION("since", &since, "TIME", "Only the recent past, such as 5m"),
        {"limit", 0, 0, G_OPTION_ARG_INT, &limit, "List at most this many (10000)", "N"},
        FLAG_OPTION("earliest", &filter.earliest, "Past the limit, list the earliest"),
        DEBUG_OPTIONS(client),
        {NULL},
    };
    if (!command_parse(self, options, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error) || !debug_client_settle(&client, error) ||
        (since && !text_parse_duration(since, &filter.max_age_ns, error)))
        return EXIT_FAILED;
    if (limit < 1 || limit > DEBUG_MAX_LISTED)
        return command_misused(error, "--limit must be from 1 to %d", DEBUG_MAX_LISTED);
    filter.limit = limit;
    filter.node = node ?: "";
    filter.debug_op = op ?: "";
    if (filter.step != INT64_MIN)
        filter.has_step_case = PODPROF__DEBUG_FILTER__HAS_STEP_STEP;
    DebugRequest request = debug_request(&client, DEBUG_REQUEST(EVENTS));
    request.filter = &filter;
    Reading reading;
    if (!read_store(&client, &request, &reading, error))
        return EXIT_FAILED;

    Podprof__DebugEventList list = PODPROF__DEBUG_EVENT_LIST__INIT;
    list.n_events = reading.answer->n_events;
    list.events = reading.answer->events;
    list.matched = reading.answer->matched;
    if (client.json)
        PRINT_JSON(list, reading);
    else if (list.n_events)
        print_events(list.events, list.n_events);
    else
        log_info("no stored event matches");
    if (list.matched > (int64_t)list.n_events)
        log_info("these are the %s %zu of %" PRId64 " events; filter them, or raise --limit",
                 filter.earliest ? "earliest" : "latest", list.n_events, list.matched);
    return reading.code;
}

const Command debug_events_command = {
    .name = "debug events",
    .arguments = "",
    .summary = "List the watched tensors of all hosts, in order of time",
    .example = "podprof debug events --node 'loss*' --non-finite --json",
    .run = run_events,
};

static void name_first(Arena *arena, const DebugAnswer *answer, Podprof__DebugFirstNan *result)
{
    const DebugEvent *first = answer->events[0];
    result->found = true;
    result->host = first->host;
    result->node = first->node;
    result->time_ns = first->time_ns;
    result->n_events = answer->n_events;
    result->events = answer->events;
    for (size_t i = 1; i < answer->n_events; i++) {
        const DebugEvent *other = answer->events[i];
        if (other->time_ns - first->time_ns <= other->clock_bound_ns + first->clock_bound_ns)
            MESSAGE_APPEND(arena, result, tied_hosts, other->host);
    }
}

static void print_first(const Podprof__DebugFirstNan *result)
{
    const DebugEvent *first = result->events[0];
    g_autofree char *time = time_text(first->time_ns);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "The first NaN was on %s, in %s:%d, at %s UTC ± %.3f ms", first->host,
                    first->node, first->output_slot, time, first->clock_bound_ns / 1e6);
    if (first->step >= 0)
        g_string_append_printf(line, ", in step %" PRId64, first->step);
    g_autofree char *printable = text_printable(line->str);
    printf("%s.\n", printable);
    if (result->n_tied_hosts)
        printf("The clocks cannot tell it from the first NaN of %zu other host%s.\n",
               result->n_tied_hosts, plural(result->n_tied_hosts));
    putchar('\n');
    print_events(result->events, MIN(result->n_events, HOSTS_IN_TABLE));
    if (result->n_events > HOSTS_IN_TABLE)
        printf("%zu hosts have a NaN; --json lists the first of each.\n", result->n_events);
}

static void print_none(const DebugAnswer *roll)
{
    int64_t records = 0;
    size_t hosts = 0;
    for (size_t i = 0; i < roll->n_hosts; i++) {
        records += roll->hosts[i]->records;
        hosts += roll->hosts[i]->records > 0;
    }
    printf("No NaN in %" PRId64 " record%s from %zu host%s.\n", records, plural(records), hosts,
           plural(hosts));
}

static ExitCode run_first_nan(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(DebugClient) client = {0};
    const GOptionEntry options[] = {HOSTS_OPTION(client), DEBUG_OPTIONS(client), {NULL}};
    if (!command_parse(self, options, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error) || !debug_client_settle(&client, error))
        return EXIT_FAILED;
    DebugRequest request = debug_request(&client, DEBUG_REQUEST(FIRST_NANS));
    Reading reading;
    if (!read_store(&client, &request, &reading, error))
        return EXIT_FAILED;
    Podprof__DebugFirstNan result = PODPROF__DEBUG_FIRST_NAN__INIT;
    if (reading.answer->n_events)
        name_first(client.arena, reading.answer, &result);
    if (client.json)
        PRINT_JSON(result, reading);
    else if (result.found)
        print_first(&result);
    else
        print_none(reading.roll);
    return reading.code;
}

const Command debug_first_nan_command = {
    .name = "debug first-nan",
    .arguments = "",
    .summary = "Name the host, node and time of the earliest NaN",
    .details = "It looks at all since the last `podprof debug clear`.",
    .example = "podprof debug first-nan --collector head:7420",
    .run = run_first_nan,
};

static GByteArray *download_graph(const DebugClient *client, const DebugGraph *graph,
                                  GError **error)
{
    g_autoptr(GByteArray) data = g_byte_array_new();
    DebugRequest request = debug_request(client, DEBUG_REQUEST(GRAPH_DATA));
    request.checksum = graph->checksum;
    for (; request.offset < graph->size_bytes; request.offset = data->len) {
        g_autoptr(Arena) arena = arena_new();
        const DebugAnswer *part = debug_ask(client, arena, &request, error);
        if (!part)
            return NULL;
        if (!part->data.len)
            break;
        g_byte_array_append(data, part->data.data, part->data.len);
    }
    if (g_str_equal(debug_checksum(client->arena, data), graph->checksum))
        return g_steal_pointer(&data);
    fail(error, "a graph of %s was cleared meanwhile, or is damaged; ask again", graph->host);
    return NULL;
}

/* `downloads` is by checksum, since the hosts of a job mostly run the same graphs. */
static bool save_graph(const DebugClient *client, const char *directory, DebugGraph *graph,
                       GHashTable *downloads, GError **error)
{
    GByteArray *data = g_hash_table_lookup(downloads, graph->checksum);
    if (!data) {
        data = download_graph(client, graph, error);
        if (!data)
            return false;
        g_hash_table_insert(downloads, graph->checksum, data);
    }
    char *device = arena_printf(client->arena, "%.*s", DEVICE_IN_FILE_NAME, graph->device);
    g_strcanon(device, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '_');
    graph->path = arena_printf(client->arena, "%s/%s_%s_%s.pb", directory, graph->host,
                               device + strspn(device, "_"), graph->checksum);
    return name_check("host name", graph->host, MAX_NAME_BYTES, error) &&
           file_make_directory(directory, error) &&
           file_write_bytes(graph->path, data->data, data->len, error);
}

static ExitCode run_graphs(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(DebugClient) client = {0};
    g_autofree char *out = NULL;
    const GOptionEntry options[] = {
        TEXT_OPTION("out", &out, "DIR", "Where the files go (podprof-graphs)"),
        HOSTS_OPTION(client),
        DEBUG_OPTIONS(client),
        {NULL},
    };
    if (!command_parse(self, options, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error) || !debug_client_settle(&client, error))
        return EXIT_FAILED;
    DebugRequest request = debug_request(&client, DEBUG_REQUEST(GRAPHS));
    Reading reading;
    if (!read_store(&client, &request, &reading, error))
        return EXIT_FAILED;
    Podprof__DebugGraphList list = PODPROF__DEBUG_GRAPH_LIST__INIT;
    list.n_graphs = reading.answer->n_graphs;
    list.graphs = reading.answer->graphs;
    g_autoptr(GHashTable) downloads =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_byte_array_unref);
    for (size_t i = 0; i < list.n_graphs; i++) {
        if (!save_graph(&client, out ?: "podprof-graphs", list.graphs[i], downloads, error))
            return EXIT_FAILED;
        g_autofree char *path = text_printable(list.graphs[i]->path);
        if (!client.json)
            puts(path);
    }
    if (client.json)
        PRINT_JSON(list, reading);
    if (!list.n_graphs)
        log_info("no graph is stored; only the first Session.run with a set of watches sends one");
    return reading.code;
}

const Command debug_graphs_command = {
    .name = "debug graphs",
    .arguments = "",
    .summary = "Save the graphs that the hosts ran, as GraphDef files",
    .example = "podprof debug graphs --hosts node07 --out graphs",
    .run = run_graphs,
};

static ExitCode run_clear(const Command *self, int argc, char **argv, GError **error)
{
    g_auto(DebugClient) client = {0};
    const GOptionEntry options[] = {DEBUG_OPTIONS(client), {NULL}};
    if (!command_parse(self, options, &argc, &argv, error) ||
        !option_check_no_operands(argc, argv, error) || !debug_client_settle(&client, error))
        return EXIT_FAILED;
    DebugRequest request = debug_request(&client, DEBUG_REQUEST(CLEAR));
    const DebugAnswer *answer = debug_ask(&client, client.arena, &request, error);
    if (!answer)
        return EXIT_FAILED;
    Podprof__DebugCleared cleared = PODPROF__DEBUG_CLEARED__INIT;
    cleared.format = DEBUG_FORMAT;
    cleared.removed = answer->matched;
    if (client.json)
        json_write_message(stdout, &cleared, JSON_OWN);
    else
        printf("removed %" PRId64 " record%s\n", cleared.removed, plural(cleared.removed));
    return EXIT_COMPLETE;
}

const Command debug_clear_command = {
    .name = "debug clear",
    .arguments = "",
    .summary = "Empty the store of records, graphs and counts",
    .details = "Watches stay as they are.",
    .example = "podprof debug clear --job resnet",
    .run = run_clear,
};
