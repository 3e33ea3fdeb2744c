#include "tasks.h"
#include "kernel/processes.h"

/* A task's last events come after its exit is reported, so this many ended tasks are kept. */
enum { MOST_ENDED_TASKS = 1024 };

#define UNKNOWN_NAME "<...>"

struct tasks {
    GHashTable *by_tid;
    GQueue ended;
    struct task *last;
    struct task *forgotten; /* the result of tasks_get_earlier() for an unknown task; or NULL */
    unsigned spaces;
    enum task_detail detail;
    bool has_lost_records;
    bool is_blank;                  /* No task record has arrived since the loss. */
    struct tasks *snapshot;         /* a snapshot of /proc, taken after a loss; or NULL */
    uint64_t time;                  /* of the latest record */
    uint64_t read_from, read_until; /* when a snapshot was taken */
};

static void free_task(void *data)
{
    struct task *task = data;
    if (!task)
        return;
    free_task(task->earlier);
    g_array_unref(task->mappings);
    g_free(task);
}

static struct task *add_task(struct tasks *tasks, int pid, int tid, GArray *mappings)
{
    struct task *task = g_new(struct task, 1);
    const struct task *leader = tid != pid ? g_hash_table_lookup(tasks->by_tid, KEY(pid)) : NULL;
    *task = (struct task){.pid = pid,
                          .tid = tid,
                          .space = leader ? leader->space : ++tasks->spaces,
                          .comm = UNKNOWN_NAME,
                          .mappings = mappings};
    g_queue_remove(&tasks->ended, KEY(tid));
    g_hash_table_insert(tasks->by_tid, KEY(tid), task);
    return tasks->last = task;
}

static void add_mapping(GArray *mappings, struct mapping mapping)
{
    for (unsigned i = mappings->len; i-- > 0;) {
        const struct mapping *old = &g_array_index(mappings, struct mapping, i);
        if (old->start >= mapping.start && old->end <= mapping.end)
            g_array_remove_index(mappings, i);
    }
    g_array_append_val(mappings, mapping);
}

static char *read_proc_file(int tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, name);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

static GArray *read_mappings(int pid)
{
    g_autoptr(GArray) all = process_code(pid);
    GArray *mappings = ARRAY_OF(struct mapping);
    FOR_EACH (struct mapped_code, code, all) {
        g_autofree char *identity = g_strdup_printf("%" PRIu64 " %s", code->inode, code->path);
        struct mapping mapping = {.start = code->start,
                                  .end = code->end,
                                  .file_offset = code->file_offset,
                                  .path = g_intern_string(code->path),
                                  .identity = g_intern_string(identity)};
        g_array_append_val(mappings, mapping);
    }
    return mappings;
}

struct task *tasks_find(const struct tasks *tasks, int tid)
{
    return g_hash_table_lookup(tasks->by_tid, KEY(tid));
}

static void name_from_proc(struct task *task)
{
    g_autofree char *comm = task->tid > 0 ? read_proc_file(task->tid, "comm") : NULL;
    if (comm && *comm)
        g_strlcpy(task->comm, comm, MIN(strlen(comm), sizeof(task->comm)));
}

static void take_from_snapshot(struct task *task, const struct tasks *snapshot)
{
    const struct task *seen = tasks_find(snapshot, task->tid);
    if (!seen || seen->pid != task->pid)
        return;
    memcpy(task->comm, seen->comm, sizeof(task->comm));
    g_array_set_size(task->mappings, 0);
    g_array_append_vals(task->mappings, seen->mappings->data, seen->mappings->len);
}

/* /proc shows the present state, which may be much later than the current record after a loss. */
static GArray *first_mappings(const struct tasks *tasks, int pid)
{
    const struct task *leader = tasks_find(tasks, pid);
    if (leader)
        return g_array_ref(leader->mappings);
    if (tasks->detail == TASK_NAMES_AND_MAPPINGS && !tasks->has_lost_records)
        return read_mappings(pid);
    return ARRAY_OF(struct mapping);
}

