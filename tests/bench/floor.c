/* The floor of the merge benchmark: decodes every event and stat of a trace, in one pass, and does
 * nothing else. Prints their numbers, and a sum that keeps the compiler from dropping the work. */
#include <inttypes.h>

#include "common/file.h"
#include "proto/xspace.h"

typedef struct {
    uint64_t events, stats, sum;
} Totals;

static inline __attribute__((always_inline)) bool walk_stats(Wire wire, uint32_t tag,
                                                             Totals *totals)
{
    for (WireField field; wire_next(&wire, &field);) {
        XStat stat;
        if (field.tag != tag)
            continue;
        if (!xspace_read_stat(field.bytes, &stat))
            return false;
        totals->stats++;
        totals->sum += stat.metadata_id + stat.bits;
    }
    return wire_done(&wire);
}

static bool walk_line(Wire wire, Totals *all)
{
    /* A local copy stays in registers. */
    Totals totals = *all;
    for (WireField field; wire_next(&wire, &field);) {
        XEvent event;
        if (field.tag != XLINE_EVENT)
            continue;
        if (!xspace_read_event(field.bytes, &event) ||
            !walk_stats(event.stats, XEVENT_STAT, &totals))
            return false;
        totals.events++;
        totals.sum += event.metadata_id + event.offset_ps + event.duration_ps;
    }
    *all = totals;
    return wire_done(&wire);
}

static bool walk_plane(Wire plane, Totals *totals)
{
    Wire wire = plane;
    for (WireField field; wire_next(&wire, &field);) {
        XMetadata metadata;
        if (field.tag == XPLANE_LINE && !walk_line(field.bytes, totals))
            return false;
        if (field.tag == XPLANE_EVENT_METADATA &&
            !(xspace_read_metadata(field.bytes, &metadata) &&
              walk_stats(metadata.body, XMETADATA_STAT, totals)))
            return false;
    }
    return walk_stats(plane, XPLANE_STAT, totals);
}

static bool walk_space(Wire wire, Totals *totals)
{
    for (WireField field; wire_next(&wire, &field);) {
        if (field.tag == XSPACE_PLANE && !walk_plane(field.bytes, totals))
            return false;
    }
    return wire_done(&wire);
}

int main(int argc, char **argv)
{
    Totals totals = {0};
    for (int i = 1; i < argc; i++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GBytes) trace = file_map(argv[i], &error);
        if (!trace || !walk_space(wire_over(g_bytes_get_data(trace, NULL), g_bytes_get_size(trace)),
                                  &totals)) {
            g_printerr("%s: %s\n", argv[i], error ? error->message : "not a valid trace");
            return 1;
        }
    }
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", totals.events, totals.stats, totals.sum);
    return 0;
}
