/* Adds and deletes probes with one write for each line, without disturbing anyone else's probes. */
#include "path_alias.h"
#include "tracefs_private.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

int probes_lock(const struct tracefs *tracefs)
{
    int fd = tracefs_open_file(tracefs, ".", O_RDONLY);
    TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
    return fd;
}

bool probes_supported(const struct tracefs *tracefs, enum probe_kind kind, GError **error)
{
    return tracefs_has(tracefs, probe_file(kind)) ||
           FAIL(error, ERROR_FAILED,
                "This kernel has no %s: it needs to be built with CONFIG_%s=y.",
                kind == PROBE_KERNEL ? "kprobes" : "uprobes",
                kind == PROBE_KERNEL ? "KPROBE_EVENTS" : "UPROBE_EVENTS");
}

bool fprobes_supported(const struct tracefs *tracefs)
{
    g_autofree char *help = tracefs_read(tracefs, "README", NULL);
    return help && strstr(help, "f[:[<group>/][<event>]] <func-name>");
}

bool event_exists(const struct tracefs *tracefs, const char *group, const char *name)
{
    g_autofree char *path = g_strdup_printf("events/%s/%s", group, name);
    return tracefs_has(tracefs, path);
}

static char *removal_of(const char *group, const char *name)
{
    return g_strdup_printf("-:%s/%s\n", group, name);
}

bool probe_note_event(struct undo *undo, enum probe_kind kind, const char *group, const char *name,
                      GError **error)
{
    g_autofree char *removal = removal_of(group, name);
    return undo_note(undo, UNDO_APPEND, probe_file(kind), removal, error);
}

/*
 * Finds the kernel's reason in error_log, which all users share. An entry has three lines: "[time]
 * who: error: TEXT", "  Command: LINE", and a caret under the fault.
 */
static char *logged_reason(const struct tracefs *tracefs, const char *definition)
{
    g_autofree char *log = tracefs_read(tracefs, "error_log", NULL);
    g_auto(GStrv) lines = g_strsplit(log ?: "", "\n", -1);
    g_autofree char *command = g_strconcat("  Command: ", definition, NULL);

    for (int i = (int)g_strv_length(lines) - 2; i > 0; i--) {
        const char *reason = strstr(lines[i - 1], "error: ");
        if (!reason || strcmp(g_strchomp(lines[i]), command) != 0)
            continue;
        const char *word = lines[i] + MIN(strcspn(lines[i + 1], "^"), strlen(lines[i]));
        while (word > lines[i] && word[-1] != ' ')
            word--;
        return g_strdup_printf("%s, at '%.*s'", reason + strlen("error: "), (int)strcspn(word, " "),
                               word);
    }
    return NULL;
}

/* The kernel logs the same message for every address that it refuses, so check for notrace here. */
static char *guessed_reason(const struct tracefs *tracefs, const char *definition)
{
    g_auto(GStrv) words = g_strsplit(definition, " ", 3);
    g_autofree char *list = tracefs_read(tracefs, "available_filter_functions", NULL);
    if (!list || !words[1] || !g_str_has_suffix(words[1], "+0") || strchr(words[1], ':'))
        return NULL;
    g_autofree char *function = g_strndup(words[1], strlen(words[1]) - strlen("+0"));
    g_auto(GStrv) traceable = g_strsplit_set(list, " \n", -1);
    if (g_strv_contains((const char *const *)traceable, function))
        return NULL;
    return g_strdup_printf("%s is a notrace function", function);
}

static bool write_definition(const struct tracefs *tracefs, enum probe_kind kind,
                             const char *definition, GError **error)
{
    /*
     * This is the last line of defence: no name or path may turn one definition into two commands.
     */
    if (strpbrk(definition, "\n\r#") || strlen(definition) > MOST_DEFINITION_BYTES)
        return FAIL(error, ERROR_FAILED, "tracefs cannot take this definition: %s", definition);
    g_autofree char *line = g_strconcat(definition, "\n", NULL);
    int cause = tracefs_write(tracefs, probe_file(kind), O_APPEND, line);
    if (!cause)
        return true;
    g_autofree char *reason = logged_reason(tracefs, definition);
    g_autofree char *guess = kind == PROBE_KERNEL && cause == EINVAL && reason &&
                                     g_str_has_prefix(reason, "Failed to register")
                                 ? guessed_reason(tracefs, definition)
                                 : NULL;
    if (cause == EACCES || cause == EPERM)
        reason = reason ?: g_strdup("this needs root, on a kernel that is not locked down");
    return FAIL(error, ERROR_FAILED, "Failed to write event: %s. The kernel refused '%s'%s%s.",
                g_strerror(cause), definition, reason ? ": " : "", guess ?: reason ?: "");
}

