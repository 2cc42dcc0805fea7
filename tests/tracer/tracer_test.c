#include "tracer/tracer.h"

#include <sys/wait.h>
#include <unistd.h>

#include "common/file.h"
#include "demo/all_reduce.h"
#include "proto/message.h"
#include "proto/upstream/xplane.pb-c.h"
#include "tests/support/testing.h"
#include "tracer/export.h"
#include "worker/targets/targets.h"

enum { LONG_MS = 3600 * 1000, THREADS = 4, SPANS_PER_THREAD = 5000 };

/* A tracer, and a worker's view of it. */
typedef struct {
    Arena *arena;
    ScratchDir *dir;
    struct event_base *base;
    PodprofTracer *tracer;
    char *address, *path;
    Targets *targets;
    int pending;
    TargetOutcome outcome;
} Rig;

static int set_up(void **state)
{
    Rig *rig = *state = g_new(Rig, 1);
    *rig = (Rig){arena_new(), scratch_dir_new(), event_base_new(),
                 podprof_tracer_start("127.0.0.1:0", NULL)};
    rig->address = arena_printf(rig->arena, "127.0.0.1:%d", podprof_tracer_port(rig->tracer));
    rig->targets = targets_open(rig->base, &(TargetSpec){"a", rig->address}, 1, NULL);
    rig->path = arena_printf(rig->arena, "%s/trace", rig->dir);
    return 0;
}

static int tear_down(void **state)
{
    Rig *rig = *state;
    podprof_tracer_stop(rig->tracer);
    targets_close(rig->targets);
    event_base_free(rig->base);
    scratch_dir_free(rig->dir);
    arena_free(rig->arena);
    g_free(rig);
    return 0;
}

static void on_done(const TargetResult *result, void *self)
{
    Rig *rig = self;
    rig->pending = 0;
    rig->outcome = result->outcome;
}

static TargetCall *ask(Rig *rig, int64_t duration_ms, const char *option)
{
    const TargetRequest request = {0, duration_ms, (const char *[]){option, NULL}, rig->path};
    return target_start(rig->targets, 0, &request, on_done, rig);
}

static TargetOutcome await_outcome(Rig *rig)
{
    for (rig->pending = 1; rig->pending;)
        event_base_loop(rig->base, EVLOOP_ONCE);
    return rig->outcome;
}

/* The spans that this begins never end, so they are in no trace. */
static void await_recording(Rig *rig, bool recording)
{
    while ((podprof_begin(rig->tracer, "open").thread != NULL) != recording) {
        event_base_loop(rig->base, EVLOOP_NONBLOCK);
        g_usleep(100);
    }
}

static TargetCall *open_window(Rig *rig, const char *option)
{
    TargetCall *call = ask(rig, LONG_MS, option);
    await_recording(rig, true);
    return call;
}

static Xprof__XSpace *unpack(Arena *arena, GBytes *bytes)
{
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);
    Xprof__XSpace *space = message_unpack(arena, &xprof__xspace__descriptor, data, size);
    assert_non_null(space);
    return space;
}

static Xprof__XSpace *close_window(Rig *rig, TargetCall *call)
{
    target_stop(call);
    assert_int_equal(await_outcome(rig), TARGET_OK);
    g_autoptr(GBytes) bytes = file_map(rig->path, NULL);
    return unpack(rig->arena, bytes);
}

static const char *stat_name(const Xprof__XPlane *plane, int64_t id)
{
    return plane->stat_metadata[id - 1]->value->name;
}

/* The first line's events as "name key=value;". */
static char *describe(Rig *rig, const Xprof__XSpace *space)
{
    const Xprof__XPlane *plane = space->planes[0];
    g_autoptr(GString) text = g_string_new("");
    for (size_t i = 0; i < plane->lines[0]->n_events; i++) {
        const Xprof__XEvent *event = plane->lines[0]->events[i];
        g_string_append(text, plane->event_metadata[event->metadata_id - 1]->value->name);
        for (size_t j = 0; j < event->n_stats; j++) {
            const Xprof__XStat *stat = event->stats[j];
            g_string_append_printf(text, " %s=", stat_name(plane, stat->metadata_id));
            if (stat->value_case == XPROF__XSTAT__VALUE_REF_VALUE)
                g_string_append(text, stat_name(plane, stat->ref_value));
            else if (stat->value_case == XPROF__XSTAT__VALUE_DOUBLE_VALUE)
                g_string_append_printf(text, "%g", stat->double_value);
            else
                g_string_append_printf(text, "%" G_GINT64_FORMAT, stat->int64_value);
        }
        g_string_append_c(text, ';');
    }
    return arena_strdup(rig->arena, text->str);
}

