#pragma once

#include "proto/wire.h"

/* Why bytes that hold no readable XSpace probably do not, and what to do. A static string. */
const char *refusal_cause(Wire contents);
