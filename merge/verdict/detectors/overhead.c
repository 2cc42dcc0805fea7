/* Every host loses time outside training. */
#include "merge/verdict/detectors/detector.h"

/* Host code that idles the cores for less than this share of all such code is left as it is. */
#define NOTABLE_SHARE 0.15

#define HOST_CODE_KINDS                                                                            \
    (1 << LABEL(ANNOTATION) | 1 << LABEL(PYTHON) | 1 << LABEL(UNTRACED) | 1 << LABEL(RUNTIME) |    \
     1 << LABEL(DISPATCH) | 1 << LABEL(WAIT))

#define PAUSE_NAMING_KINDS                                                                         \
    (1 << LABEL(WORK) | 1 << LABEL(ANNOTATION) | 1 << LABEL(PYTHON) | 1 << LABEL(RUNTIME) |        \
     1 << LABEL(COMPILE))

/* Each is one finding, since each has its own cure. */
typedef enum { PAUSES, COMPILING, COLLECTING, HOST_CODE, KERNEL_GAPS, SOURCE_COUNT } Source;

typedef struct {
    const double *label_shares;
    double notable_share;
    uint32_t sources; /* as bits */
} Choice;

static Source source_of(const Graph *graph, const Lane *lane, const Segment *segment,
                        const Choice *choice)
{
    LabelKind kind = segment_kind(graph, segment);
    if (segment->in_pause)
        return PAUSES;
    /* A host that launches each kernel itself makes their gaps, and none of its waits hides code.
     */
    if (graph->traces[lane->trace].ledger->links_are_recorded &&
        (kind == LABEL(GAPS) || kind == LABEL(WAIT)))
        return kind == LABEL(GAPS) ? HOST_CODE : SOURCE_COUNT;
    if (kind == LABEL(COMPILE) || kind == LABEL(GC) || kind == LABEL(GAPS))
        return kind == LABEL(COMPILE) ? COMPILING : kind == LABEL(GC) ? COLLECTING : KERNEL_GAPS;
    bool is_host_code = (HOST_CODE_KINDS >> kind & 1) &&
                        choice->label_shares[segment->label] >= choice->notable_share;
    return is_host_code || (kind == LABEL(IDLE) && segment->awaited) ? HOST_CODE : SOURCE_COUNT;
}

static bool is_chosen(const Graph *graph, const Lane *lane, const Segment *segment,
                      const void *choice)
{
    return ((const Choice *)choice)->sources >> source_of(graph, lane, segment, choice) & 1;
}

/* What has a name says more about a pause than untraced code does. */
static uint32_t label_of_pauses(const Analysis *analysis)
{
    const Graph *graph = analysis->graph;
    g_autofree double *times_ns = g_new0(double, graph->labels.count);
    VEC_EACH(segment, &graph->segments) {
        const Podprof__Label *label = segment_label(graph, segment);
        if (segment->in_pause && label->name[0] && (PAUSE_NAMING_KINDS >> label->kind & 1))
            times_ns[segment->label] += segment_own_ns(segment);
    }
    uint32_t longest = 0;
    for (uint32_t i = 0; i < graph->labels.count; i++)
        longest = times_ns[i] > times_ns[longest] ? i : longest;
    return longest;
}

static Cause cause_of_source(const Analysis *analysis, Source source)
{
    static const uint32_t kinds[] = {
        [COMPILING] = 1 << LABEL(COMPILE),
        [COLLECTING] = 1 << LABEL(GC),
        [HOST_CODE] = HOST_CODE_KINDS,
        [KERNEL_GAPS] = 1 << LABEL(GAPS),
    };
    uint32_t wanted = kinds[source];
    if (source == HOST_CODE && analysis->graph->traces[0].ledger->links_are_recorded)
        wanted = (wanted & ~(1 << LABEL(WAIT))) | 1 << LABEL(GAPS);
    uint32_t label =
        source == PAUSES ? label_of_pauses(analysis) : analysis_largest_label(analysis, wanted);
    return cause_of_label(analysis->graph->labels.at[label == INDEX_NONE ? 0 : label].label);
}

static void report(Analysis *analysis, Source source, Loss loss)
{
    if (loss.cost_ns > 0)
        finding_report(
            analysis,
            finding_of_loss(analysis, KIND(OVERHEAD), cause_of_source(analysis, source), loss),
            true);
}

/* A host that launched in no time would also hide its input under its cores' work. That gain is
 * the input's, so host code is charged no more than the cores were idle for it. */
static Loss price(const Analysis *analysis, const Choice *choice)
{
    Loss loss = choice->sources == 1 << COMPILING
                    ? analysis_price_compiling(analysis, is_chosen, choice)
                    : analysis_price(analysis, is_chosen, choice);
    const double *shares = analysis->budget.shares;
    double most_ns = (shares[PART_HOST] + shares[PART_COMPILE]) * analysis->graph->step_ns;
    if (analysis->graph->traces[0].ledger->links_are_recorded && !loss.occurrences)
        loss.cost_ns = MIN(loss.cost_ns, most_ns);
    return loss;
}

static void detect(Analysis *analysis)
{
    const Graph *graph = analysis->graph;
    Choice choice = {analysis->budget.label_shares,
                     NOTABLE_SHARE * analysis->budget.shares[PART_HOST], (1 << SOURCE_COUNT) - 1};
    Loss all = price(analysis, &choice), losses[SOURCE_COUNT];
    if (all.cost_ns < analysis_least_cost_ns(analysis))
        return;
    Source largest = 0;
    for (Source source = 0; source < SOURCE_COUNT; source++) {
        choice.sources = 1 << source;
        losses[source] = price(analysis, &choice);
        largest = losses[source].cost_ns > losses[largest].cost_ns ? source : largest;
    }
    /* Losses that are too small one by one still add up. */
    double bar_ns = analysis->out->min_effect * graph->step_ns;
    if (losses[largest].cost_ns < bar_ns && all.cost_ns >= bar_ns) {
        report(analysis, largest, all);
        return;
    }
    for (Source source = 0; source < SOURCE_COUNT; source++)
        report(analysis, source, losses[source]);
}

const Detector overhead_detector = {detect, .needs_rounds = true};
