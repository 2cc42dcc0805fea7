/* A recording as an XSpace, laid out as the frameworks lay out theirs. */
#pragma once

#include "tracer/recorder.h"

/* Spans that never ended are left out. NULL if none is left. */
GBytes *recording_export(const Recording *recording);
