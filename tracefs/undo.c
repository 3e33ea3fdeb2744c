#include "tracefs/undo.h"

#include "base/interrupts.h"
#include "kernel/descriptors.h"
#include "kernel/janitor.h"
#include "run_folder.h"
#include "tracefs_private.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define RUN_PREFIX "cprobe_run_"

/* A dead process's perf events are released shortly after it exits, so EBUSY is retried. */
enum { BUSY_PAUSE_MICROSECONDS = 20000 };
enum { QUICK_RETRIES = 5, REVERT_RETRIES = 100, JANITOR_RETRIES = 5000 };
/* After a signal, cprobe waits this long for the janitor. */
enum { GRACE_MICROSECONDS = 1000000, WAIT_PAUSE_MICROSECONDS = 10000 };

struct undo {
    const struct tracefs *tracefs;
    char *name;
    int folder, journal, lifeline, lock;
    pid_t janitor;
    bool is_slow, is_handed_over, is_left_to_janitor;
};

static int play_step(const struct tracefs *tracefs, char action, const char *path, const char *text)
{
    if (action == UNDO_REMOVE_FOLDER)
        return unlinkat(tracefs->root, path, AT_REMOVEDIR) == 0 ? 0 : errno;
    return tracefs_write(tracefs, path, action == UNDO_SET ? O_TRUNC : O_APPEND, text);
}

/*
 * Undoes the journal's steps, last first. A line is "ACTION\tPATH\tESCAPED TEXT". A step that still
 * fails with EBUSY stays in the journal.
 */
static bool play_back(const struct tracefs *tracefs, int journal, int retries, GError **error)
{
    g_autofree char *text =
        lseek(journal, 0, SEEK_SET) == 0 ? read_descriptor(journal, NULL) : NULL;
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", -1);
    g_autoptr(GString) left = g_string_new(NULL);
    bool is_clean = true;

    /* The last piece is empty, or is a partly written step whose change was never made. */
    for (int i = (int)g_strv_length(lines) - 2; i >= 0; i--) {
        g_auto(GStrv) step = g_strsplit(lines[i], "\t", 3);
        if (g_strv_length(step) != 3)
            continue;
        g_autofree char *value = g_strcompress(step[2]);
        int cause;
        while ((cause = play_step(tracefs, step[0][0], step[1], value)) == EBUSY && retries-- > 0)
            g_usleep(BUSY_PAUSE_MICROSECONDS);
        if (cause == EBUSY)
            g_string_prepend(g_string_prepend_c(left, '\n'), lines[i]);
        if (cause && cause != ENOENT && cause != ENODEV && is_clean)
            is_clean = FAIL(error, ERROR_FAILED, "Could not restore %s in tracefs (%s): %s.",
                            step[1], g_strchomp(value), g_strerror(cause));
    }
    return ftruncate(journal, 0) == 0 && write(journal, left->str, left->len) >= 0 && is_clean;
}

static void remove_if_empty(int folder, const char *name, int journal)
{
    if (folder >= 0 && lseek(journal, 0, SEEK_END) == 0)
        unlinkat(folder, name, 0);
}

