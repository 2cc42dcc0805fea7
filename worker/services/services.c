#include "worker/services/services.h"

#define ADDRESS_OF(name) &(name),
static const ServiceEntry *const entries[] = {WORKER_SERVICES(ADDRESS_OF)};

enum { SERVICE_COUNT = G_N_ELEMENTS(entries) };

struct Services {
    void *opened[SERVICE_COUNT];
};

Services *services_open(const ServiceHost *host, GError **error)
{
    Services *services = g_new0(Services, 1);
    for (size_t i = 0; i < SERVICE_COUNT; i++) {
        services->opened[i] = entries[i]->open(host, error);
        if (!services->opened[i]) {
            services_close(services);
            return NULL;
        }
    }
    return services;
}

void services_close(Services *services)
{
    for (size_t i = 0; services && i < SERVICE_COUNT && services->opened[i]; i++)
        entries[i]->close(services->opened[i]);
    g_free(services);
}

const char *services_needed_by_job(const Services *services)
{
    const char *needed = NULL;
    for (size_t i = 0; i < SERVICE_COUNT && !needed; i++)
        needed = entries[i]->needed_by_job(services->opened[i]);
    return needed;
}