TEST(spans_follow_the_conventions_of_the_merge)
{
    Rig *rig = *state;
    int64_t before_us = g_get_real_time();
    TargetCall *call = open_window(rig, NULL);
    {
        PODPROF_NAMED_SCOPE(step, podprof_begin_step(rig->tracer, 7));
        podprof_end(podprof_begin_input(rig->tracer));
        podprof_end(podprof_begin_collective(rig->tracer, "sum:AllReduce", -3));
        podprof_end(podprof_begin_detail(rig->tracer, "level \xff", 2));
        podprof_end(podprof_begin_detail(rig->tracer, "level 3", 3));
        podprof_set_double(step, "loss", 0.5);
    }
    Xprof__XSpace *space = close_window(rig, call);
    assert_string_equal(describe(rig, space),
                        "train _r=1 step_num=7 loss=0.5;IteratorGetNext:IteratorGetNext;"
                        "sum:AllReduce collective=AllReduce instance_key=-3;level \uFFFD;");

    const Xprof__XPlane *environment = space->planes[1];
    assert_string_equal(environment->name, "Task Environment");
    assert_string_equal(stat_name(environment, 1), "profile_start_time");
    uint64_t start_ns = environment->stats[0]->uint64_value;
    assert_in_range(start_ns / 1000, before_us, g_get_real_time());
    Xprof__XEvent **events = space->planes[0]->lines[0]->events;
    assert_in_range(events[3]->offset_ps + events[3]->duration_ps, events[0]->offset_ps,
                    events[0]->offset_ps + events[0]->duration_ps);
    assert_in_range(start_ns + (events[0]->offset_ps + events[0]->duration_ps) / 1000, start_ns,
                    environment->stats[1]->uint64_value);
}

TEST(a_stage_names_its_parent)
{
    Rig *rig = *state;
    TargetCall *call = open_window(rig, NULL);
    podprof_end(podprof_begin_stage(rig->tracer, "Batch"));
    podprof_end(podprof_begin_stage(rig->tracer, "Batch::Map"));
    Xprof__XSpace *space = close_window(rig, call);
    Xprof__XEvent **events = space->planes[0]->lines[0]->events;
    gint64 batch = events[0]->stats[0]->int64_value, map = events[1]->stats[0]->int64_value;
    assert_int_not_equal(batch, map);
    assert_string_equal(describe(rig, space),
                        arena_printf(rig->arena,
                                     "Iterator::Batch id=%" G_GINT64_FORMAT
                                     ";Iterator::Batch::Map id=%" G_GINT64_FORMAT
                                     " parent_id=%" G_GINT64_FORMAT ";",
                                     batch, map, batch));

    call = open_window(rig, "include_dataset_ops=false");
    assert_null(podprof_begin_stage(rig->tracer, "Batch").thread);
    target_cancel(call);
}

TEST(a_cancelled_capture_leaves_nothing_in_the_next)
{
    Rig *rig = *state;
    TargetCall *call = open_window(rig, NULL);
    PodprofSpan stale = podprof_begin(rig->tracer, "stale");
    ask(rig, 1, NULL);
    assert_int_equal(await_outcome(rig), TARGET_BUSY);
    target_cancel(call);
    await_recording(rig, false);

    call = open_window(rig, "host_tracer_level=3");
    podprof_set_int(stale, "late", 1);
    podprof_end(stale);
    podprof_end(podprof_begin_detail(rig->tracer, "fresh", 3));
    assert_string_equal(describe(rig, close_window(rig, call)), "fresh;");

    ask(rig, 1, NULL);
    assert_int_equal(await_outcome(rig), TARGET_IDLE);
}

