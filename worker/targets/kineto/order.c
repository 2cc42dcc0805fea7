#include "worker/targets/kineto/order.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "net/detached.h"
#include "worker/targets/handover_dir.h"
#include "worker/targets/kineto/pack.h"

#define CHECK_INTERVAL (100 * MILLISECOND)
#define DEFAULT_EXPORT_TIMEOUT_MS 120000
/* A rank that has the order is busy from the start until its file is whole. */
#define IDLE_AFTER_WINDOW (2 * SECOND)

/* Kineto writes this much, its header, before the window. */
enum { HEADER_BYTES = 64 << 10 };

struct Order {
    TargetCall call;
    Loop *loop;
    GHashTable *orders;
    Client client; /* as last heard */
    char *label, *sender, *path, *settings, *reply;
    HandoverDir handover;
    char *file, *unfinished_file;
    int64_t start_ns, duration_ns, export_timeout_ns;
    bool is_sent, was_busy, is_withheld;
    GError *failure;
    LoopEvent *timer;
    Detached *packing;
    TargetDone *done;
    void *context;
};

static void order_free(Order *order)
{
    if (order->sender && g_hash_table_lookup(order->orders, order->sender) == order)
        g_hash_table_remove(order->orders, order->sender);
    detached_abandon(order->packing);
    event_free(order->timer);
    handover_dir_clear(&order->handover);
    g_clear_error(&order->failure);
    char *texts[] = {order->label, order->sender, order->path,           order->settings,
                     order->reply, order->file,   order->unfinished_file};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_free(order);
}

static void finish(Order *order, TargetOutcome outcome, const char *cause)
{
    g_autofree char *message = outcome == TARGET_OK
                                   ? g_strdup("")
                                   : g_strdup_printf("PyTorch's %s %s", order->label, cause);
    const TargetResult result = {outcome, message, order->start_ns};
    TargetDone *done = order->done;
    void *context = order->context;
    order_free(order);
    done(&result, context);
}

typedef struct {
    char *from, *to;
    uid_t owner;
    GError *error;
} Packing;

static void run_packing(void *job)
{
    Packing *packing = job;
    pack_trace(packing->from, packing->owner, packing->to, &packing->error);
}

static void on_packed(void *job, void *context)
{
    const GError *error = ((Packing *)job)->error;
    g_autofree char *cause =
        g_strdup_printf("wrote a trace that could not be spooled: %s; check the spool's disk, and "
                        "that the job's umask lets the worker read its files",
                        error ? error->message : "");
    ((Order *)context)->packing = NULL;
    finish(context, error ? TARGET_CANNOT_WRITE : TARGET_OK, cause);
}

static void free_packing(void *job)
{
    Packing *packing = job;
    g_free(packing->from);
    g_free(packing->to);
    g_clear_error(&packing->error);
    g_free(packing);
}

static void start_packing(Order *order, const char *file)
{
    static const DetachedSteps steps = {run_packing, on_packed, free_packing};
    Packing *packing = g_new(Packing, 1);
    *packing = (Packing){g_strdup(file), g_strdup(order->path), order->client.last.uid};
    order->packing = detached_start(order->loop, &steps, packing, order);
}

/* -1 if there is none. */
static int64_t size_of(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 ? status.st_size : -1;
}

static void fail_dropped(Order *order)
{
    g_autofree char *unwritable = g_strdup_printf(
        "dropped the request, most likely because it cannot write in %s; it must see that "
        "directory "
        "at the same path, which must lie in /tmp or in its KINETO_ONDEMAND_TRACE_DIR",
        order->handover.root);
    if (size_of(order->unfinished_file) < 0)
        finish(order, TARGET_CANNOT_WRITE, unwritable);
    else if (order->was_busy)
        finish(order, TARGET_BUSY,
               "dropped the request after it had begun, most likely because the job started "
               "torch.profiler itself; capture while that is off");
    else
        finish(order, TARGET_FAILED,
               "dropped the request, most likely because it got to it after the start, as on an "
               "overloaded host; capture again");
}

static void check_unsent(Order *order, int64_t now_ns)
{
    if (order->is_withheld)
        finish(order, TARGET_FAILED, "was stopped before it had polled for the request");
    else if (client_has_ended(&order->client))
        finish(order, TARGET_DIED, "ended before the window; see the job's log");
    else if (now_ns < order->start_ns + client_interval_ns(&order->client))
        loop_set_timer(order->timer, CHECK_INTERVAL);
    else if (order->was_busy)
        finish(
            order, TARGET_BUSY,
            "is busy with another trace, such as the job's own torch.profiler; capture when that "
            "has ended");
    else
        finish(order, TARGET_HUNG,
               "did not poll in time for the request; it is stopped, or its host is overloaded");
}

