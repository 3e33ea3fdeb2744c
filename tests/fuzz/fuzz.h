#pragma once

#include "base/base.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline char *as_text(const uint8_t *data, size_t size)
{
    return g_strndup(size ? (const char *)data : "", size);
}
