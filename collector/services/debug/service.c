/* The collector's part in debug events: it stores what workers report, and answers operators. It
 * makes no file and sends nothing until one of them speaks.
 *
 * Operators learn about workers by a roll call. They get a ticket, which is the time, and repeat
 * the call until every host has answered, by echoing that ticket or a later one. So the collector
 * keeps nothing for a caller, and may restart in the middle of a call. */
#include "collector/services/debug/store.h"
#include "collector/services/services.h"
#include "common/host_list.h"
#include "common/log.h"
#include "common/text.h"
#include "common/vec.h"

#define RECORD_LIMIT_BYTES (INT64_C(256) << 20)
#define GRAPH_LIMIT_BYTES (INT64_C(256) << 20)
#define CALL_INTERVAL (250 * MILLISECOND)
/* How long after a start a stored host may still be on its way back. */
#define RECONNECT_TIME (5 * SECOND)

enum { REMEMBERED_CLEARS = 16 };

/* What a worker last said. All of it comes again with its next report. */
typedef struct {
    Arena *arena;
    DebugReport *report; /* without its items */
    int64_t settled;     /* the last ticket that it echoed with nothing left to send */
    int64_t clock_offset_ns;
    int64_t called, called_at;
} Reporter;

typedef struct {
    int64_t request_id, removed;
} Clear;

typedef struct {
    const ServiceLink *link;
    DebugStore store;
    GHashTable *workers; /* by JOB/HOST */
    int64_t started_at, last_ticket;
    char *last_logged;
    Clear clears[REMEMBERED_CLEARS]; /* a ring */
    size_t clear_count;
} DebugService;

static void reporter_free(void *data)
{
    arena_free(((Reporter *)data)->arena);
    g_free(data);
}

static Reporter *find_worker(DebugService *service, const HostStatus *host)
{
    g_autofree char *key = g_strconcat(host->job, "/", host->name, NULL);
    Reporter *worker = g_hash_table_lookup(service->workers, key);
    if (worker)
        return worker;
    if (g_hash_table_size(service->workers) >= 2 * MAX_HOSTS)
        g_hash_table_remove_all(service->workers);
    worker = g_new0(Reporter, 1);
    g_hash_table_insert(service->workers, g_steal_pointer(&key), worker);
    return worker;
}

static void send_order(DebugService *service, const HostStatus *host, DebugOrder *order)
{
    g_autoptr(Arena) arena = arena_new();
    order->format = DEBUG_FORMAT;
    service_link_send(service->link, host, message_pack(arena, order));
}

/* Workers repeat themselves, and the log should not. */
static void log_once(DebugService *service, const HostStatus *host, const GError *error)
{
    if (g_strcmp0(service->last_logged, error->message) != 0)
        log_error("debug records of %s are not stored: %s", host->name, error->message);
    g_free(service->last_logged);
    service->last_logged = g_strdup(error->message);
}

/* Keeps to one offset for as long as it may be true, so that a host's records keep their order. */
static HostStatus with_steady_clock(Reporter *worker, const HostStatus *host)
{
    HostStatus steady = *host;
    int64_t change = ABS(host->clock_offset_ns - worker->clock_offset_ns);
    if (!worker->report || change > host->clock_bound_ns)
        worker->clock_offset_ns = host->clock_offset_ns;
    else
        steady.clock_bound_ns += change;
    steady.clock_offset_ns = worker->clock_offset_ns;
    return steady;
}

static void remember(Reporter *worker, DebugReport report)
{
    report.n_items = 0;
    if (!report.waiting)
        worker->settled = report.ticket;
    arena_free(worker->arena);
    worker->arena = arena_new();
    worker->report = message_clone(worker->arena, &report);
}

static void from_host(void *context, const HostStatus *host, ProtobufCBinaryData payload)
{
    DebugService *service = context;
    /* The worker will try again, and by then its clock will have been measured. */
    if (!host->clock_bound_ns)
        return;
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GError) error = NULL;
    DebugReport *report = debug_unpack(arena, &podprof__debug_report__descriptor, payload, &error);
    Reporter *worker = find_worker(service, host);
    HostStatus steady = with_steady_clock(worker, host);
    if (!report ||
        (report->listening && !debug_store_take(&service->store, &steady, report,
                                                service_link_now(service->link).wall, &error))) {
        log_once(service, host, error);
        return;
    }
    remember(worker, *report);
    DebugOrder acknowledgement = PODPROF__DEBUG_ORDER__INIT;
    acknowledgement.session = report->session;
    acknowledgement.next = report->first + report->n_items;
    send_order(service, host, &acknowledgement);
}

static bool has_ticket(const int64_t *tickets, size_t count, int64_t ticket)
{
    for (size_t i = 0; i < count; i++) {
        if (tickets[i] == ticket)
            return true;
    }
    return false;
}