struct task *tasks_get(struct tasks *tasks, int pid, int tid)
{
    struct task *task =
        tasks->last && tasks->last->tid == tid ? tasks->last : tasks_find(tasks, tid);
    if (task)
        return tasks->last = task;

    task = add_task(tasks, pid, tid, first_mappings(tasks, pid));
    if (tid <= 0)
        g_strlcpy(task->comm, "swapper", sizeof(task->comm));
    else if (!tasks->has_lost_records)
        name_from_proc(task);
    return task;
}

struct task *tasks_get_earlier(struct tasks *tasks, int pid, int tid, uint64_t time)
{
    struct task *task = tid < 0 ? tasks_get(tasks, pid, tid) : tasks_find(tasks, tid);

    while (task && task->since > time)
        task = task->earlier;
    if (task && task->pid == pid)
        return task;
    free_task(tasks->forgotten);
    tasks->forgotten = g_new(struct task, 1);
    *tasks->forgotten = (struct task){
        .pid = pid, .tid = tid, .comm = UNKNOWN_NAME, .mappings = ARRAY_OF(struct mapping)};
    return tasks->forgotten;
}

void tasks_add_process(struct tasks *tasks, int pid)
{
    g_autoptr(GArray) threads = threads_of(pid);
    FOR_EACH (int, thread, threads)
        tasks_get(tasks, pid, *thread);
}

struct tasks *tasks_new(int pid, enum task_detail detail)
{
    struct tasks *tasks = g_new0(struct tasks, 1);
    g_autoptr(GDir) processes = pid ? NULL : g_dir_open("/proc", 0, NULL);

    tasks->by_tid = g_hash_table_new_full(NULL, NULL, NULL, free_task);
    tasks->detail = detail;
    if (pid)
        tasks_add_process(tasks, pid);
    for (const char *name; processes && (name = g_dir_read_name(processes));) {
        if (g_ascii_isdigit(*name))
            tasks_add_process(tasks, (int)g_ascii_strtoll(name, NULL, 10));
    }
    return tasks;
}

void tasks_free(struct tasks *tasks)
{
    if (!tasks)
        return;
    g_hash_table_unref(tasks->by_tid);
    g_queue_clear(&tasks->ended);
    free_task(tasks->forgotten);
    tasks_free(tasks->snapshot);
    g_free(tasks);
}

void tasks_doubt(struct tasks *tasks)
{
    GHashTableIter iterator;
    struct task *task;

    if (tasks->snapshot && tasks->time >= tasks->snapshot->read_from)
        g_clear_pointer(&tasks->snapshot, tasks_free);
    if (tasks->is_blank)
        return;
    tasks->has_lost_records = tasks->is_blank = true;
    for (g_hash_table_iter_init(&iterator, tasks->by_tid);
         g_hash_table_iter_next(&iterator, NULL, (void **)&task);) {
        if (task->tid > 0)
            g_strlcpy(task->comm, UNKNOWN_NAME, sizeof(task->comm));
        g_array_set_size(task->mappings, 0);
        task->is_in_exec = false;
    }
}

void tasks_catch_up(struct tasks *tasks)
{
    if (!tasks->has_lost_records || tasks->snapshot)
        return;
    uint64_t start = g_get_monotonic_time() * 1000;
    tasks->snapshot = tasks_new(0, tasks->detail);
    tasks->snapshot->read_from = start;
    tasks->snapshot->read_until = (g_get_monotonic_time() + 1) * 1000;
}

void tasks_advance(struct tasks *tasks, uint64_t time)
{
    GHashTableIter iterator;
    struct task *task;

    tasks->time = time;
    if (!tasks->snapshot || time <= tasks->snapshot->read_until)
        return;
    for (g_hash_table_iter_init(&iterator, tasks->by_tid);
         g_hash_table_iter_next(&iterator, NULL, (void **)&task);)
        take_from_snapshot(task, tasks->snapshot);
    g_clear_pointer(&tasks->snapshot, tasks_free);
    tasks->has_lost_records = tasks->is_blank = false;
}

