#include "net/control/control.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/text.h"
#include "net/control/older_peers.h"

/* Until the year 2096. */
#define MAX_TIME_NS INT64_C(4000000000000000000)

enum { CHECKSUM_DIGITS = 16, MAX_PING_GAP_US = 1000000 };

GBytes *envelope_pack(const Envelope *envelope)
{
    uint8_t *data = g_malloc(podprof__envelope__get_packed_size(envelope));
    return g_bytes_new_take(data, podprof__envelope__pack(envelope, data));
}

unsigned envelope_version(const void *data, size_t size)
{
    enum { VERSION_TAG = 0x08 };
    const uint8_t *bytes = data;
    return size >= 2 && bytes[0] == VERSION_TAG ? bytes[1] : 0;
}

bool name_check(const char *what, const char *name, size_t max_bytes, GError **error)
{
    if (strlen(name) > max_bytes)
        return fail_usage(error, "the %s is longer than %zu bytes; shorten it", what, max_bytes);
    g_autofree char *printable = text_printable(name);
    if (!*name || *name == '.' || *name == '-' || strchr(name, '/') ||
        !g_str_equal(printable, name))
        return fail_usage(error,
                          "'%s' cannot be a %s; use printable characters other than '/', and "
                          "start with neither '.' nor '-'",
                          printable, what);
    return true;
}

static bool optional_name_check(const char *what, const char *name, GError **error)
{
    return !*name || name_check(what, name, MAX_NAME_BYTES, error);
}

static bool run_check(const char *run, GError **error)
{
    return name_check("run name", run + run_is_sample(run), MAX_NAME_BYTES, error);
}

static bool range_check(const char *what, int64_t value, int64_t low, int64_t high, GError **error)
{
    return (value >= low && value <= high) ||
           fail_usage(error, "the %s is %" PRId64 ", and must be from %" PRId64 " to %" PRId64,
                      what, value, low, high);
}

static bool length_check(const char *what, const char *text, size_t max_bytes, GError **error)
{
    return strlen(text) <= max_bytes ||
           fail_usage(error, "the %s is longer than %zu bytes", what, max_bytes);
}

static bool present(const void *message, GError **error)
{
    return message || fail(error, "a part of the message is absent");
}

static bool time_check(int64_t ns, GError **error)
{
    return range_check("time", ns, 0, MAX_TIME_NS, error);
}

static bool clock_check(int64_t offset_ns, int64_t bound_ns, GError **error)
{
    return range_check("clock offset", offset_ns, -MAX_TIME_NS, MAX_TIME_NS, error) &&
           time_check(bound_ns, error);
}

static bool probe_check(const Podprof__ClockProbe *probe, GError **error)
{
    return present(probe, error) && time_check(probe->worker_ns, error) &&
           time_check(probe->collector_ns, error);
}

static bool id_check(const TraceId *id, GError **error)
{
    return present(id, error) && run_check(id->run, error) &&
           name_check("target label", id->label, MAX_LABEL_BYTES, error);
}

static bool facts_check(const FileFacts *facts, GError **error)
{
    if (strlen(facts->checksum) != CHECKSUM_DIGITS ||
        strspn(facts->checksum, "0123456789abcdef") != CHECKSUM_DIGITS)
        return fail(error, "a checksum is malformed");
    return range_check("file size", facts->size_bytes, 0, MAX_TRACE_BYTES, error);
}

static bool condition_check(TargetCondition condition, GError **error)
{
    return range_check("target's condition", condition, 0, TARGET_CONDITION(FAILED), error);
}

static bool lines_check(Podprof__LineShare *const *lines, size_t count, GError **error)
{
    bool good = range_check("number of sampled lines", count, 0, MAX_LINE_SHARES, error);
    for (size_t i = 0; good && i < count; i++)
        good = length_check("line", lines[i]->where, MAX_TEXT_BYTES, error) &&
               length_check("function", lines[i]->function, MAX_TEXT_BYTES, error) &&
               length_check("thread", lines[i]->helper, MAX_TEXT_BYTES, error) &&
               (isfinite(lines[i]->share) || fail(error, "a line's share is not a number"));
    return good;
}

bool report_check(const TraceReport *report, GError **error)
{
    return present(report, error) && id_check(report->id, error) &&
           range_check("stage", report->stage, 0, STAGE(GONE), error) &&
           condition_check(report->target_condition, error) &&
           length_check("cause", report->cause, MAX_TEXT_BYTES, error) &&
           (report->stage != STAGE(SPOOLED) || present(report->raw, error)) &&
           (!report->raw || facts_check(report->raw, error)) &&
           (!report->summary || facts_check(report->summary, error)) &&
           (!report->load ||
            length_check("GPUs' state", report->load->gpu_throttling, MAX_TEXT_BYTES, error)) &&
           lines_check(report->lines, report->n_lines, error) &&
           time_check(report->origin_ns, error) &&
           clock_check(report->clock_offset_ns, report->clock_bound_ns, error);
}

