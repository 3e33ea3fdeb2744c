/* trace's tables: --by, --hist, --top and --interval. */
#pragma once

#include "../options/options.h"
#include "analyze/counts.h"

extern const struct option_entry table_options[];

typedef struct table_view {
    GPtrArray *arguments; /* struct argument: the keys, and once it has started, the amount */
    struct argument *amount;
    struct counts *counts;
    const struct recording_result *result;
    uint64_t top;   /* 0 for all */
    int64_t period; /* in microseconds; or 0 */
    bool is_wanted, is_json;
} TableView;

struct table_view *table_view_new(void);
void table_view_free(struct table_view *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableView, table_view_free)

/* Other options than its own pass. */
bool table_view_take_option(struct table_view *view, int id, const char *value, GError **error);
/* What each event must also capture, as a plan's extras. */
const GPtrArray *table_view_extras(struct table_view *view);
/* Prints what has been counted, and starts afresh. */
void table_view_print(struct table_view *view);
