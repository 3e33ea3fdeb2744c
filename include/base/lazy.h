/*
 * Libraries that most queries never need are loaded on first use, to keep start-up short. The
 * static build has them linked in.
 */
#pragma once

#include "base/base.h"

#include <dlfcn.h>

#ifdef STATIC_BUILD
static inline bool lazy_load(const char *soname, GError **error)
{
    return true;
}

#define LAZY(soname, function) ((typeof(function) *){function})
#else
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
#endif