bool target_address_check(const char *address, GError **error)
{
    const char *path = strstr(address, ":/");
    g_autofree char *plain = g_strdup(address);
    if (path)
        g_strdelimit(plain + (path - address), "/", '_');
    return name_check("target address", plain, MAX_TEXT_BYTES, error);
}

static bool targets_check(TargetStatus *const *targets, size_t count, GError **error)
{
    if (!range_check("number of targets", count, 1, MAX_TARGETS, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!name_check("target label", targets[i]->label, MAX_LABEL_BYTES, error) ||
            !target_address_check(targets[i]->address, error) ||
            !name_check("target state", targets[i]->state, MAX_LABEL_BYTES, error) ||
            !condition_check(targets[i]->condition, error) ||
            !range_check("lead in ms", targets[i]->lead_ms, 0, MAX_TARGET_LEAD_MS, error) ||
            !range_check("format", targets[i]->format, 0, TRACE_FORMAT(KINETO), error) ||
            !length_check("cause", targets[i]->cause, MAX_TEXT_BYTES, error))
            return false;
        for (size_t j = 0; j < i; j++) {
            if (g_str_equal(targets[i]->label, targets[j]->label))
                return fail(error, "two targets have the label '%s'", targets[i]->label);
        }
    }
    return true;
}

static bool status_check(const Podprof__WorkerStatus *status, GError **error)
{
    bool good = name_check("host name", status->name, MAX_NAME_BYTES, error) &&
                name_check("job name", status->job, MAX_NAME_BYTES, error) &&
                optional_name_check("node name", status->node, error) &&
                length_check("host list", status->roster, MAX_HOST_LIST_BYTES, error) &&
                time_check(status->sent_ns, error) &&
                clock_check(status->clock_offset_ns, status->clock_bound_ns, error) &&
                targets_check(status->targets, status->n_targets, error) &&
                range_check("number of reports", status->n_reports, 0, MAX_REPORTS, error);
    for (size_t i = 0; good && i < status->n_reports; i++)
        good = report_check(status->reports[i], error);
    return good;
}

static bool window_check(int64_t duration_ms, int64_t export_timeout_ms, char *const *options,
                         size_t option_count, GError **error)
{
    bool good = range_check("duration in ms", duration_ms, 1, MAX_DURATION_MS, error) &&
                range_check("export time-out in ms", export_timeout_ms, 1, MAX_WAIT_MS, error) &&
                range_check("number of options", option_count, 0, MAX_OPTIONS, error);
    for (size_t i = 0; good && i < option_count; i++)
        good = length_check("option", options[i], MAX_TEXT_BYTES, error);
    return good;
}

static bool pull_check(const Podprof__Pull *pull, GError **error)
{
    return present(pull, error) && id_check(pull->id, error) &&
           range_check("part", pull->part, 0, PART(RAW), error) &&
           range_check("offset", pull->offset, 0, MAX_TRACE_BYTES, error) &&
           range_check("chunk size", pull->size, 1, MAX_CHUNK_BYTES, error);
}

static bool capture_check(const Podprof__CaptureRequest *capture, GError **error)
{
    return optional_name_check("run name", capture->run, error) &&
           optional_name_check("job name", capture->job, error) &&
           (!*capture->started_run || run_check(capture->started_run, error)) &&
           length_check("host list", capture->hosts, MAX_HOST_LIST_BYTES, error) &&
           range_check("number of hosts to expect", capture->expect, 0, MAX_HOSTS, error) &&
           range_check("wait in ms", capture->wait_ms, 0, MAX_WAIT_MS, error) &&
           window_check(capture->duration_ms, capture->export_timeout_ms, capture->options,
                        capture->n_options, error);
}

static bool service_check(const Podprof__ServiceMessage *message, GError **error)
{
    return name_check("service name", message->service, MAX_LABEL_BYTES, error) &&
           range_check("payload size", message->payload.len, 0, MAX_SERVICE_BYTES, error);
}

bool request_check(const Podprof__Request *request, GError **error)
{
    if (!range_check("request id", request->id, 1, INT64_MAX, error))
        return false;
    switch (request->kind_case) {
    case REQUEST(CAPTURE):
        return capture_check(request->capture, error);
    case REQUEST(FETCH):
        return name_check("run name", request->fetch->run, MAX_NAME_BYTES, error) &&
               length_check("host list", request->fetch->hosts, MAX_HOST_LIST_BYTES, error);
    case REQUEST(REMOVE):
        return name_check("run name", request->remove->run, MAX_NAME_BYTES, error);
    case REQUEST(HOSTS):
        return optional_name_check("job name", request->hosts->job, error);
    case REQUEST(RUNS):
        return optional_name_check("job name", request->runs->job, error);
    case REQUEST(SERVICE):
        return service_check(request->service, error);
    default:
        return fail(error, "the request is of an unknown kind");
    }
}

