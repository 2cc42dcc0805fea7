/* The control protocol's limits, and the one way into and out of its messages. */
#pragma once

#include "net/clock.h"
#include "proto/message.h"
#include "proto/podprof/control.pb-c.h"

enum {
    /* Raise it only for a change that an older peer would misread. A new field is none. */
    PROTOCOL_VERSION = 1,

    MAX_MESSAGE_BYTES = 2 << 20, /* to the collector, and to a worker */
    MAX_REPLY_BYTES = 256 << 20, /* to an operator */
    MAX_CHUNK_BYTES = 256 << 10,
    MAX_SERVICE_BYTES = 1 << 20,
    MAX_NAME_BYTES = 160, /* host, job, node and run */
    MAX_LABEL_BYTES = 48,
    MAX_TEXT_BYTES = 2000, /* causes, addresses and options */
    MAX_HOST_LIST_BYTES = 1 << 20,
    MAX_HOSTS = 16384,
    MAX_TARGETS = 64,
    MAX_OPTIONS = 64,
    MAX_REPORTS = 256,
    MAX_LINE_SHARES = 16,
    MAX_TARGET_LEAD_MS = 60 * 1000,
    MAX_DURATION_MS = 3600 * 1000,
    MAX_WAIT_MS = 24 * 3600 * 1000, /* any time-out */
};

#define MAX_TRACE_BYTES (INT64_C(1) << 40)

/* The runs of samples, which no name from a user can start with. */
#define SAMPLE_PREFIX ".sample-"

typedef Podprof__Envelope Envelope;
typedef Podprof__TraceId TraceId;
typedef Podprof__TraceReport TraceReport;
typedef Podprof__TargetStatus TargetStatus;
typedef Podprof__TraceRecord__Format TraceFormat;
typedef Podprof__FileFacts FileFacts;
typedef Podprof__Part Part;
typedef Podprof__TraceRecord__TargetCondition TargetCondition;

/* Short names for generated constants: STAGE(SPOOLED). */
#define BODY(name) PODPROF__ENVELOPE__BODY_##name
#define STAGE(name) PODPROF__TRACE_REPORT__STAGE__##name
#define PART(name) PODPROF__PART__PART_##name
#define RECEIPT_ACTION(name) PODPROF__RECEIPT__ACTION__##name
#define REQUEST(name) PODPROF__REQUEST__KIND_##name
#define REPLY(name) PODPROF__REPLY__KIND_##name
#define WISH(name) PODPROF__CAPTURE_REQUEST__WISH__##name
#define PHASE(name) PODPROF__PROGRESS__PHASE__##name
#define RUN_STATE(name) PODPROF__MANIFEST__STATE__##name
#define TRACE_STATUS(name) PODPROF__TRACE_RECORD__STATUS__##name
#define TRACE_FORMAT(name) PODPROF__TRACE_RECORD__FORMAT__##name
#define TARGET_CONDITION(name) PODPROF__TRACE_RECORD__TARGET_CONDITION__##name

/* A temporary envelope around `message`: ENVELOPE(PING, ping, &probe). */
#define ENVELOPE(KIND, member, message)                                                            \
    (&(Envelope){PROTOBUF_C_MESSAGE_INIT(&podprof__envelope__descriptor), PROTOCOL_VERSION,        \
                 BODY(KIND), .member = (message)})

/* The caller owns the result. */
GBytes *envelope_pack(const Envelope *envelope);

/* The version that a packed envelope states, or 0 if it is none. */
unsigned envelope_version(const void *data, size_t size);

/* Refuses newer versions, and all that is past a limit. In what it returns, required sub-messages
 * are present, names are safe as file names, and sums of two numbers do not overflow. Replies are
 * only checked for structure. */
Envelope *envelope_unpack(Arena *arena, const void *data, size_t size, GError **error);
/* The same for a program whose own version is `newest`. */
Envelope *envelope_unpack_up_to(unsigned newest, Arena *arena, const void *data, size_t size,
                                GError **error);

bool request_check(const Podprof__Request *request, GError **error);
bool report_check(const TraceReport *report, GError **error);

/* Accepts printable text without slashes that starts with no dot or dash. `what` is for the
 * message. Fails with ERROR_USAGE. */
bool name_check(const char *what, const char *name, size_t max_bytes, GError **error);

static inline bool run_is_sample(const char *run)
{
    return g_str_has_prefix(run, SAMPLE_PREFIX);
}

/* Like name_check(), for an address, which may end in a path, as in kineto:/tmp/sockets. */
bool target_address_check(const char *address, GError **error);

/* A printable copy of `text`, cut to fit MAX_TEXT_BYTES. */
char *cause_new(Arena *arena, const char *text);

/* A deep copy of any of these messages. */
void *control_copy(Arena *arena, const void *message);

/* A random positive number that JSON readers hold exactly. */
int64_t control_new_id(void);

/* Reads the file through, and sets `facts`. The checksum is for g_free(). */
bool file_facts_measure(const char *path, FileFacts *facts, GError **error);

/* "capturing", "complete", "partial" or "failed". */
const char *run_state_name(Podprof__Manifest__State state);
/* "ok", "cannot-write" and so on. */
const char *target_condition_name(TargetCondition condition);
