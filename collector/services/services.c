#include "collector/services/services.h"

#define ADDRESS_OF(name) &(name),
const CollectorService *const collector_services[] = {COLLECTOR_SERVICES(ADDRESS_OF) NULL};