static Podprof__DebugHost__State state_of(const Reporter *worker, const DebugRequest *call)
{
    const DebugReport *report = worker->report;
    if (!report)
        return DEBUG_HOST(SILENT);
    if (call->watch && report->listening) {
        if (has_ticket(report->accepted, report->n_accepted, call->ticket))
            return DEBUG_HOST(READY);
        bool refused = has_ticket(report->refused, report->n_refused, call->ticket);
        return refused ? DEBUG_HOST(REFUSED) : DEBUG_HOST(SILENT);
    }
    if (report->ticket < call->ticket)
        return DEBUG_HOST(SILENT);
    if (!report->listening)
        return DEBUG_HOST(OFF);
    return worker->settled >= call->ticket ? DEBUG_HOST(READY) : DEBUG_HOST(BEHIND);
}

static void call_worker(DebugService *service, const HostStatus *host, const DebugRequest *call)
{
    Reporter *worker = find_worker(service, host);
    int64_t now = service_link_now(service->link).steady;
    bool on_its_way = call->watch ? worker->called == call->ticket : worker->called >= call->ticket;
    if (on_its_way && now - worker->called_at < CALL_INTERVAL)
        return;
    DebugOrder order = PODPROF__DEBUG_ORDER__INIT;
    /* The newest ticket answers every caller at once; a change is known by its own. */
    order.ticket = call->watch ? call->ticket : MAX(call->ticket, service->last_ticket);
    order.watch = call->watch;
    worker->called = order.ticket;
    worker->called_at = now;
    send_order(service, host, &order);
}

/* An answer's list of hosts while it is put together. */
typedef struct {
    Arena *arena;
    DebugAnswer *answer;
    GHashTable *hosts; /* by JOB/HOST */
} HostListing;

static DebugHost *add_host(HostListing *listing, const char *job, const char *name)
{
    char *key = arena_printf(listing->arena, "%s/%s", job, name);
    DebugHost *host = g_hash_table_lookup(listing->hosts, key);
    if (host)
        return host;
    host = MESSAGE_ADD(listing->arena, listing->answer, hosts, podprof__debug_host);
    host->job = arena_strdup(listing->arena, job);
    host->host = arena_strdup(listing->arena, name);
    host->counts = MESSAGE_NEW(listing->arena, podprof__debug_counts);
    g_hash_table_insert(listing->hosts, key, host);
    return host;
}

static void add_stored_hosts(const DebugService *service, HostListing *listing)
{
    bool just_started =
        service_link_now(service->link).steady - service->started_at < RECONNECT_TIME;
    for (size_t i = 0; i < listing->answer->n_hosts; i++) {
        DebugHost *host = listing->answer->hosts[i];
        g_hash_table_insert(listing->hosts,
                            arena_printf(listing->arena, "%s/%s", host->job, host->host), host);
        if (just_started && host->state == DEBUG_HOST(ABSENT))
            host->state = DEBUG_HOST(SILENT);
    }
}

static void add_registered_host(DebugService *service, HostListing *listing,
                                const HostStatus *status, const DebugRequest *call)
{
    DebugHost *host = add_host(listing, status->job, status->name);
    const Reporter *worker = find_worker(service, status);
    host->has_listener |= worker->report && worker->report->listening;
    if (status->connected)
        host->state = state_of(worker, call);
    else if (host->state == DEBUG_HOST(LEFT) || (worker->report && worker->report->leaving))
        host->state = DEBUG_HOST(LEFT);
    else
        host->state = DEBUG_HOST(ABSENT);
    if (host->state == DEBUG_HOST(SILENT))
        call_worker(service, status, call);
}

static int compare_hosts(const void *a, const void *b)
{
    const DebugHost *x = *(DebugHost *const *)a, *y = *(DebugHost *const *)b;
    return text_compare_natural(x->job, y->job) ?: text_compare_natural(x->host, y->host);
}

/* Adds the registered hosts to the stored ones in `answer`, and then the named ones. */
static void call_roll(DebugService *service, const DebugRequest *call, char **names, Arena *arena,
                      DebugAnswer *answer)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    HostListing listing = {arena, answer, hosts};
    for (char **name = names; name && *name; name++)
        g_hash_table_add(named, *name);
    add_stored_hosts(service, &listing);
    const Podprof__PodStatus *pod = service_link_hosts(service->link, arena, call->job);
    for (size_t i = 0; i < pod->n_hosts; i++) {
        if (!names || g_hash_table_contains(named, pod->hosts[i]->name))
            add_registered_host(service, &listing, pod->hosts[i], call);
    }
    for (size_t i = 0; i < answer->n_hosts; i++)
        g_hash_table_remove(named, answer->hosts[i]->host);
    for (char **name = names; name && *name; name++) {
        if (g_hash_table_contains(named, *name))
            add_host(&listing, call->job, *name);
    }
    SORT(answer->hosts, answer->n_hosts, compare_hosts);
}

