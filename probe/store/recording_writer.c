#include "store/recording_writer.h"

#include "base/units.h"
#include "row_writer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define ANOTHER_RUN "another run is writing to it"

enum { COMMIT_MILLISECONDS = 50, MOST_UNCOMMITTED_BYTES = 1 << 20 };

/*
 * The file changes only during a commit, so a killed run nearly always leaves it valid by itself,
 * and otherwise SQLite's journal repairs it. No reader can hold up the run. Waiting for the disk
 * would lose events, so that is done only at the end.
 */
static const char settings[] = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = TRUNCATE; "
                               "PRAGMA cache_spill = OFF; PRAGMA synchronous = OFF;";

struct recording_writer {
    const char *path;
    sqlite3 *database; /* NULL until the first event */
    struct row_writer *rows;
    char *failure; /* the cause of the first; or NULL */
    bool has_file, is_in_transaction;
    uint64_t commit_time, committed_size;
    uint64_t idle_since; /* the time of the first tick after the latest other event; or 0 */
    bool is_idle;        /* A tick past the horizon has been stored since then. */
};

static bool succeeded(struct recording_writer *writer, int status)
{
    if (status == SQLITE_OK || writer->failure)
        return !writer->failure;
    int number = status == SQLITE_FULL ? ENOSPC : SQLITE(system_errno)(writer->database);

    writer->failure = g_strdup(number ? g_strerror(number) : SQLITE(errstr)(status));
    return false;
}

static bool execute(struct recording_writer *writer, const char *sql)
{
    return !writer->failure &&
           succeeded(writer, SQLITE(exec)(writer->database, sql, NULL, NULL, NULL));
}

static void close_database(struct recording_writer *writer)
{
    row_writer_detach(writer->rows);
    SQLITE(close)(g_steal_pointer(&writer->database));
}

GStrv recording_journals(const char *path)
{
    static const char *const suffixes[] = {"-journal", "-wal", "-shm"};
    GStrv journals = g_new0(char *, G_N_ELEMENTS(suffixes) + 1);

    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        journals[i] = g_strconcat(path, suffixes[i], NULL);
    return journals;
}

/* SQLite would apply an earlier database's journal to the new one. */
static void remove_journals(const char *path)
{
    g_auto(GStrv) journals = recording_journals(path);

    for (char **journal = journals; *journal; journal++)
        unlink(*journal);
}

static void clear_writer(void *data)
{
    struct recording_writer *writer = data;

    close_database(writer);
    row_writer_free(writer->rows);
    g_free(writer->failure);
}

