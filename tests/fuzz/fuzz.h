/* What libFuzzer calls with each input. A target is one file, NAME_fuzz.c, that defines this. */
#pragma once

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