/* Switching the watches of somebody else's job must not be the default. */
static bool check_one_job(const DebugService *service, const DebugRequest *call, Arena *arena,
                          GError **error)
{
    const Podprof__PodStatus *pod = service_link_hosts(service->link, arena, call->job);
    const char *job = NULL;
    for (size_t i = 0; i < pod->n_hosts; i++) {
        const HostStatus *host = pod->hosts[i];
        if (host->connected && job && !g_str_equal(job, host->job))
            return fail(error, "the jobs %s and %s are both here; choose one with --job", job,
                        host->job);
        job = host->connected ? host->job : job;
    }
    return true;
}

/* Once for each request, since a repeat would remove what has come since. */
static bool clear(DebugService *service, int64_t request_id, const char *job, int64_t *removed,
                  GError **error)
{
    for (size_t i = 0; i < REMEMBERED_CLEARS; i++) {
        if (service->clears[i].request_id == request_id) {
            *removed = service->clears[i].removed;
            return true;
        }
    }
    if (!debug_store_clear(&service->store, job, service_link_now(service->link).wall, removed,
                           error))
        return false;
    service->clears[service->clear_count++ % REMEMBERED_CLEARS] = (Clear){request_id, *removed};
    return true;
}

static bool serve(DebugService *service, int64_t request_id, const DebugRequest *request,
                  Arena *arena, DebugAnswer *answer, GError **error)
{
    int64_t now = service_link_now(service->link).wall;
    if (request->kind == DEBUG_REQUEST(CLEAR))
        return clear(service, request_id, request->job, &answer->matched, error);
    if (!request->ticket) {
        answer->ticket = service->last_ticket = MAX(now, service->last_ticket + 1);
        return !request->watch || check_one_job(service, request, arena, error);
    }
    g_auto(GStrv) names = NULL;
    if (*request->hosts)
        names = host_list_expand(request->hosts, MAX_HOSTS, error);
    if ((*request->hosts && !names) ||
        !debug_store_query(&service->store, request, names, now, arena, answer, error))
        return false;
    call_roll(service, request, names, arena, answer);
    return true;
}

typedef struct {
    DebugService *service;
    Arena *arena;
    DebugRequest *request;
    int64_t now_ns;
    DebugAnswer *answer;
    GError *error;
} Query;

static void run_query(void *job)
{
    Query *query = job;
    const char *hosts = query->request->hosts;
    g_auto(GStrv) names = *hosts ? host_list_expand(hosts, MAX_HOSTS, &query->error) : NULL;
    if (!query->error)
        debug_store_query(&query->service->store, query->request, names, query->now_ns,
                          query->arena, query->answer, &query->error);
}

static bool answer_query(void *job, ProtobufCBinaryData *packed, GError **error)
{
    Query *query = job;
    if (query->error) {
        g_propagate_error(error, g_steal_pointer(&query->error));
        return false;
    }
    *packed = message_pack(query->arena, query->answer);
    return true;
}

static void free_query(void *job)
{
    Query *query = job;
    g_clear_error(&query->error);
    arena_free(query->arena);
}

/* A search of a full store takes seconds. */
static void start_query(DebugService *service, const DebugRequest *request)
{
    static const SlowAnswer steps = {run_query, answer_query, free_query};
    Arena *arena = arena_new();
    Query *query = arena_array(arena, Query, 1);
    *query =
        (Query){service, arena, message_clone(arena, request), service_link_now(service->link).wall,
                MESSAGE_NEW(arena, podprof__debug_answer)};
    query->answer->format = DEBUG_FORMAT;
    service_link_answer_later(service->link, &steps, query);
}

static bool from_operator(void *service, int64_t request_id, ProtobufCBinaryData payload,
                          Arena *arena, ProtobufCBinaryData *packed, GError **error)
{
    DebugRequest *request =
        debug_unpack(arena, &podprof__debug_request__descriptor, payload, error);
    if (request && request->kind != DEBUG_REQUEST(ROLL_CALL) &&
        request->kind != DEBUG_REQUEST(CLEAR)) {
        start_query(service, request);
        return true;
    }
    DebugAnswer *answer = MESSAGE_NEW(arena, podprof__debug_answer);
    answer->format = DEBUG_FORMAT;
    if (!request || !serve(service, request_id, request, arena, answer, error))
        return false;
    *packed = message_pack(arena, answer);
    return true;
}

static void *start(const ServiceLink *link, const char *directory)
{
    DebugService *service = g_new(DebugService, 1);
    *service = (DebugService){
        .link = link,
        .store = {g_build_filename(directory, "debug.sqlite", NULL), RECORD_LIMIT_BYTES,
                  GRAPH_LIMIT_BYTES},
        .workers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, reporter_free),
        .started_at = service_link_now(link).steady,
    };
    return service;
}

static void stop(void *state)
{
    DebugService *service = state;
    debug_store_close(&service->store);
    g_hash_table_unref(service->workers);
    g_free(service->store.path);
    g_free(service->last_logged);
    g_free(service);
}

const CollectorService collector_debug_service = {DEBUG_SERVICE, start, stop, from_host,
                                                  from_operator};