static void check_sent(Order *order, int64_t now_ns)
{
    const Poll *last = &order->client.last;
    int64_t end_ns = order->start_ns + order->duration_ns;
    /* Asked first, since a rank may finish its file and end between the two questions. */
    bool has_ended = client_has_ended(&order->client);
    bool is_overdue = now_ns > end_ns + order->export_timeout_ns;
    if (size_of(order->file) >= 0)
        start_packing(order, order->file);
    else if ((has_ended || is_overdue) && size_of(order->unfinished_file) > HEADER_BYTES)
        start_packing(order, order->unfinished_file);
    else if (has_ended)
        finish(order, TARGET_DIED, "ended before it had written its trace; see the job's log");
    else if (last->is_free && last->sent_ns > end_ns + IDLE_AFTER_WINDOW)
        fail_dropped(order);
    else if (is_overdue)
        finish(order, TARGET_HUNG,
               "did not write its trace in time; it has stopped or ended, or needs a longer "
               "--export-timeout");
    else
        loop_set_timer(order->timer, CHECK_INTERVAL);
}

static void on_timer(EVENT_ARGUMENTS, void *context)
{
    Order *order = context;
    if (!order->sender)
        finish(order, TARGET_DOWN, "has stopped polling; see the job's log");
    else if (order->failure)
        finish(order, TARGET_CANNOT_WRITE, order->failure->message);
    else if (order->is_sent)
        check_sent(order, clock_now().wall);
    else
        check_unsent(order, clock_now().wall);
}

const char *order_hear(Order *order, const Client *client)
{
    order->client = *client;
    order->was_busy |= !client->last.is_free;
    if (order->is_sent || order->is_withheld || !client->last.is_free || !client->last.can_answer)
        return "";
    /* A late window is worth more than none, and the receipt says how late it is. */
    order->start_ns = MAX(order->start_ns, clock_now().wall + ORDER_NOTICE - CHECK_INTERVAL);
    order->is_sent = true;
    order->was_busy = false;
    order->reply = g_strdup_printf("%sPROFILE_START_TIME=%" PRId64 "\n", order->settings,
                                   (order->start_ns + MILLISECOND / 2) / MILLISECOND);
    return order->reply;
}

/* The last of equal keys counts. */
static bool option_is_on(const char *const *options, const char *prefix)
{
    bool is_on = false;
    for (; options && *options; options++) {
        const char *value = g_str_has_prefix(*options, prefix) ? *options + strlen(prefix) : NULL;
        is_on = value ? !g_str_equal(value, "0") && g_ascii_strcasecmp(value, "false") != 0 : is_on;
    }
    return is_on;
}

static void prepare_files(Order *order, const char *directory, const TargetRequest *request)
{
    if (!handover_dir_open(&order->handover, directory, &order->failure)) {
        g_prefix_error(&order->failure, "has no place for its trace: ");
        return;
    }
    g_autofree char *stem =
        g_build_filename(order->handover.root, order->handover.session, "t", NULL);
    order->file = g_strdup_printf("%s_%d.json", stem, order->client.last.own_pids[0]);
    order->unfinished_file = g_strconcat(order->file, ".tmp", NULL);
    const char *const *options = request->options;
    order->settings = g_strdup_printf(
        "ACTIVITIES_LOG_FILE=%s.json\nACTIVITIES_DURATION_MSECS=%" PRId64
        "\nACTIVITIES_WARMUP_PERIOD_SECS=0\n%s%s%s",
        stem, request->duration_ms,
        option_is_on(options, "python_tracer_level=") ? "PROFILE_WITH_STACK=true\n" : "",
        option_is_on(options, "torch_record_shapes=") ? "PROFILE_REPORT_INPUT_SHAPES=true\n" : "",
        option_is_on(options, "torch_profile_memory=") ? "PROFILE_PROFILE_MEMORY=true\n" : "");
}

/* Kineto cannot end a window early, so this only withholds an order that has not gone out. */
static void stop(TargetCall *call)
{
    ((Order *)call)->is_withheld = true;
}

static void cancel(TargetCall *call)
{
    order_free((Order *)call);
}

TargetCall *order_start(Loop *loop, GHashTable *orders, const Client *client, const char *directory,
                        const TargetRequest *request, TargetDone *done, void *context)
{
    static const TargetCallKind kind = {stop, cancel};
    Order *order = g_new(Order, 1);
    *order = (Order){{&kind},
                     loop,
                     orders,
                     .label = g_strdup(request->member),
                     .path = g_strdup(request->path),
                     .start_ns = request->start_ns,
                     .duration_ns = request->duration_ms * MILLISECOND,
                     .export_timeout_ns =
                         (request->export_timeout_ms ?: DEFAULT_EXPORT_TIMEOUT_MS) * MILLISECOND,
                     .timer = evtimer_new(loop, on_timer, order),
                     .done = done,
                     .context = context};
    if (client) {
        order->client = *client;
        order->sender = g_strdup(client->last.sender);
        prepare_files(order, directory, request);
    }
    if (client && !order->failure)
        g_hash_table_replace(orders, order->sender, order);
    loop_set_timer(order->timer, 0);
    return &order->call;
}
