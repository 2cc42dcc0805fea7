#include "merge/verdict/host_evidence.h"

#include "merge/dialect/python.h"
#include "merge/verdict/advice.h"
#include "proto/line_shares.h"
#include "proto/message.h"

/* Of a finding's cost, what a line must explain. A window has few samples, hence the floor. */
#define PART_OF_COST 0.5
#define LEAST_SHARE 0.08
/* A line that takes much longer than all hosts lose is something else, such as a blocked launch. */
#define MOST_OF_COST 1.6

typedef Podprof__TraceRecord Record;

/* The traces that have records, by which they are asked for. */
typedef struct {
    GHashTable *positions; /* name to position, plus one */
    const Record **records;
    LineShares *lines;
    size_t count, throttled, with_link_errors;
} Hosts;

static bool is_host_work(const Podprof__Finding *finding)
{
    return finding->cause_kind == CAUSE(UNTRACED) || finding->cause_kind == CAUSE(PYTHON) ||
           finding->cause_kind == CAUSE(INPUT) || finding->cause_kind == CAUSE(ANNOTATION) ||
           finding->cause_kind == CAUSE(GC);
}

static const Podprof__LineShare *line_of_straggler(const Podprof__Finding *finding,
                                                   const Hosts *hosts)
{
    LineExcess best = {0};
    for (size_t i = 0; i < finding->n_traces; i++) {
        size_t own = GPOINTER_TO_SIZE(g_hash_table_lookup(hosts->positions, finding->traces[i]));
        if (!own-- || !hosts->lines[own].count)
            continue;
        LineExcess excess = line_shares_excess(hosts->lines[own], line_share_among_peers,
                                               &(LinePeers){hosts->lines, hosts->count, own});
        best = excess.share > best.share ? excess : best;
    }
    return best.share >= MAX(PART_OF_COST * finding->cost_share, LEAST_SHARE) ? best.line : NULL;
}

/* Only if just one line fits. */
static const Podprof__LineShare *line_of_all(const Podprof__Finding *finding, const Hosts *hosts)
{
    const Podprof__LineShare *found = NULL;
    for (size_t i = 0; i < hosts->lines[0].count; i++) {
        const Podprof__LineShare *line = hosts->lines[0].at[i];
        double share = line_share_among_peers(line, &(LinePeers){hosts->lines, hosts->count, 0});
        /* Of two ranks, one may be the straggler at this very line. */
        share = hosts->count == 2 ? MIN(share, line->share) : share;
        if (line->is_waiting || *line->helper || share > MOST_OF_COST * finding->cost_share ||
            share < MAX(PART_OF_COST * finding->cost_share, LEAST_SHARE))
            continue;
        if (found)
            return NULL;
        found = line;
    }
    return found;
}

static void add_line(Podprof__Finding *finding, const Hosts *hosts)
{
    if (*finding->where || !is_host_work(finding))
        return;
    const Podprof__LineShare *line =
        finding->kind == KIND(STRAGGLER) ? line_of_straggler(finding, hosts)
        : finding->kind == KIND(OVERHEAD) && finding->cause_kind == CAUSE(UNTRACED)
            ? line_of_all(finding, hosts)
            : NULL;
    if (!line)
        return;
    finding->where = line->where;
    if (finding->cause_kind == CAUSE(UNTRACED)) {
        finding->cause_kind = CAUSE(PYTHON);
        finding->cause = line->function;
        if (python_name_suggests_reading(line->function))
            finding->next_step =
                (char *)advice_for(&(Podprof__Finding){.cause_kind = CAUSE(INPUT)});
    }
}

/* What most hosts have does not explain why one is slow. */
static void add_hardware(Podprof__Finding *finding, const Hosts *hosts, Arena *arena)
{
    g_autoptr(GHashTable) said = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < finding->n_traces; i++) {
        size_t own = GPOINTER_TO_SIZE(g_hash_table_lookup(hosts->positions, finding->traces[i]));
        const Record *record = own ? hosts->records[own - 1] : NULL;
        if (!record || !record->load || !g_hash_table_add(said, record->host))
            continue;
        if (*record->load->gpu_throttling &&
            (2 * hosts->throttled <= hosts->count || record->load->gpu_is_unwell))
            MESSAGE_APPEND(arena, finding->evidence, hardware,
                           arena_printf(arena, "On %s, NVML reports %s.", record->host,
                                        record->load->gpu_throttling));
        if (record->load->infiniband_errors > 0 && 2 * hosts->with_link_errors <= hosts->count)
            MESSAGE_APPEND(arena, finding->evidence, hardware,
                           arena_printf(arena,
                                        "On %s, InfiniBand counted %.0f errors in the window.",
                                        record->host, record->load->infiniband_errors));
    }
}

static void add_all(Podprof__Finding **findings, size_t count, const Hosts *hosts, Arena *arena)
{
    for (size_t i = 0; i < count; i++) {
        add_line(findings[i], hosts);
        if (findings[i]->kind == KIND(STRAGGLER) || findings[i]->kind == KIND(SLOW_LINK))
            add_hardware(findings[i], hosts, arena);
    }
}

void host_evidence_add(Podprof__Verdict *verdict, const Pod *pod, Arena *arena)
{
    g_autoptr(GHashTable) positions = g_hash_table_new(g_str_hash, g_str_equal);
    Hosts hosts = {positions, arena_array(arena, const Record *, pod->traces.count),
                   arena_array(arena, LineShares, pod->traces.count)};
    VEC_EACH(trace, &pod->traces) {
        const Record *record = trace->input->record;
        if (!record)
            continue;
        hosts.records[hosts.count] = record;
        hosts.lines[hosts.count++] = (LineShares){record->lines, record->n_lines};
        g_hash_table_insert(positions, (char *)trace->name, GSIZE_TO_POINTER(hosts.count));
        hosts.throttled += record->load && *record->load->gpu_throttling;
        hosts.with_link_errors += record->load && record->load->infiniband_errors > 0;
    }
    if (!hosts.count)
        return;
    add_all(verdict->findings, verdict->n_findings, &hosts, arena);
    add_all(verdict->observations, verdict->n_observations, &hosts, arena);
}