static bool is_elf_file(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    char magic[SELFMAG];

    return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* A run holds SQLite's write lock on its file until it ends. */
static bool is_being_written(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    struct flock lock = {.l_type = F_RDLCK};

    return fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type == F_WRLCK;
}

struct recording_writer *recording_writer_new(const struct event_stream *stream, const char *path,
                                              GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    struct recording_writer writer = {.path = path};
    struct stat status;
    bool exists = lstat(path, &status) == 0;

    if (!*path || strcmp(path, "-") == 0)
        return FAIL_NULL(error, ERROR_USAGE, "Error: --save takes the name of a file.");
    if (exists && !S_ISREG(status.st_mode))
        return FAIL_NULL(error, ERROR_FAILED, "Cannot save to %s: it is %s.", path,
                         S_ISLNK(status.st_mode) ? "a symbolic link" : "not a regular file");
    if ((!exists && errno != ENOENT) || access(folder, W_OK | X_OK) != 0)
        return FAIL_NULL(error, ERROR_FAILED, "Cannot write %s: %s.", path, g_strerror(errno));
    if (exists && is_elf_file(path))
        return FAIL_NULL(error, ERROR_FAILED, "Cannot save to %s: that would replace a program.",
                         path);
    if (is_being_written(path))
        return FAIL_NULL(error, ERROR_FAILED, "Cannot save to %s: %s.", path, ANOTHER_RUN);
    if (!lazy_load(SQLITE_LIBRARY, error))
        return NULL;
    writer.rows = row_writer_new(stream);
    return arena_adopt(stream->arena, arena_copy(stream->arena, &writer, sizeof(writer)),
                       clear_writer);
}

/* The file gets its name only once it is a valid recording that only its owner can read. */
static bool create_file(struct recording_writer *writer)
{
    g_autofree char *folder = g_path_get_dirname(writer->path);
    g_autofree char *temporary = g_build_filename(folder, ".cprobe-XXXXXX", NULL);
    int fd = g_mkstemp_full(temporary, O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0) {
        writer->failure = g_strdup(g_strerror(errno));
        return false;
    }
    close(fd);
    if (succeeded(writer, database_open(temporary, &writer->database)) &&
        execute(writer, "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; BEGIN") &&
        succeeded(writer, database_create_schema(writer->database)) &&
        succeeded(writer, row_writer_attach(writer->rows, writer->database)) &&
        succeeded(writer, row_writer_add_header(writer->rows)))
        execute(writer, "COMMIT");
    close_database(writer);
    if (!writer->failure && is_being_written(writer->path))
        writer->failure = g_strdup(ANOTHER_RUN);
    if (!writer->failure)
        remove_journals(writer->path);
    if (!writer->failure && rename(temporary, writer->path) != 0)
        writer->failure = g_strdup(g_strerror(errno));
    if (writer->failure)
        unlink(temporary);
    writer->has_file = !writer->failure;
    return writer->has_file;
}

static bool open_file(struct recording_writer *writer)
{
    return create_file(writer) &&
           succeeded(writer, database_open(writer->path, &writer->database)) &&
           execute(writer, settings) &&
           succeeded(writer, row_writer_attach(writer->rows, writer->database));
}

static void commit(struct recording_writer *writer)
{
    if (writer->is_in_transaction)
        execute(writer, "COMMIT");
    writer->is_in_transaction = false;
    writer->committed_size = row_writer_size(writer->rows);
}

/* An idle run would otherwise grow by ten rows a second. */
static bool is_worth_storing(struct recording_writer *writer, const struct event *event)
{
    if (event->kind != EVENT_TICK) {
        writer->idle_since = 0;
        writer->is_idle = false;
        return true;
    }
    bool was_idle = writer->is_idle;

    writer->idle_since = writer->idle_since ?: event->origin.time;
    writer->is_idle = event->origin.time - writer->idle_since > TICK_HORIZON_NANOSECONDS;
    return !was_idle;
}

static bool is_commit_due(struct recording_writer *writer, const struct event *event)
{
    uint64_t interval = (uint64_t)COMMIT_MILLISECONDS * NANOSECONDS_PER_MILLISECOND;

    if (event->kind == EVENT_TICK && event->origin.time - writer->commit_time >= interval) {
        writer->commit_time = event->origin.time;
        return true;
    }
    return event->kind == EVENT_END ||
           row_writer_size(writer->rows) - writer->committed_size > MOST_UNCOMMITTED_BYTES;
}

bool recording_writer_take(void *state, const struct event *event)
{
    struct recording_writer *writer = state;

    if (writer->failure || (!writer->database && !open_file(writer)))
        return false;
    if (is_worth_storing(writer, event)) {
        writer->is_in_transaction = writer->is_in_transaction || execute(writer, "BEGIN");
        if (writer->is_in_transaction)
            succeeded(writer, row_writer_add_event(writer->rows, event));
    }
    if (event->kind == EVENT_END && !writer->failure)
        succeeded(writer, database_mark_complete(writer->database, event->outcome));
    if (is_commit_due(writer, event))
        commit(writer);
    return !writer->failure;
}

static bool has_moved(const struct recording_writer *writer)
{
    int answer = false;

    SQLITE(file_control)(writer->database, "main", SQLITE_FCNTL_HAS_MOVED, &answer);
    return answer;
}

bool recording_writer_finish(struct recording_writer *writer, GError **error)
{
    g_autofree char *journal = g_strconcat(writer->path, "-journal", NULL);
    struct stat status;

    if (!writer->failure && has_moved(writer)) {
        writer->failure = g_strdup("it was removed or replaced during the run");
        writer->has_file = false;
    }
    close_database(writer);
    if (writer->has_file && stat(journal, &status) == 0 && !status.st_size)
        unlink(journal);
    AUTO_CLOSE int fd = writer->failure ? -1 : open(writer->path, O_RDONLY | O_CLOEXEC);
    if (!writer->failure && (fd < 0 || fsync(fd) != 0))
        writer->failure = g_strdup(g_strerror(errno));
    return !writer->failure ||
           FAIL_WITH_HINT(error, ERROR_FAILED,
                          writer->has_file
                              ? "The recording has ended, and the file has its earlier events."
                              : NULL,
                          "Cannot write %s: %s.", writer->path, writer->failure);
}
