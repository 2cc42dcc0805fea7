/* The floor of the merge benchmark: decodes every event and stat of a trace, in one pass, and does
 * nothing else. Prints their numbers, and a sum that keeps the compiler from dropping the work. */
#include <inttypes.h>

#include "common/file.h"
#include "proto/xspace.h"

typedef struct {
    uint64_t events, stats, sum;
} Totals;

static inline __attribute__((always_inline)) bool walk_stats(Wire wire, uint32_t tag,
                                                             const uint8_t *limit, Totals *totals)
{
    for (Wire stat; xspace_next_stat(&wire, tag, &stat);) {
        totals->stats++;
        totals->sum += xspace_stat_id(stat) + xspace_stat_bits(stat, limit);
    }
    return wire_done(&wire);
}

static bool walk_line(Wire wire, Totals *all)
{
    /* A local copy stays in registers. */
    Totals totals = *all;
    for (XEvent event; xspace_next_event(&wire, &event);) {
        if (!walk_stats(event.stats, XEVENT_STAT, wire.end, &totals))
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
              walk_stats(metadata.body, XMETADATA_STAT, plane.end, totals)))
            return false;
    }
    return walk_stats(plane, XPLANE_STAT, plane.end, totals);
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
