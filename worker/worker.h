#include "worker/core/worker.h"
