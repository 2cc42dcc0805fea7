/* Only namesakes can be repeats. Traces of one name in different folders are different ranks, even
 * if their bytes are the same. */
#include <inttypes.h>

#include "common/file.h"
#include "common/log.h"
#include "common/mapping.h"
#include "merge/import/importer.h"
#include "merge/inputs/stages.h"
#include "merge/summary/summary.h"

/* Those of one name, and the first input for each identity that has been seen among them. */
typedef struct {
    Input *first, *end;
    GHashTable *seen;
} Namesakes;

/* Takes `identity`. Returns the earlier input that has it, or NULL. */
static Input *claim(Namesakes *namesakes, char *identity, Input *input)
{
    Input *earlier = g_hash_table_lookup(namesakes->seen, identity);
    g_hash_table_insert(namesakes->seen, identity, earlier ?: input);
    return earlier;
}

/* 0 if the file cannot be read. */
static uint64_t checksum_of(const Input *input)
{
    if (input->trace_path) {
        g_autoptr(GBytes) trace = importers_open(input->trace_path, NULL);
        return trace ? importers_checksum(trace) : 0;
    }
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(GBytes) encoded = mapping_open(input->summary_path, NULL);
    const Podprof__Summary *summary = encoded ? summary_decode(arena, encoded, NULL) : NULL;
    return summary ? summary->trace_checksum : 0;
}

static void drop(Input *input, Input *kept)
{
    kept->summary_path = kept->summary_path ?: input->summary_path;
    kept->record = kept->record ?: input->record;
    input->name = NULL;
}

static void drop_trace_if_repeated(Namesakes *namesakes, Input *input)
{
    g_autofree char *home = inputs_home_of(input->trace_path);
    g_autofree char *file = g_path_get_basename(input->trace_path);
    if (claim(namesakes, g_strconcat("file ", home, "/", file, NULL), input)) {
        input->name = NULL;
        return;
    }
    Input *neighbour = claim(namesakes, g_strconcat("home ", home, NULL), input);
    uint64_t checksum = neighbour ? checksum_of(input) : 0;
    if (!checksum)
        return;
    claim(namesakes, g_strdup_printf("copy %s %" PRIx64, home, checksum_of(neighbour)), neighbour);
    Input *original = claim(namesakes, g_strdup_printf("copy %s %" PRIx64, home, checksum), input);
    if (original) {
        log_info("%s is passed over: it is a copy of %s", input->trace_path, original->trace_path);
        drop(input, original);
    }
}

/* Returns whether it is still there. */
static bool drop_summary_if_beside_another(Namesakes *namesakes, Input *input)
{
    g_autofree char *home = inputs_home_of(input->summary_path);
    Input *neighbour = claim(namesakes, g_strconcat("home ", home, NULL), input);
    if (neighbour)
        drop(input, neighbour);
    return !neighbour;
}

/* A summary in another folder than its trace is known by the checksum. */
static void drop_summaries_by_checksum(Namesakes *namesakes)
{
    for (Input *input = namesakes->first; input < namesakes->end; input++) {
        if (input->name && input->trace_path)
            claim(namesakes, g_strdup_printf("sum %" PRIx64, checksum_of(input)), input);
    }
    g_hash_table_remove(namesakes->seen, "sum 0");
    for (Input *input = namesakes->first; input < namesakes->end; input++) {
        if (!input->name || input->trace_path)
            continue;
        g_autofree char *identity = g_strdup_printf("sum %" PRIx64, checksum_of(input));
        Input *trace = g_hash_table_lookup(namesakes->seen, identity);
        /* The same trace in two runs is the user's own doing. */
        if (trace && !(trace->record && input->record))
            drop(input, trace);
    }
}

static void drop_among(G_GNUC_UNUSED Inputs *inputs, Input *first, Input *end)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Namesakes namesakes = {first, end, seen};
    bool has_traces = false, has_summaries = false;
    for (Input *input = first; input < end; input++) {
        has_traces |= input->trace_path != NULL;
        if (input->trace_path)
            drop_trace_if_repeated(&namesakes, input);
    }
    for (Input *input = first; input < end; input++) {
        if (!input->trace_path)
            has_summaries |= drop_summary_if_beside_another(&namesakes, input);
    }
    if (has_traces && has_summaries)
        drop_summaries_by_checksum(&namesakes);
}

void inputs_drop_repeats(Inputs *inputs)
{
    VEC_SORT(&inputs->items, inputs_compare);
    inputs_each_namesakes(inputs, drop_among);
    inputs_remove_dropped(inputs);
}

void inputs_remove_dropped(Inputs *inputs)
{
    size_t kept = 0;
    VEC_EACH(input, &inputs->items) {
        if (input->name)
            inputs->items.at[kept++] = *input;
    }
    inputs->items.count = kept;
}
