#include "process_options.h"

#include "../output/output.h"
#include "options.h"

enum { MOST_PROCESSES = 4096 };

static bool check_count(const GArray *pids, GError **error)
{
    return pids->len <= MOST_PROCESSES ||
           FAIL(error, ERROR_USAGE,
                "Error: a recording takes at most %d running processes. Try --cgroup or -a.",
                MOST_PROCESSES);
}

static bool has_pid(const GArray *pids, int pid)
{
    FOR_EACH (int, known, pids) {
        if (*known == pid)
            return true;
    }
    return false;
}

/* pidof separates its list with blanks, and pgrep with newlines. */
bool processes_take_option(const char *value, GArray *pids, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(value, ", \t\r\n", -1);
    uint64_t number = 0;

    for (char **word = words; *word; word++) {
        if (!**word)
            continue;
        if (!option_number("-p", *word, 1, INT_MAX, &number, error))
            return false;
        if (!has_pid(pids, (int)number))
            g_array_append_val(pids, (int){(int)number});
        if (!check_count(pids, error))
            return false;
    }
    return number || option_number("-p", value, 1, INT_MAX, &number, error);
}

bool processes_add_descendants(GArray *pids, GError **error)
{
    if (!pids->len)
        return FAIL(error, ERROR_USAGE,
                    "Error: --children needs -p PID. A command's children are always recorded.");
    g_autoptr(GArray) descendants = workload_descendants(pids);
    g_array_append_vals(pids, descendants->data, descendants->len);
    return check_count(pids, error);
}

void say_unrecorded_children(const struct workload_options *options)
{
    g_autoptr(GArray) others = options->pid ? workload_descendants(options->pids) : NULL;
    if (!others || !others->len)
        return;
    g_autoptr(GPtrArray) numbers = g_ptr_array_new_with_free_func(g_free);
    FOR_EACH (int, pid, others)
        g_ptr_array_add(numbers, g_strdup_printf("%d", *pid));
    g_autofree char *list = list_of_names(numbers);

    if (options->has_children)
        say("Warning: these children started while the probes were being placed, and may not be "
            "recorded: %s.",
            list);
    else
        say("Note: children that were running already are not recorded: %s. Add --children.", list);
}