static int is_of_process(void *tid, void *task, void *pid)
{
    return ((struct task *)task)->pid == GPOINTER_TO_INT(pid);
}

/* If a process changed during or after the snapshot, its entry there is unreliable. */
static void invalidate_in_snapshot(struct tasks *tasks, const struct task_note *note)
{
    if (tasks->snapshot && note->time >= tasks->snapshot->read_from)
        g_hash_table_foreach_remove(tasks->snapshot->by_tid, is_of_process,
                                    GINT_TO_POINTER(note->pid));
}

void tasks_share_memory(struct tasks *tasks, const struct task *parent)
{
    struct task *child = tasks_find(tasks, parent->last_child);
    if (!child || !parent->last_child || child->mappings == parent->mappings)
        return;
    child->space = parent->space;
    child->borrows_space = true;
    g_array_unref(child->mappings);
    child->mappings = g_array_ref(parent->mappings);
}

static void note_start(struct tasks *tasks, const struct task_note *note)
{
    struct task *parent = tasks_get(tasks, note->parent_pid, note->parent_tid);
    bool is_thread = note->pid == note->parent_pid;
    if (note->tid == note->parent_tid) /* Both are outside this PID namespace. */
        return;
    struct task *task =
        add_task(tasks, note->pid, note->tid,
                 is_thread ? g_array_ref(parent->mappings) : g_array_copy(parent->mappings));

    memcpy(task->comm, parent->comm, sizeof(task->comm));
    task->since = note->time;
    parent->last_child = task->tid;
    if (note->shares_memory)
        tasks_share_memory(tasks, parent);
}

/* Only the program before the latest exec is kept, which bounds the memory. */
static void note_exec(struct tasks *tasks, const struct task_note *note)
{
    struct task *earlier = tasks_find(tasks, note->tid);

    g_hash_table_steal(tasks->by_tid, KEY(note->tid));
    if (earlier)
        g_clear_pointer(&earlier->earlier, free_task);

    struct task *task = add_task(tasks, note->pid, note->tid, ARRAY_OF(struct mapping));
    task->is_in_exec = true;
    task->since = note->time;
    task->earlier = earlier;
}

void tasks_note(struct tasks *tasks, const struct task_note *note)
{
    g_autofree char *build_id = NULL;

    tasks_advance(tasks, note->time);
    invalidate_in_snapshot(tasks, note);
    tasks->is_blank = false;
    switch (note->change) {
    case TASK_STARTED:
        note_start(tasks, note);
        break;
    case TASK_ENDED:
        g_queue_push_tail(&tasks->ended, KEY(note->tid));
        if (tasks->ended.length > MOST_ENDED_TASKS)
            g_hash_table_remove(tasks->by_tid, g_queue_pop_head(&tasks->ended));
        tasks->last = NULL;
        break;
    case TASK_EXECUTED:
        note_exec(tasks, note);
        G_GNUC_FALLTHROUGH;
    case TASK_RENAMED:
        g_strlcpy(tasks_get(tasks, note->pid, note->tid)->comm, note->text,
                  sizeof(tasks->last->comm));
        break;
    case TASK_MAPPED:
        tasks_get(tasks, note->pid, note->tid)->is_in_exec = false;
        build_id =
            note->build_id.size ? bytes_to_hex(note->build_id.data, note->build_id.size) : NULL;
        add_mapping(tasks_get(tasks, note->pid, note->tid)->mappings,
                    (struct mapping){.start = note->start,
                                     .end = note->start + note->length,
                                     .file_offset = note->file_offset,
                                     .path = g_intern_string(note->text),
                                     .build_id = g_intern_string(build_id)});
        break;
    }
}

const struct mapping *task_mapping_at(const struct task *task, uint64_t address)
{
    for (unsigned i = task->mappings->len; i-- > 0;) {
        const struct mapping *mapping = &g_array_index(task->mappings, struct mapping, i);
        if (address >= mapping->start && address < mapping->end)
            return strcmp(mapping->path, "[uprobes]") == 0 ? NULL : mapping;
    }
    return NULL;
}
