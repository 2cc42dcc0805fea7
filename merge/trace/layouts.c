#include "merge/trace/layouts.h"

enum { CONTINUES = 0x80 };

void layouts_init(Layouts *layouts, const Trace *trace, const Plane *plane)
{
    layouts->plane = plane;
    layouts->limit = trace->bytes.end;
    layouts->taken = layouts->kept[0].size = 0;
    memset(layouts->slots, 0, sizeof layouts->slots);
}

static bool names_gpu_op(StatKey key)
{
    return key == STAT_KERNEL_DETAILS || key == STAT_HLO_OP || key == STAT_HLO_MODULE ||
           key == STAT_PROGRAM_ID || key == STAT_TF_OP || key == STAT_LEVEL_0 || key == STAT_NAME ||
           key == STAT_SHAPE || key == STAT_EQUATION || key == STAT_SOURCE ||
           key == STAT_COLLECTIVE_CALL || key == STAT_PROCESS_GROUP;
}

/* Once there are too many, the last takes in what lies between, and tells more events apart. */
static void add_range(Layout *layout, size_t start, size_t end)
{
    size_t count = layout->range_count;
    if (count == LAYOUT_MAX_RANGES || (count && layout->ranges[count - 1].end == start))
        layout->ranges[count - 1].end = end;
    else
        layout->ranges[layout->range_count++] = (LayoutRange){start, end};
}

/* Finds the value of a stat that is an id and then one value, as writers give it. */
static bool locate_value(Wire stat, WireField *value)
{
    WireField id;
    if (!wire_next(&stat, &id) || id.tag != WIRE_TAG(1, VARINT))
        return false;
    Wire after_tag = {stat.at + 1, stat.end};
    if (wire_done(&stat) || *stat.at >= CONTINUES || !wire_next(&stat, value) ||
        !wire_done(&stat) || value->tag == WIRE_TAG(1, VARINT))
        return false;
    if ((value->tag & 7) != WIRE_BYTES)
        value->bytes = after_tag;
    return true;
}

/* Lets the stat's value differ between events, though not its length. */
static void free_value(Layout *layout, Wire stats, Wire stat, StatKey key)
{
    WireField value;
    if (layout_fixes(key) || !locate_value(stat, &value))
        return;
    size_t at = value.bytes.at - stats.at, size = wire_size(value.bytes);
    if (key != STAT_OTHER && key <= STAT_LAST_INTEGER) {
        if (value.tag != XSTAT_INT && value.tag != XSTAT_UINT)
            return;
        layout->values[key] = (LayoutValue){0, at, size};
    }
    memset((uint8_t *)layout->mask + at, (value.tag & 7) == WIRE_VARINT ? CONTINUES : 0, size);
}

/* A mask starts out as every bit, so what is not understood must be the same to match. */
const Layout *layouts_learn(Layouts *layouts, Wire stats, uint8_t *slot)
{
    if (slot)
        *slot = 1 + layouts->taken++ % LAYOUTS_KEPT;
    Layout *layout = &layouts->kept[slot ? *slot : 0];
    memset(layout, 0, offsetof(Layout, ranges));
    if (slot) {
        layout->size = wire_size(stats);
        memset(layout->mask, 0, sizeof layout->mask);
        memset(layout->mask, 0xff, layout->size);
    }
    Wire rest = stats, stat;
    for (size_t start = 0; xspace_next_stat(&rest, XEVENT_STAT, &stat);
         start = rest.at - stats.at) {
        const StatType *type = plane_stat_type(layouts->plane, xspace_stat_id(stat));
        StatKey key = type ? type->key : STAT_OTHER;
        layout->flags |= type ? type->flags : 0;
        if (key != STAT_OTHER && key <= STAT_LAST_INTEGER) {
            layout->present |= 1u << key;
            layout->values[key] = (LayoutValue){xspace_stat_bits(stat, layouts->limit)};
        }
        if (names_gpu_op(key))
            add_range(layout, start, rest.at - stats.at);
        if (slot)
            free_value(layout, stats, stat, key);
    }
    if (!layout->values[STAT_ASYNC].fixed)
        layout->flags &= ~EVENT_ASYNC;
    for (size_t i = 0; slot && i < G_N_ELEMENTS(layout->mask); i++) {
        memcpy(&layout->pattern[i], stats.at + i * sizeof(Chunk), sizeof(Chunk));
        layout->pattern[i] &= layout->mask[i];
    }
    return layout;
}
