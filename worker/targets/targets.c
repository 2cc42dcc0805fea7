#include "worker/targets/targets.h"

#include "worker/targets/driver.h"

#define ADDRESS_OF(name) &(name),
static const TargetDriver *const drivers[] = {TARGET_DRIVERS(ADDRESS_OF)};

enum { DRIVER_COUNT = G_N_ELEMENTS(drivers) };

struct Targets {
    void *instances[DRIVER_COUNT]; /* NULL for a driver without targets */
    struct {
        size_t driver, position; /* in `drivers`, and among that driver's targets */
    } at[MAX_TARGETS];
};

static size_t driver_index(const char *address)
{
    size_t i = 0;
    while (i + 1 < DRIVER_COUNT && !drivers[i]->takes(address))
        i++;
    return i;
}

const TargetDriver *target_driver_for(const char *address)
{
    return drivers[driver_index(address)];
}

Targets *targets_open(Loop *loop, const TargetSpec *specs, size_t count, GError **error)
{
    Targets *targets = g_new0(Targets, 1);
    for (size_t driver = 0; driver < DRIVER_COUNT; driver++) {
        const char *addresses[MAX_TARGETS + 1] = {0};
        size_t taken = 0;
        for (size_t i = 0; i < count; i++) {
            if (driver_index(specs[i].address) != driver)
                continue;
            targets->at[i].driver = driver;
            targets->at[i].position = taken;
            addresses[taken++] = specs[i].address;
        }
        if (taken &&
            !(targets->instances[driver] = drivers[driver]->open(loop, addresses, error))) {
            targets_close(targets);
            return NULL;
        }
    }
    return targets;
}

void targets_close(Targets *targets)
{
    for (size_t i = 0; targets && i < DRIVER_COUNT; i++) {
        if (targets->instances[i])
            drivers[i]->close(targets->instances[i]);
    }
    g_free(targets);
}

void targets_prepare(Targets *targets)
{
    for (size_t i = 0; i < DRIVER_COUNT; i++) {
        if (targets->instances[i] && drivers[i]->prepare)
            drivers[i]->prepare(targets->instances[i]);
    }
}

TargetCall *target_probe(Targets *targets, size_t target, int64_t timeout_ms, TargetDone *done,
                         void *context)
{
    size_t i = targets->at[target].driver;
    return drivers[i]->probe(targets->instances[i], targets->at[target].position, timeout_ms, done,
                             context);
}

pid_t target_process_id(const Targets *targets, size_t target, const char *member)
{
    size_t i = targets->at[target].driver;
    return drivers[i]->process_id(targets->instances[i], targets->at[target].position, member);
}

TargetCall *target_start(Targets *targets, size_t target, const TargetRequest *request,
                         TargetDone *done, void *context)
{
    size_t i = targets->at[target].driver;
    return drivers[i]->start(targets->instances[i], targets->at[target].position, request, done,
                             context);
}

void target_stop(TargetCall *call)
{
    call->kind->stop(call);
}

void target_cancel(TargetCall *call)
{
    if (call)
        call->kind->cancel(call);
}