static bool body_check(const Envelope *in, GError **error)
{
    switch (in->body_case) {
    case BODY(STATUS):
        return status_check(in->status, error);
    case BODY(PING):
        return probe_check(in->ping, error);
    case BODY(PONG):
        return probe_check(in->pong, error);
    case BODY(READY):
        return length_check("refusal", in->ready->refusal, MAX_TEXT_BYTES, error) &&
               targets_check(in->ready->targets, in->ready->n_targets, error) &&
               clock_check(in->ready->clock_offset_ns, in->ready->clock_bound_ns, error);
    case BODY(REPORT):
        return report_check(in->report, error);
    case BODY(CHUNK):
        return pull_check(in->chunk->pull, error) &&
               length_check("cause", in->chunk->cause, MAX_TEXT_BYTES, error);
    case BODY(WELCOME):
        return probe_check(in->welcome->clock, error) &&
               range_check("host time-out", in->welcome->host_timeout_ms, 1, MAX_WAIT_MS, error);
    case BODY(PREPARE):
        return range_check("probe gap", in->prepare->ping_gap_us, 0, MAX_PING_GAP_US, error);
    case BODY(START):
        return run_check(in->start->run, error) && time_check(in->start->start_ns, error) &&
               window_check(in->start->duration_ms, in->start->export_timeout_ms,
                            in->start->options, in->start->n_options, error);
    case BODY(INQUIRY):
        return id_check(in->inquiry, error);
    case BODY(PULL):
        return pull_check(in->pull, error);
    case BODY(RECEIPT):
        return id_check(in->receipt->id, error);
    case BODY(SERVICE):
        return service_check(in->service, error);
    case BODY(REQUEST):
        return request_check(in->request, error);
    case BODY(REPLY):
        return in->reply->kind_case != REPLY(RESULT) || present(in->reply->result->manifest, error);
    default:
        return true;
    }
}

Envelope *envelope_unpack_up_to(unsigned newest, Arena *arena, const void *data, size_t size,
                                GError **error)
{
    unsigned version = envelope_version(data, size);
    if (version > newest) {
        fail(error,
             "protocol versions %u and %u do not match; upgrade the collector first, since it "
             "serves older workers and commands but not newer ones",
             version, newest);
        return NULL;
    }
    Envelope *envelope =
        version ? message_unpack(arena, &podprof__envelope__descriptor, data, size) : NULL;
    if (!envelope)
        fail(error, "a message is not in podprof's protocol; check the address");
    if (!envelope || !body_check(envelope, error))
        return NULL;
    envelope_fill_in_new_fields(envelope);
    return envelope;
}

Envelope *envelope_unpack(Arena *arena, const void *data, size_t size, GError **error)
{
    return envelope_unpack_up_to(PROTOCOL_VERSION, arena, data, size, error);
}

char *cause_new(Arena *arena, const char *text)
{
    g_autofree char *printable = text_printable(text);
    if (strlen(printable) > MAX_TEXT_BYTES)
        *g_utf8_prev_char(printable + MAX_TEXT_BYTES + 1) = '\0';
    return arena_strdup(arena, printable);
}

void *control_copy(Arena *arena, const void *message)
{
    g_autofree uint8_t *data = g_malloc(protobuf_c_message_get_packed_size(message) + 1);
    size_t size = protobuf_c_message_pack(message, data);
    return message_unpack(arena, ((const ProtobufCMessage *)message)->descriptor, data, size);
}

int64_t control_new_id(void)
{
    return (int64_t)g_random_int_range(1, 1 << 21) << 32 | g_random_int();
}

bool file_facts_measure(const char *path, FileFacts *facts, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(error, "cannot read %s", path);
    /* Not mapped, since the pages of a large trace would count as the daemon's memory. */
    char block[1 << 16];
    XXH3_state_t *state = XXH3_createState();
    XXH3_64bits_reset(state);
    ssize_t got;
    for (facts->size_bytes = 0; (got = read(fd, block, sizeof block)) > 0; facts->size_bytes += got)
        XXH3_64bits_update(state, block, got);
    bool whole = got == 0 || fail_errno(error, "cannot read %s", path);
    facts->checksum = whole ? g_strdup_printf("%016" PRIx64, XXH3_64bits_digest(state)) : NULL;
    XXH3_freeState(state);
    close(fd);
    return whole;
}

const char *run_state_name(Podprof__Manifest__State state)
{
    static const char *const names[] = {"capturing", "complete", "partial", "failed"};
    return (size_t)state < G_N_ELEMENTS(names) ? names[state] : "unknown";
}

const char *target_condition_name(TargetCondition condition)
{
    static const char *const names[] = {"unknown", "ok",   "down",         "busy",  "idle",
                                        "died",    "hung", "cannot-write", "failed"};
    return names[(size_t)condition < G_N_ELEMENTS(names) ? condition : 0];
}
