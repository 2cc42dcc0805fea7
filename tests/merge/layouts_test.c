/* Whatever came before on a line, a layout must say what a walk over the same stats says. */
#include "tests/support/testing.h"

#include "merge/trace/layouts.h"

enum { SEED = 11, SHAPES = 60, EVENTS = 200000, MAX_STATS = 7, FIRST_ID = 120 };

static char *const names[] = {"_a", "_c",         "_ct",    "_p",   "id",    "iter_num",
                              "_r", "program_id", "hlo_op", "name", "other", "correlation_id"};

typedef struct {
    int count;
    struct {
        int id, value_bytes;
        XStatKind kind;
    } stats[MAX_STATS];
} Shape;

static Shape random_shape(GRand *random)
{
    static const XStatKind kinds[] = {XSTAT_INT, XSTAT_UINT,   XSTAT_UINT,
                                      XSTAT_REF, XSTAT_DOUBLE, XSTAT_STRING};
    Shape shape = {g_rand_int_range(random, 1, MAX_STATS + 1)};
    for (int i = 0; i < shape.count; i++) {
        XStatKind kind = kinds[g_rand_int_range(random, 0, G_N_ELEMENTS(kinds))];
        /* Ids take one byte or two, and the last is not defined. */
        shape.stats[i].id = FIRST_ID + g_rand_int_range(random, 0, G_N_ELEMENTS(names) + 1);
        shape.stats[i].kind = kind;
        shape.stats[i].value_bytes =
            kind == XSTAT_DOUBLE ? 8 : g_rand_int_range(random, 1, kind == XSTAT_STRING ? 60 : 11);
    }
    return shape;
}

/* At most one value is unusual, so that fixed ones repeat too. */
static size_t write_stats(GRand *random, const Shape *shape, uint8_t *out)
{
    uint8_t *at = out;
    int varied = g_rand_int_range(random, 0, 2 * MAX_STATS);
    for (int i = 0; i < shape->count; i++) {
        int id = shape->stats[i].id, bytes = shape->stats[i].value_bytes;
        XStatKind kind = shape->stats[i].kind;
        *at++ = XEVENT_STAT;
        uint8_t *length = at++;
        *at++ = WIRE_TAG(1, VARINT);
        *at++ = id;
        if (id >= 0x80)
            *at++ = 1;
        *at++ = kind;
        if (kind == XSTAT_STRING)
            *at++ = bytes;
        while (bytes--)
            *at++ = (i == varied ? g_rand_int(random) & 0x7f : 1) | (bytes ? 0x80 : 0);
        *length = at - length - 1;
    }
    return at - out;
}

static void assert_as_walked(const Layout *layout, const Plane *plane, Wire stats)
{
    uint64_t values[STAT_KEY_COUNT] = {0}, present = 0;
    uint8_t flags = 0;
    Wire rest = stats;
    for (Wire stat; xspace_next_stat(&rest, XEVENT_STAT, &stat);) {
        const StatType *type = plane_stat_type(plane, xspace_stat_id(stat));
        if (!type)
            continue;
        values[type->key] = xspace_stat_bits(stat, stats.end + LAYOUT_REACH_BYTES);
        present |= UINT64_C(1) << type->key;
        flags |= type->flags;
        bool covered = type->key != STAT_HLO_OP && type->key != STAT_NAME;
        for (size_t i = 0; i < layout->range_count; i++)
            covered |= stats.at + layout->ranges[i].start <= stat.at &&
                       stat.end <= stats.at + layout->ranges[i].end;
        assert_true(covered);
    }
    assert_int_equal(layout->flags, values[STAT_ASYNC] ? flags : flags & ~EVENT_ASYNC);
    for (StatKey key = STAT_OTHER + 1; key <= STAT_LAST_INTEGER; key++) {
        assert_int_equal(layout_has(layout, key), present >> key & 1);
        assert_int_equal(layout_integer(layout, stats, key), values[key]);
    }
}

TEST(a_layout_reads_what_a_walk_reads_even_from_damaged_stats)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    Plane plane = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        index_add(&plane.stat_ids.sparse, FIRST_ID + i, 0, i);
        VEC_PUSH(&plane.stat_types, stat_type_named(names[i]));
    }
    Shape shapes[SHAPES];
    for (int i = 0; i < SHAPES; i++)
        shapes[i] = random_shape(random);
    uint8_t file[1024] = {0};
    Layouts layouts;
    layouts_init(&layouts, &(Trace){.bytes = wire_over(file, sizeof file)}, &plane);
    for (int i = 0; i < EVENTS; i++) {
        const Shape *shape = &shapes[(i / 1000 + g_rand_int_range(random, 0, 4)) % SHAPES];
        size_t size = write_stats(random, shape, file);
        if (!g_rand_int_range(random, 0, 10))
            file[g_rand_int_range(random, 0, size)] ^= 1 << g_rand_int_range(random, 0, 8);
        Wire stats = wire_over(file, size);
        assert_as_walked(layout_of(&layouts, stats), &plane, stats);
    }
    assert_in_range(layouts.taken, SHAPES, EVENTS / 2);
    VEC_FREE(&plane.stat_types);
    index_clear(&plane.stat_ids.sparse);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layout_reads_what_a_walk_reads_even_from_damaged_stats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
