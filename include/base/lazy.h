/* Libraries that most queries never need are loaded on first use, to keep start-up short. */
#pragma once

#include "base/base.h"

#include <dlfcn.h>

static inline bool lazy_load(const char *soname, GError **error)
{
    return dlopen(soname, RTLD_LAZY) || FAIL(error, ERROR_FAILED, "Cannot load %s", dlerror());
}

/* Evaluates to a typed pointer to a function in a library that lazy_load() has loaded. */
#define LAZY(soname, function)                                                                     \
    ({                                                                                             \
        static typeof(function) *resolved;                                                         \
        if (!resolved)                                                                             \
            resolved = (typeof(resolved))dlsym(dlopen(soname, RTLD_LAZY), #function);              \
        resolved;                                                                                  \
    })
