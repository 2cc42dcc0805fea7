#include <fcntl.h>
#include <unistd.h>

#include "collector/gateway/http_metrics.h"
#include "collector/gateway/monitor.h"
#include "collector/gateway/response.h"
#include "proto/run_dir.h"
#include "tests/support/testing.h"

static Podprof__RunResult *new_result(Arena *arena, size_t traces)
{
    Podprof__RunResult *result = MESSAGE_NEW(arena, podprof__run_result);
    result->manifest = MESSAGE_NEW(arena, podprof__manifest);
    result->manifest->state = RUN_STATE(COMPLETE);
    for (size_t i = 0; i < traces; i++) {
        Podprof__TraceRecord *trace =
            MESSAGE_ADD(arena, result->manifest, traces, podprof__trace_record);
        trace->name = arena_printf(arena, "node%zu", i);
        trace->status = TRACE_STATUS(STORED);
    }
    return result;
}

TEST(a_run_past_the_size_limit_says_where_it_is)
{
    g_autoptr(Arena) arena = arena_new();
    g_autoptr(ScratchDir) dir = scratch_dir_new();
    Podprof__RunResult *result = new_result(arena, 2);
    result->directory = dir;
    for (size_t i = 0; i < 2; i++) {
        g_autofree char *path =
            run_dir_trace(dir, result->manifest->traces[i]->name, TRACE_FORMAT(XSPACE));
        int fd = creat(path, 0600);
        assert_int_equal(ftruncate(fd, 1 << 30), 0); /* sparse, and never read */
        close(fd);
    }
    g_autoptr(Loop) loop = loop_new();
    g_autoptr(GError) error = NULL;
    assert_null(gateway_response_start(loop, result, MESSAGE_NEW(arena, xprof__profile_request),
                                       (ToolLimits){0}, NULL, NULL, &error));
    assert_true(g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOSPC));
    assert_contains(error->message, dir);
}

TEST(a_sample_of_a_large_pod_keeps_the_strained_and_names_the_missing)
{
    g_autoptr(Arena) arena = arena_new();
    Podprof__RunResult *result = new_result(arena, 40);
    Podprof__TraceRecord **traces = result->manifest->traces;
    for (size_t i = 1; i < 40; i++)
        traces[i]->load = MESSAGE_NEW(arena, podprof__host_load);
    traces[39]->load->longest_thread_wait = 0.62;
    traces[0]->status = TRACE_STATUS(MISSING);
    traces[0]->cause = "it is \x1b[31mdown";
    g_autofree char *text = monitor_describe(result);
    assert_contains(text, "Step time: unknown");
    assert_contains(text, "Out MB/s\nnode39        0%        62%");
    assert_contains(text, "and 23 more");
    assert_contains(text, "Missing: node0: it is \\x1b[31mdown");
}

TEST(metrics_escape_names_and_leave_out_unmeasured_clocks)
{
    g_autoptr(Arena) arena = arena_new();
    Podprof__PodStatus *status = MESSAGE_NEW(arena, podprof__pod_status);
    Podprof__HostStatus *host = MESSAGE_ADD(arena, status, hosts, podprof__host_status);
    host->name = "a\"b\\c\n";
    JobMetric steps[] = {{"job_steps_total", "Steps.", "a\"", 3},
                         {"job_steps_total", "Steps.", "b", 4}};
    g_autofree char *text = http_metrics_format(status, &(JobMetrics){steps, 2});
    assert_contains(text, "counter\npodprof_job_steps_total{training_job=\"a\\\"\"} 3\n"
                          "podprof_job_steps_total{training_job=\"b\"} 4\n");
    assert_contains(text, "podprof_host_connected{host=\"a\\\"b\\\\c\\n\",training_job=\"\"} 0\n");
    assert_contains(text, "podprof_hosts{state=\"absent\"} 1\n");
    assert_null(strstr(text, "podprof_host_clock_bound_seconds{"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_past_the_size_limit_says_where_it_is),
        cmocka_unit_test(a_sample_of_a_large_pod_keeps_the_strained_and_names_the_missing),
        cmocka_unit_test(metrics_escape_names_and_leave_out_unmeasured_clocks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
