#include "kernel/memory_budget.h"

enum { SPARE_MEMORY_DIVISOR = 4 };
/* The smallest default buffer still holds any one event with its stack. */
enum { MIN_DEFAULT_BUFFER_BYTES = 128 << 10 };

struct item {
    const char *what;
    size_t bytes;
};

struct memory_budget {
    struct spare_memory spare;
    size_t bytes, taken;
    GArray *items; /* struct item */
};

struct memory_budget *memory_budget_new(struct spare_memory spare)
{
    struct memory_budget *budget = g_new(struct memory_budget, 1);
    *budget = (struct memory_budget){.spare = spare,
                                     .bytes = spare.bytes / SPARE_MEMORY_DIVISOR,
                                     .items = ARRAY_OF(struct item)};
    return budget;
}

void memory_budget_free(struct memory_budget *budget)
{
    g_array_unref(budget->items);
    g_free(budget->spare.cgroup);
    g_free(budget);
}

size_t memory_budget_left(const struct memory_budget *budget)
{
    return budget ? budget->bytes - budget->taken : SIZE_MAX;
}

static double mebibytes(size_t bytes)
{
    return (double)bytes / (1 << 20);
}

static char *describe_budget(const struct memory_budget *budget)
{
    const char *cgroup = budget->spare.cgroup;
    return g_strdup_printf(
        "The budget is %.1f MiB, a quarter of the %.1f MiB that the %s%s can spare.",
        mebibytes(budget->bytes), mebibytes(budget->spare.bytes), cgroup ? "cgroup " : "machine",
        cgroup ?: "");
}

static void charge(struct memory_budget *budget, const char *what, size_t bytes)
{
    budget->taken += bytes;
    FOR_EACH (struct item, item, budget->items) {
        if (strcmp(item->what, what) == 0) {
            item->bytes += bytes;
            return;
        }
    }
    if (bytes)
        g_array_append_val(budget->items, ((struct item){.what = what, .bytes = bytes}));
}

size_t memory_budget_fit(struct memory_budget *budget, struct memory_request request,
                         GError **error)
{
    size_t left = memory_budget_left(budget), units = request.wanted;

    if (!budget)
        return units;
    while (units / 2 >= MAX(request.least, 1) && units * request.unit_bytes > left / 2)
        units /= 2;
    if (units * request.unit_bytes <= left) {
        charge(budget, request.what, units * request.unit_bytes);
        return units;
    }
    g_autofree char *description = describe_budget(budget);
    return FAIL_WITH_HINT(error, ERROR_FAILED, request.hint,
                          "The %s would take %.1f MiB, and only %.1f MiB are left of the memory "
                          "budget. %s",
                          request.what, mebibytes(units * request.unit_bytes), mebibytes(left),
                          description);
}

bool memory_budget_take(struct memory_budget *budget, const char *what, size_t bytes,
                        GError **error)
{
    struct memory_request request = {.what = what, .unit_bytes = bytes, .wanted = 1, .least = 1};
    return memory_budget_fit(budget, request, error);
}

size_t memory_budget_fit_buffers(struct memory_budget *budget, struct buffer_size size,
                                 size_t count, GError **error)
{
    struct memory_request request = {.what = "event buffers",
                                     .hint = size.chosen ? "Lower --buffer-size." : NULL,
                                     .unit_bytes = count,
                                     .wanted = size.chosen ?: size.usual,
                                     .least = size.chosen ?: MIN_DEFAULT_BUFFER_BYTES};
    return memory_budget_fit(budget, request, error);
}

char *memory_budget_summary(const struct memory_budget *budget)
{
    g_autofree char *description = describe_budget(budget);
    GString *text = g_string_new(NULL);
    const char *separator = ":";

    g_string_printf(text, "Memory is estimated at %.1f MiB", mebibytes(budget->taken));
    FOR_EACH (struct item, item, budget->items) {
        g_string_append_printf(text, "%s %.1f for %s", separator, mebibytes(item->bytes),
                               item->what);
        separator = ",";
    }
    g_string_append_printf(text, ". %s", description);
    return g_string_free(text, false);
}