void undo_abandoned_journals(const struct tracefs *tracefs)
{
    AUTO_CLOSE int folder = run_folder_open();
    if (folder < 0 || flock(folder, LOCK_EX) != 0)
        return;
    g_autoptr(GPtrArray) names = tracefs_list(tracefs, RUN_FOLDER);
    FOR_EACH_POINTER (char, name, names) {
        if (g_str_has_prefix(name, RUN_ALIAS_START))
            unlinkat(folder, name, 0);
        AUTO_CLOSE int journal =
            openat(folder, name, O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (is_run_name(name) && is_private(journal) && flock(journal, LOCK_EX | LOCK_NB) == 0) {
            play_back(tracefs, journal, QUICK_RETRIES, NULL);
            remove_if_empty(folder, name, journal);
        }
    }
}

static bool create_journal(struct undo *undo, GError **error)
{
    undo->folder = run_folder_make();
    if (undo->folder < 0 && (errno == ENOTDIR || errno == ELOOP))
        return FAIL(error, ERROR_FAILED,
                    RUN_FOLDER " is not a folder that only this user can write. Remove it.");
    /*
     * The directory's lock keeps another run from mistaking the new journal for an abandoned one.
     */
    if (flock(undo->folder, LOCK_EX) == 0) {
        undo->journal = openat(undo->folder, undo->name,
                               O_RDWR | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        flock(undo->journal, LOCK_EX);
        flock(undo->folder, LOCK_UN);
    }
    /* If /run is not writable, the janitor can still clean up. Only a later run cannot. */
    if (undo->journal < 0) {
        undo->journal = memfd_create(undo->name, MFD_CLOEXEC);
        fcntl(undo->journal, F_SETFL, O_APPEND);
    }
    return undo->journal >= 0 ||
           FAIL(error, ERROR_FAILED, "Cannot keep a journal: %s.", g_strerror(errno));
}

static G_NORETURN void be_janitor(struct undo *undo, int lifeline)
{
    become_janitor();
    g_autoptr(GPtrArray) descriptors = tracefs_list(undo->tracefs, "/proc/self/fd");
    close(undo->lifeline);
    FOR_EACH_POINTER (char, name, descriptors) {
        int fd = (int)g_ascii_strtoll(name, NULL, 10);
        if (fd != lifeline && fd != undo->journal && fd != undo->folder && fd != undo->lock &&
            fd != undo->tracefs->root)
            close(fd);
    }
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = lifeline, .events = POLLRDHUP}, 1, -1));
    /* This also closes the descriptors that were handed over, which wait in the socket's queue. */
    close(lifeline);
    bool is_clean = play_back(undo->tracefs, undo->journal, JANITOR_RETRIES, NULL);
    remove_if_empty(undo->folder, undo->name, undo->journal);
    _exit(!is_clean);
}

struct undo *undo_begin(const struct tracefs *tracefs, int lock, GError **error)
{
    g_autoptr(Undo) undo = g_new(struct undo, 1);
    int ends[2];

    *undo = (struct undo){
        .tracefs = tracefs,
        .name = g_strdup_printf(RUN_PREFIX "%d_%04x", getpid(), g_random_int() & 0xffff),
        .folder = -1,
        .journal = -1,
        .lifeline = -1,
        .lock = lock,
        .janitor = -1};
    if (!create_journal(undo, error))
        return NULL;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        AUTO_CLOSE int janitors_end = ends[0];
        undo->lifeline = ends[1];
        undo->janitor = fork();
        if (undo->janitor == 0)
            be_janitor(undo, janitors_end);
    }
    if (undo->janitor < 0)
        return FAIL_NULL(error, ERROR_FAILED, "Cannot start the clean-up process: %s.",
                         g_strerror(errno));
    return g_steal_pointer(&undo);
}

void undo_commit(struct undo *undo)
{
    g_warn_if_fail(ftruncate(undo->journal, 0) == 0);
}

void undo_expect_slow_revert(struct undo *undo)
{
    undo->is_slow = true;
}

void undo_hand_over(struct undo *undo)
{
    if (!undo || !undo->is_slow || undo->is_handed_over)
        return;
    undo->is_handed_over = true;
    g_autoptr(GArray) descriptors = probe_descriptors();
    descriptors_send(undo->lifeline, (const int *)(void *)descriptors->data, descriptors->len);
}

static bool await_janitor(struct undo *undo, GError **error)
{
    int status = 0;

    shutdown(undo->lifeline, SHUT_WR);
    while (waitpid(undo->janitor, &status, WNOHANG) == 0) {
        undo->is_left_to_janitor = interrupt_age() > GRACE_MICROSECONDS;
        if (undo->is_left_to_janitor)
            break;
        g_usleep(WAIT_PAUSE_MICROSECONDS);
    }
    undo->janitor = -1;
    return !WIFEXITED(status) || WEXITSTATUS(status) == 0 ||
           FAIL(error, ERROR_FAILED, "Could not remove all the probes of %s from tracefs.",
                undo->name);
}