static void *emit(void *tracer)
{
    for (int i = 0; i < SPANS_PER_THREAD; i++)
        podprof_end(podprof_begin(tracer, "work"));
    return NULL;
}

TEST(threads_that_have_exited_keep_their_spans)
{
    Rig *rig = *state;
    TargetCall *call = open_window(rig, NULL);
    GThread *threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        threads[i] = g_thread_new("emitter", emit, rig->tracer);
    for (int i = 0; i < THREADS; i++)
        g_thread_join(threads[i]);
    const Xprof__XPlane *plane = close_window(rig, call)->planes[0];
    size_t events = 0;
    for (size_t i = 0; i < plane->n_lines; i++)
        events += plane->lines[i]->n_events;
    assert_int_equal(events, THREADS * SPANS_PER_THREAD);
    assert_string_equal(plane->lines[1]->name, "emitter");
}

TEST(a_forked_child_records_nothing_and_cannot_stop_its_parent)
{
    Rig *rig = *state;
    TargetCall *call = open_window(rig, NULL);
    PodprofSpan span = podprof_begin(rig->tracer, "fork");
    pid_t child = fork();
    if (child == 0) {
        podprof_end(span);
        bool recorded = podprof_begin(rig->tracer, "child").thread;
        podprof_tracer_stop(rig->tracer);
        _exit(recorded);
    }
    int status;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    podprof_end(span);
    assert_string_equal(describe(rig, close_window(rig, call)), "fork;");
}

TEST(a_port_in_use_is_an_error_and_no_tracer_is_harmless)
{
    Rig *rig = *state;
    char *error = NULL;
    assert_null(podprof_tracer_start(rig->address, &error));
    assert_contains(error, rig->address);
    free(error);
    PODPROF_SCOPE(podprof_begin_step(NULL, 1));
    podprof_tracer_stop(NULL);
}

TEST(a_full_buffer_counts_what_it_drops)
{
    enum { BUDGET = 16 << 10, SPANS = 2000 };
    Rig *rig = *state;
    Recorder *recorder = recorder_new(BUDGET, NULL);
    recorder_start(recorder, 1);
    for (int i = 0; i < SPANS; i++)
        podprof_end(recorder_begin(recorder, "work"));
    g_auto(Recording) recording = recorder_stop(recorder);
    recorder_free(recorder);
    g_autoptr(GBytes) bytes = recording_export(&recording);
    const Xprof__XSpace *space = unpack(rig->arena, bytes);
    size_t kept = space->planes[0]->lines[0]->n_events;
    assert_in_range(kept, 1, BUDGET / sizeof(RecordedSpan));
    assert_contains(space->warnings[0],
                    arena_printf(rig->arena, "%zu events were dropped", SPANS - kept));
}

typedef struct {
    const Tree *tree;
    int rank;
    float value;
} Rank;

static void *reduce(void *self)
{
    Rank *rank = self;
    tree_all_reduce(rank->tree, rank->rank, &rank->value, 1);
    return NULL;
}

TEST(the_demos_all_reduce_gives_every_rank_the_sum)
{
    enum { RANKS = 6 };
    g_auto(Tree) tree = {0};
    assert_true(tree_open(&tree, RANKS, NULL));
    Rank ranks[RANKS];
    GThread *threads[RANKS];
    for (int i = 0; i < RANKS; i++) {
        ranks[i] = (Rank){&tree, i, 1 << i};
        threads[i] = g_thread_new("rank", reduce, &ranks[i]);
    }
    for (int i = 0; i < RANKS; i++) {
        g_thread_join(threads[i]);
        assert_int_equal(ranks[i].value, (1 << RANKS) - 1);
    }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(spans_follow_the_conventions_of_the_merge),
        CASE(a_stage_names_its_parent),
        CASE(a_cancelled_capture_leaves_nothing_in_the_next),
        CASE(threads_that_have_exited_keep_their_spans),
        CASE(a_forked_child_records_nothing_and_cannot_stop_its_parent),
        CASE(a_port_in_use_is_an_error_and_no_tracer_is_harmless),
        CASE(a_full_buffer_counts_what_it_drops),
        cmocka_unit_test(the_demos_all_reduce_gives_every_rank_the_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
