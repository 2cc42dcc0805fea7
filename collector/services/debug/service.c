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
/* Of reports that wait for the disk. Workers send again what is dropped beyond it. */
#define WAITING_LIMIT_BYTES ((size_t)64 << 20)
#define CALL_INTERVAL (250 * MILLISECOND)
/* How long after a start a stored host may still be on its way back. */
#define RECONNECT_TIME (5 * SECOND)

enum { REMEMBERED_CLEARS = 16, DELIVERY_BYTES = 4096 /* what even an empty report holds */ };

/* What a worker last said. All of it comes again with its next report. */
typedef struct {
    Arena *arena;
    DebugReport *report; /* without its items */
    int64_t settled;     /* the last ticket that it echoed with nothing left to send */
    bool has_offset;
    int64_t clock_offset_ns;
    int64_t called, called_at;
} Reporter;

typedef struct {
    int64_t request_id, removed;
} Clear;

typedef struct {
    const ServiceLink *link;
    size_t waiting_bytes;
    GHashTable *workers; /* by JOB/HOST */
    int64_t started_at, last_ticket;
    char *last_logged;
    /* Only the `work` of slow jobs touches the rest. */
    DebugStore store;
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
    if (!worker->has_offset || change > host->clock_bound_ns)
        worker->clock_offset_ns = host->clock_offset_ns;
    else
        steady.clock_bound_ns += change;
    worker->has_offset = true;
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

/* A report on its way into the store. */
typedef struct {
    DebugService *service;
    Arena *arena;
    HostStatus *host;
    DebugReport *report;
    size_t size;
    int64_t now_ns;
    GError *error;
} Delivery;

static void store_report(void *job)
{
    Delivery *delivery = job;
    if (delivery->report && delivery->report->listening)
        debug_store_take(&delivery->service->store, delivery->host, delivery->report,
                         delivery->now_ns, &delivery->error);
}

static bool acknowledge_report(void *job, G_GNUC_UNUSED ProtobufCBinaryData *answer,
                               G_GNUC_UNUSED GError **error)
{
    const Delivery *delivery = job;
    const DebugReport *report = delivery->report;
    if (delivery->error) {
        log_once(delivery->service, delivery->host, delivery->error);
        return true;
    }
    remember(find_worker(delivery->service, delivery->host), *report);
    DebugOrder acknowledgement = PODPROF__DEBUG_ORDER__INIT;
    acknowledgement.session = report->session;
    acknowledgement.next = report->first + report->n_items;
    send_order(delivery->service, delivery->host, &acknowledgement);
    return true;
}

static void free_delivery(void *job)
{
    Delivery *delivery = job;
    delivery->service->waiting_bytes -= delivery->size;
    g_clear_error(&delivery->error);
    arena_free(delivery->arena);
}

static void from_host(void *context, const HostStatus *host, ProtobufCBinaryData payload)
{
    static const SlowSteps steps = {store_report, acknowledge_report, free_delivery};
    DebugService *service = context;
    /* The worker will try again, and by then its clock will have been measured. */
    if (!host->clock_bound_ns || service->waiting_bytes > WAITING_LIMIT_BYTES)
        return;
    HostStatus steady = with_steady_clock(find_worker(service, host), host);
    Arena *arena = arena_new();
    Delivery *delivery = arena_array(arena, Delivery, 1);
    *delivery = (Delivery){service, arena, message_clone(arena, &steady),
                           .size = payload.len + DELIVERY_BYTES,
                           .now_ns = service_link_now(service->link).wall};
    delivery->report =
        debug_unpack(arena, &podprof__debug_report__descriptor, payload, &delivery->error);
    service->waiting_bytes += delivery->size;
    service_link_work_later(service->link, &steps, delivery);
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

/* An operator's request that needs the store. */
typedef struct {
    DebugService *service;
    Arena *arena;
    int64_t request_id, now_ns;
    DebugRequest *request;
    char **hosts; /* NULL for all */
    DebugAnswer *answer;
    GError *error;
} Query;

/* Once for each request, since a repeat would remove what has come since. */
static void clear(Query *query)
{
    DebugService *service = query->service;
    int64_t *removed = &query->answer->matched;
    for (size_t i = 0; i < REMEMBERED_CLEARS; i++) {
        if (service->clears[i].request_id == query->request_id) {
            *removed = service->clears[i].removed;
            return;
        }
    }
    if (debug_store_clear(&service->store, query->request->job, query->now_ns, removed,
                          &query->error))
        service->clears[service->clear_count++ % REMEMBERED_CLEARS] =
            (Clear){query->request_id, *removed};
}

static void run_query(void *job)
{
    Query *query = job;
    if (query->request->kind == DEBUG_REQUEST(CLEAR)) {
        clear(query);
        return;
    }
    if (*query->request->hosts)
        query->hosts = host_list_expand(query->request->hosts, MAX_HOSTS, &query->error);
    if (!query->error)
        debug_store_query(&query->service->store, query->request, query->hosts, query->now_ns,
                          query->arena, query->answer, &query->error);
}

static bool answer_query(void *job, ProtobufCBinaryData *packed, GError **error)
{
    Query *query = job;
    if (query->error) {
        g_propagate_error(error, g_steal_pointer(&query->error));
        return false;
    }
    if (query->request->kind == DEBUG_REQUEST(ROLL_CALL))
        call_roll(query->service, query->request, query->hosts, query->arena, query->answer);
    *packed = message_pack(query->arena, query->answer);
    return true;
}

static void free_query(void *job)
{
    Query *query = job;
    g_strfreev(query->hosts);
    g_clear_error(&query->error);
    arena_free(query->arena);
}

static void start_query(DebugService *service, int64_t request_id, const DebugRequest *request)
{
    static const SlowSteps steps = {run_query, answer_query, free_query};
    Arena *arena = arena_new();
    Query *query = arena_array(arena, Query, 1);
    *query = (Query){service,
                     arena,
                     request_id,
                     service_link_now(service->link).wall,
                     message_clone(arena, request),
                     .answer = MESSAGE_NEW(arena, podprof__debug_answer)};
    query->answer->format = DEBUG_FORMAT;
    service_link_answer_later(service->link, &steps, query);
}

static bool from_operator(void *state, int64_t request_id, ProtobufCBinaryData payload,
                          Arena *arena, ProtobufCBinaryData *packed, GError **error)
{
    DebugService *service = state;
    DebugRequest *request =
        debug_unpack(arena, &podprof__debug_request__descriptor, payload, error);
    if (!request)
        return false;
    if (request->kind != DEBUG_REQUEST(ROLL_CALL) || request->ticket) {
        start_query(service, request_id, request);
        return true;
    }
    DebugAnswer answer = PODPROF__DEBUG_ANSWER__INIT;
    answer.format = DEBUG_FORMAT;
    answer.ticket = service->last_ticket =
        MAX(service_link_now(service->link).wall, service->last_ticket + 1);
    *packed = message_pack(arena, &answer);
    return !request->watch || check_one_job(service, request, arena, error);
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
