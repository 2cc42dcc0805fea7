#include "worker/host/load.h"

#include <sched.h>
#include <time.h>
#include <unistd.h>

#include "net/tcp.h"
#include "tests/support/testing.h"
#include "worker/host/process.h"

enum { SPINNERS = 3, SPIN_NS = 40 * 1000 * 1000 };

static void *spin(G_GNUC_UNUSED void *unused)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while (now.tv_sec == start.tv_sec && now.tv_nsec - start.tv_nsec < SPIN_NS);
    return NULL;
}

static void *spin_until_told(void *stop)
{
    while (!g_atomic_int_get((int *)stop))
        spin(NULL);
    return NULL;
}

TEST(a_process_is_found_by_its_port)
{
    int listener = tcp_listen("127.0.0.1:0", false, NULL);
    g_autofree char *address = g_strdup_printf("localhost:%d", tcp_port(listener));
    const char *const addresses[] = {"nonsense", address, NULL};
    g_autofree pid_t *listening = process_find_listeners(addresses);
    assert_int_equal(listening[0], 0);
    assert_int_equal(listening[1], getpid());
    close(listener);
    g_autofree pid_t *closed = process_find_listeners(addresses);
    assert_int_equal(closed[1], 0);
}

TEST(threads_that_share_a_core_wait_for_it)
{
    if (!g_file_test("/proc/self/schedstat", G_FILE_TEST_EXISTS))
        skip();
    g_autoptr(HostSampler) sampler = host_sampler_new((pid_t[]){getpid(), 0}, 2);
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);

    int stop = 0;
    GThread *spinners[SPINNERS];
    host_sampler_start(sampler);
    for (int i = 0; i < SPINNERS; i++)
        spinners[i] = g_thread_new("spinner", spin_until_told, &stop);
    spin(NULL);
    host_sampler_stop(sampler);
    g_atomic_int_set(&stop, 1);
    for (int i = 0; i < SPINNERS; i++)
        g_thread_join(spinners[i]);

    /* Four threads on one core wait for three quarters of their time, or more on a busy machine. */
    Podprof__HostLoad load;
    host_sampler_load(sampler, 0, &load);
    assert_true(load.run_queue_wait > 0.5 && load.run_queue_wait <= 1);
    assert_true(load.longest_thread_wait > 0.3 && load.longest_thread_wait <= 1);
    assert_true(load.cpu_busy > 0 && load.cpu_busy <= 1);
    assert_true(load.network_sent_bytes_per_s >= 0);

    host_sampler_load(sampler, 1, &load);
    assert_true(load.run_queue_wait == -1 && load.cpu_throttled == -1 && load.cpu_busy > 0);
}

TEST(nothing_is_known_without_a_window)
{
    g_autoptr(HostSampler) sampler = host_sampler_new((pid_t[]){0}, 1);
    host_sampler_start(sampler);
    Podprof__HostLoad load;
    host_sampler_load(sampler, 0, &load);
    assert_true(load.cpu_busy == -1 && load.io_pressure == -1 && load.longest_thread_wait == -1);
    assert_true(load.network_received_bytes_per_s == -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_is_found_by_its_port),
        cmocka_unit_test(threads_that_share_a_core_wait_for_it),
        cmocka_unit_test(nothing_is_known_without_a_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