bool probe_define(const struct tracefs *tracefs, enum probe_kind kind, const char *definition,
                  GError **error)
{
    if (kind != PROBE_USER)
        return write_definition(tracefs, kind, definition, error);

    struct path_alias alias = path_alias_begin(definition);
    bool is_defined = write_definition(tracefs, kind, alias.definition, error);
    path_alias_end(&alias);
    return is_defined;
}

static bool is_enabled_in(const struct tracefs *tracefs, const char *instance,
                          const struct listed_probe *site)
{
    g_autofree char *path =
        g_strdup_printf("%s/events/%s/%s/enable", instance, site->group, site->name);
    g_autofree char *state = tracefs_read(tracefs, path, NULL);
    return state && strcmp(state, "0\n") != 0;
}

static bool is_enabled(const struct tracefs *tracefs, const struct listed_probe *site)
{
    g_autoptr(GPtrArray) instances = tracefs_list(tracefs, "instances");
    FOR_EACH_POINTER (char, name, instances) {
        g_autofree char *instance = g_strconcat("instances/", name, NULL);
        if (is_enabled_in(tracefs, instance, site))
            return true;
    }
    return is_enabled_in(tracefs, ".", site);
}

static bool anyone_has_perf_events(const struct tracefs *tracefs)
{
    g_autoptr(GPtrArray) processes = tracefs_list(tracefs, "/proc");
    FOR_EACH_POINTER (char, process, processes) {
        g_autofree char *folder = g_strdup_printf("/proc/%s/fd", process);
        g_autoptr(GPtrArray) descriptors = tracefs_list(tracefs, folder);
        FOR_EACH_POINTER (char, descriptor, descriptors) {
            g_autofree char *link = g_build_filename(folder, descriptor, NULL);
            g_autofree char *target = g_file_read_link(link, NULL);
            if (g_strcmp0(target, "anon_inode:[perf_event]") == 0)
                return true;
        }
    }
    return false;
}

/* The only sign that perf is using a uprobe is that ftrace cannot enable it. */
static bool is_held_by_perf(const struct tracefs *tracefs, const struct listed_probe *site)
{
    g_autoptr(Undo) undo = anyone_has_perf_events(tracefs) ? undo_begin(tracefs, -1, NULL) : NULL;
    g_autofree char *instance = undo ? undo_make_instance(undo, NULL) : NULL;
    if (!instance)
        return false;
    g_autofree char *path =
        g_strdup_printf("%sevents/%s/%s/enable", instance, site->group, site->name);
    return tracefs_write(tracefs, path, O_TRUNC, "1") == EINTR;
}

/*
 * The kernel removes an event's sites one by one, and notices only at the last that the event is
 * busy. So check first, and restore the removed sites if the check missed it.
 */
bool probe_delete(const struct tracefs *tracefs, const GPtrArray *sites, GError **error)
{
    const struct listed_probe *first = sites->pdata[0];
    g_autofree char *removal = removal_of(first->group, first->name);
    bool is_busy =
        sites->len > 1 && (is_enabled(tracefs, first) ||
                           (first->kind == PROBE_USER && is_held_by_perf(tracefs, first)));
    int cause =
        is_busy ? EBUSY : tracefs_write(tracefs, probe_file(first->kind), O_APPEND, removal);

    if (cause == EBUSY && !is_busy) {
        for (unsigned i = 0; i + 1 < sites->len; i++)
            probe_define(tracefs, first->kind, ((struct listed_probe *)sites->pdata[i])->line,
                         NULL);
    }
    return !cause ||
           FAIL(error, ERROR_FAILED, "Failed to delete event %s:%s: %s.", first->group, first->name,
                cause == EBUSY ? "it is busy. Stop the recording that uses it, or disable it"
                               : g_strerror(cause));
}