/* The janitor leaves the journal empty unless it was killed, so play it back in any case. */
bool undo_revert(struct undo *undo, GError **error)
{
    if (!undo)
        return true;
    if (undo->is_handed_over && undo->janitor > 0 && !await_janitor(undo, error))
        return false;
    return undo->is_left_to_janitor ||
           play_back(undo->tracefs, undo->journal, REVERT_RETRIES, error);
}

bool undo_is_left_to_janitor(const struct undo *undo)
{
    return undo && undo->is_left_to_janitor;
}

void undo_end(struct undo *undo)
{
    if (undo->journal >= 0 && !undo->is_left_to_janitor) {
        play_back(undo->tracefs, undo->journal, QUICK_RETRIES, NULL);
        remove_if_empty(undo->folder, undo->name, undo->journal);
    }
    if (undo->janitor > 0) {
        kill(undo->janitor, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(undo->janitor, NULL, 0));
    }
    close_descriptor(&undo->lifeline);
    close_descriptor(&undo->journal);
    close_descriptor(&undo->folder);
    g_free(undo->name);
    g_free(undo);
}

bool undo_note(struct undo *undo, enum undo_action action, const char *path, const char *text,
               GError **error)
{
    g_autofree char *escaped = g_strescape(text, NULL);
    g_autofree char *line = g_strdup_printf("%c\t%s\t%s\n", action, path, escaped);
    return write(undo->journal, line, strlen(line)) == (ssize_t)strlen(line) ||
           FAIL(error, ERROR_FAILED, "Cannot write the journal in " RUN_FOLDER ": %s.",
                g_strerror(errno));
}

/* Converts the text that a setting's file shows into text that can be written back to it. */
static char *as_input(const char *path, const char *shown)
{
    const char *mark;
    if (g_str_has_suffix(path, "trace_clock") && (mark = strchr(shown, '[')))
        return g_strndup(mark + 1, strcspn(mark + 1, "]"));
    if ((mark = strstr(shown, "(expanded: ")))
        return g_strndup(mark + strlen("(expanded: "), strcspn(mark + strlen("(expanded: "), ")"));

    g_auto(GStrv) lines = g_strsplit(shown, "\n", -1);
    GString *input = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        if (!**line || **line == '#' || strcmp(*line, "no pid") == 0)
            continue;
        /* A filter also lists its triggers, which clearing it leaves alone. */
        if (strchr(*line, ':'))
            continue;
        /* A function is listed as "function [module]". */
        g_string_append_len(input, *line, (ssize_t)strcspn(*line, " "));
        if (g_str_has_suffix(path, "filter") || g_str_has_suffix(path, "ftrace_notrace")) {
            if ((mark = strstr(*line, " [")))
                g_string_append_printf(input, ":mod:%.*s", (int)strcspn(mark + 2, "]"), mark + 2);
        }
        g_string_append_c(input, '\n');
    }
    return g_string_free(input, false);
}

bool undo_remember(struct undo *undo, const char *path, GError **error)
{
    g_autofree char *shown = tracefs_read(undo->tracefs, path, error);
    g_autofree char *before = shown ? as_input(path, shown) : NULL;
    return before && undo_note(undo, UNDO_SET, path, before, error);
}

bool undo_set(struct undo *undo, const char *path, const char *value, GError **error)
{
    g_autofree char *shown = tracefs_read(undo->tracefs, path, NULL);
    g_autofree char *before = shown ? g_strchomp(as_input(path, shown)) : NULL;
    return g_strcmp0(before, value) == 0 ||
           (undo_remember(undo, path, error) && tracefs_set(undo->tracefs, path, value, error));
}

char *undo_make_instance(struct undo *undo, GError **error)
{
    g_autofree char *path = g_strconcat("instances/", undo->name, NULL);
    if (!undo_note(undo, UNDO_REMOVE_FOLDER, path, "", error))
        return NULL;
    if (mkdirat(undo->tracefs->root, path, 0700) != 0)
        return FAIL_NULL(error, ERROR_FAILED, "Cannot create a tracing instance: %s.",
                         g_strerror(errno));
    return g_strconcat(path, "/", NULL);
}

const char *undo_run_name(const struct undo *undo)
{
    return undo->name;
}

bool is_run_name(const char *name)
{
    return g_str_has_prefix(name, RUN_PREFIX);
}
