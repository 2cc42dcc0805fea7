#pragma once

#include "merge/import/kineto/recording.h"

/* Traces of 2021 give only each change. This sums them, counting from the window's lowest point. */
void recording_total_memory(Recording *recording);
