/* Downloads with the program debuginfod-find, since libdebuginfod cannot be linked statically. */
#pragma once

#include "base/base.h"

/* Returns the path of the debug file, or of `source` if that is not NULL. The caller frees it. */
char *debuginfod_find_run(const char *build_id, const char *source, int64_t timeout_seconds,
                          GError **error);
