/* A service runs on the simulation's clock and network. */
#include "collector/core/service.h"
#include "tests/support/sim.h"
#include "tests/support/testing.h"

/* Calls every host once a second, and counts the echoes. */
static struct {
    const ServiceLink *link;
    int64_t next_call;
    int echoes;
} caller;

static void *start(const ServiceLink *link, G_GNUC_UNUSED const char *directory)
{
    caller.link = link;
    return &caller;
}

static void stop(G_GNUC_UNUSED void *state)
{
}

static void from_host(G_GNUC_UNUSED void *state, const HostStatus *host,
                      ProtobufCBinaryData payload)
{
    assert_string_equal(host->name, "node0");
    assert_memory_equal(payload.data, "call", payload.len);
    caller.echoes++;
}

static int64_t call_hosts(G_GNUC_UNUSED void *state, Instant now)
{
    if (now.steady < caller.next_call)
        return caller.next_call;
    g_autoptr(Arena) arena = arena_new();
    const Podprof__PodStatus *pod = service_link_hosts(caller.link, arena, "");
    for (size_t i = 0; i < pod->n_hosts; i++)
        service_link_send(caller.link, pod->hosts[i], (ProtobufCBinaryData){4, (uint8_t *)"call"});
    return caller.next_call = now.steady + SECOND;
}

static const WorkerService echo;

static void send_back(void *worker, ProtobufCBinaryData payload, G_GNUC_UNUSED int64_t now)
{
    worker_send_service(worker, &echo, payload);
}

static int64_t never(G_GNUC_UNUSED void *state, G_GNUC_UNUSED int64_t now)
{
    return NEVER;
}

static const WorkerService echo = {"echo", send_back, never, stop};

TEST(a_service_is_advanced_on_time_and_hears_its_hosts)
{
    static const CollectorService service = {"echo", start, stop, from_host, .advance = call_hosts};
    static const CollectorService *const services[] = {&service, NULL};
    SimCounts counts = {0};
    g_autoptr(Sim) sim = sim_new(1, false, &counts);
    sim->collector.services = services;
    sim_run_until(sim, SECOND / 2);
    worker_add_service(sim->hosts[0].worker, &echo, sim->hosts[0].worker);
    sim_run_until(sim, 10 * SECOND + SECOND / 2);
    assert_int_equal(caller.echoes, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_service_is_advanced_on_time_and_hears_its_hosts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
