/* The collector's services. To add one, define a CollectorService and name it here. */
#pragma once

#include "collector/core/service.h"

#define COLLECTOR_SERVICES(X) X(collector_debug_service) X(collector_watch_service)

#define DECLARE_COLLECTOR_SERVICE(name) extern const CollectorService name;
COLLECTOR_SERVICES(DECLARE_COLLECTOR_SERVICE)

/* Ends with NULL. */
extern const CollectorService *const collector_services[];
