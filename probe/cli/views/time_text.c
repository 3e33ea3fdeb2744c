#include "time_text.h"

#include "base/units.h"

enum { USUAL_ROWS = 10, MOST_DETAILS = 3, MOST_FRAMES_OF_CAUSE = 8 };
enum { TIME_WIDTH = 9, STATE_WIDTH = 10, MARGIN = TIME_WIDTH + 2 + STATE_WIDTH, PAGE_WIDTH = 120 };

#define ARROW " <- "

/* The key is the state's name, a space, and the chain of calls. */
struct text_row {
    struct row row;
    struct table *kernel_chains, *causes;
};

/* The key is the text after the task's name, or all of it if the cause has no task. */
struct text_cause {
    struct row row;
    const struct time_row *first;
    bool has_several_tasks;
};

/* The frames from `first` up to `end`. */
struct frame_range {
    const GArray *frames;
    unsigned first, end;
};

void append_rounded_time(GString *text, uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)nanoseconds;
    size_t unit = 0;

    for (; unit + 1 < G_N_ELEMENTS(units) && value >= 999.5; unit++)
        value /= 1000;
    if (!nanoseconds)
        g_string_append(text, "0 ms");
    else
        g_string_append_printf(text, "%.*f %s",
                               !unit || value >= 99.95 ? 0
                               : value >= 9.995        ? 1
                                                       : 2,
                               value, units[unit]);
}

static const struct frame *frame_in(struct frame_range range, unsigned index)
{
    return &g_array_index(range.frames, struct frame, index);
}

static bool matches_any(const char *text, const char *const *globs)
{
    for (; text && *globs; globs++) {
        if (g_pattern_match_simple(*globs, text))
            return true;
    }
    return false;
}

static bool is_any_of(const struct frame *frame, const char *const *globs)
{
    return matches_any(frame->code->function, globs);
}

static bool has_any_of(struct frame_range range, const char *const *globs)
{
    while (range.first < range.end && !is_any_of(frame_in(range, range.first), globs))
        range.first++;
    return range.first < range.end;
}

/* Every wait begins in the same few functions, and every thread and system call does too. */
static struct frame_range without_common_frames(struct frame_range range)
{
    static const char *const innermost[] = {
        "__schedule",     "__schedule_loop",     "schedule", "context_switch", "__switch_to",
        "try_to_wake_up", "finish_task_switch*", NULL};
    static const char *const outermost[] = {"entry_SYSCALL*", "do_syscall_*",  "x64_sys_call",
                                            "el0*",           "do_el0_svc",    "*invoke_syscall",
                                            "ret_from_fork*", "kthread",       "_start",
                                            "__libc_start_*", "*clone",        "*clone3",
                                            "start_thread",   "thread_start",  "runtime.goexit",
                                            "runtime.main",   "runtime.mcall", NULL};

    while (range.end - range.first > 1 && is_any_of(frame_in(range, range.first), innermost))
        range.first++;
    while (range.end - range.first > 1 && (is_any_of(frame_in(range, range.end - 1), outermost) ||
                                           !frame_in(range, range.end - 1)->code->function))
        range.end--;
    return range;
}

static bool is_timed_function(const struct event_stream *stream, const char *function)
{
    FOR_EACH_POINTER (const struct event_site, site, stream->sites) {
        if (!site->is_whole_task && function && g_strcmp0(site->function, function) == 0)
            return true;
    }
    return false;
}

static struct frame_range whole_stack(const struct stack *stack)
{
    return (struct frame_range){.frames = stack ? stack->frames : NULL,
                                .end = stack ? stack->frames->len : 0};
}

/* Returns false if the frames do not reach the function. */
static bool remove_callers(const struct event_stream *stream, struct frame_range *range)
{
    for (unsigned end = range->end; end > 0; end--) {
        if (is_timed_function(stream, frame_in(*range, end - 1)->code->function)) {
            range->end = end;
            return true;
        }
    }
    return !range->end || is_of_whole_tasks(stream);
}

/* Returns the kernel's part. If there is a program's part, the range keeps only that. */
static struct frame_range split_off_kernel(struct frame_range *range)
{
    struct frame_range kernel = {.frames = range->frames};

    while (kernel.end < range->end && frame_is_in_kernel(frame_in(*range, kernel.end)))
        kernel.end++;
    if (kernel.end == range->end)
        kernel.end = 0;
    range->first = kernel.end;
    return kernel;
}

/* The frame is of a language's standard library, or in Go of what lies beneath that. */
static bool is_internal(const struct frame *frame)
{
    static const char *const functions[] = {"runtime.*", "internal/*", "_.*", NULL};
    static const char *const files[] = {"/rustc/*", "*library/std/src/*", "*library/core/src/*",
                                        "*/include/c++/*", NULL};
    static const char *const objects[] = {
        "*/libc.so*",      "*/libc-*.so",  "*/libpthread*", "*/ld-*.so*",
        "*/libstdc++.so*", "*/libc++.so*", "[vdso]",        NULL};

    return is_any_of(frame, functions) || matches_any(frame->code->file, files) ||
           matches_any(frame->object, objects);
}

/* What matters is the library function that the program has called. */
static struct frame_range without_internal_frames(struct frame_range range)
{
    unsigned first = range.first;

    while (first < range.end && is_internal(frame_in(range, first)))
        first++;
    if (first > range.first && first < range.end)
        range.first = first - 1;
    return range;
}

static void append_frame(GString *text, const struct frame *frame)
{
    const struct code_frame *code = frame->code;
    g_autofree char *place = g_path_get_basename(code->file ?: frame->object ?: "unknown");

    if (code->function)
        append_safe(text, code->function);
    if (code->function && (!code->file || is_internal(frame)))
        return;
    append_safe(g_string_append(text, code->function ? " " : "["), place);
    if (code->file && code->line)
        g_string_append_printf(text, ":%u", code->line);
    g_string_append(text, code->function ? "" : "]");
}

static unsigned count_repeats(struct frame_range range, unsigned index)
{
    const struct code_frame *code = frame_in(range, index)->code;
    unsigned end = index + 1;

    for (; end < range.end && code->function; end++) {
        const struct code_frame *next = frame_in(range, end)->code;

        if (g_strcmp0(next->function, code->function) != 0 || next->line != code->line)
            break;
    }
    return end - index;
}

static void append_chain(GString *text, struct frame_range range, unsigned most)
{
    range = without_internal_frames(without_common_frames(range));
    for (unsigned i = range.first, shown = 0, repeats; i < range.end; i += repeats, shown++) {
        g_string_append(text, shown ? ARROW : "");
        if (shown == most) {
            g_string_append(text, "...");
            return;
        }
        append_frame(text, frame_in(range, i));
        repeats = count_repeats(range, i);
        if (repeats > 1)
            g_string_append_printf(text, " (%u times)", repeats);
    }
}

/* Beside a program's frames, the kernel's are brief: they lack lines and inlined functions. */
static void append_kernel_chain(GString *text, struct frame_range range)
{
    const char *separator = "";

    range = without_common_frames(range);
    for (unsigned i = range.first; i < range.end; i++) {
        const struct code_frame *code = frame_in(range, i)->code;

        if (code->is_inlined && i + 1 < range.end)
            continue;
        append_safe(g_string_append(text, separator), code->function ?: "[unknown]");
        separator = ARROW;
    }
}

static void add_to_row(struct row *row, const struct time_row *more)
{
    row->count += more->row.count;
    row->sum += more->row.sum;
}

/* A driver's timer is worth its stack, but that of a sleep or a timeout says nothing. */
static bool is_plain_timeout(const struct wait_cause *cause)
{
    static const char *const sleepers[] = {"hrtimer_wakeup", "process_timeout", "runtime.*", NULL};
    return cause->kind == CAUSE_TIMER && has_any_of(whole_stack(cause->stack), sleepers);
}

static void add_cause(struct table *causes, const struct time_row *row)
{
    const struct wait_cause *cause = &row->cause;
    struct frame_range range = whole_stack(is_plain_timeout(cause) ? NULL : cause->stack);
    g_autoptr(GString) key = g_string_new(NULL);

    split_off_kernel(&range);
    g_string_append(key, range.end ? ": " : "");
    if (range.end && frame_is_in_kernel(frame_in(range, range.first)))
        append_kernel_chain(key, range);
    else
        append_chain(key, range, MOST_FRAMES_OF_CAUSE);
    g_string_append_printf(g_string_append_c(key, '\0'), "%s %d %d %s",
                           cause_kind_name(cause->kind), cause->task.pid,
                           cause->task.goroutine != 0, cause->task.comm);

    struct text_cause *joined = table_row(causes, bytes_at(key->str, key->len));
    joined->first = joined->first ?: row;
    joined->has_several_tasks |=
        row->has_several_tasks ||
        (cause_has_task(cause) &&
         origin_thread_key(&cause->task) != origin_thread_key(&joined->first->cause.task));
    add_to_row(&joined->row, row);
}

static void add_text_row(struct table *rows, const struct event_stream *stream,
                         const struct time_row *row)
{
    struct frame_range own = whole_stack(row->stack);
    bool is_in_trap = own.end && frame_is_uprobe_trap(frame_in(own, own.end - 1));

    own.end = is_in_trap ? 0 : own.end;
    bool is_whole = remove_callers(stream, &own);
    struct frame_range kernel = split_off_kernel(&own);
    g_autoptr(GString) text = g_string_new(NULL);

    g_string_printf(text, "%-*s%s", STATE_WIDTH, task_state_name(row->state),
                    own.end ? "" : "(unattributed)");
    append_chain(text, own, UINT_MAX);
    g_string_append(text, is_whole ? "" : ARROW "...");

    struct text_row *joined = table_row(rows, bytes_at(text->str, text->len));
    joined->kernel_chains = joined->kernel_chains ?: table_new(sizeof(struct row), NULL);
    joined->causes = joined->causes ?: table_new(sizeof(struct text_cause), NULL);
    add_to_row(&joined->row, row);
    if (row->has_cause)
        add_cause(joined->causes, row);
    if ((!kernel.end && !is_in_trap) || row->state == STATE_RUNNABLE)
        return;
    if (is_in_trap || has_any_of(kernel, (const char *[]){"uprobe_notify_resume", NULL}))
        g_string_assign(text, "in the probes");
    else
        append_kernel_chain(g_string_assign(text, "in the kernel: "), kernel);
    add_to_row(table_row(joined->kernel_chains, bytes_at(text->str, text->len)), row);
}

static void clear_text_row(void *data)
{
    struct text_row *row = data;

    table_free(row->kernel_chains);
    table_free(row->causes);
}

/* Prints the line that `text` has so far, and a chain that is wrapped between its frames. */
static void print_wrapped(GString *text, const char *chain)
{
    g_auto(GStrv) frames = g_strsplit(chain, ARROW, -1);

    for (char **frame = frames; *frame; frame++) {
        if (frame != frames && text->len + strlen(ARROW) + strlen(*frame) > PAGE_WIDTH) {
            print_built(g_string_append_c(text, '\n'));
            append_blanks(text, MARGIN + 1);
        }
        g_string_append(g_string_append(text, frame != frames ? ARROW : ""), *frame);
    }
    print_built(g_string_append_c(text, '\n'));
}

/* A detail has its own time unless that is nearly all of the row's. */
static void begin_detail(GString *text, const struct row *detail, const struct row *whole)
{
    append_blanks(text, MARGIN);
    if (detail->sum < whole->sum - whole->sum / 100) {
        append_rounded_time(text, detail->sum);
        g_string_append_c(text, ' ');
    }
}

static void append_task(GString *text, const struct text_cause *joined)
{
    const struct origin *task = &joined->first->cause.task;

    if (joined->has_several_tasks)
        g_string_append(text, task->goroutine ? "goroutines of " : "threads of ");
    else if (task->has_goroutine_number)
        g_string_append_printf(text, "goroutine %" PRIu64 " of ", task->goroutine);
    else if (task->goroutine)
        g_string_append(text, "a goroutine of ");
    append_safe(text, task->comm);
    g_string_append_printf(text, " %d",
                           joined->has_several_tasks || task->goroutine ? task->pid : task->tid);
}

static void print_cause(GString *text, const struct text_cause *joined)
{
    static const char *const wakers[] = {[CAUSE_TASK] = "",
                                         [CAUSE_SOFTIRQ] = "a softirq in ",
                                         [CAUSE_SIGNAL] = "a signal from ",
                                         [CAUSE_TIMER] = "a timer",
                                         [CAUSE_INTERRUPT] = "an interrupt",
                                         [CAUSE_POLLER] = "the network poller",
                                         [CAUSE_OUTSIDER] = "a task in another PID namespace"};
    const struct time_row *row = joined->first;

    g_string_append(text, row->state == STATE_RUNNABLE ? "got the CPU from " : "woken by ");
    g_string_append(text, wakers[row->cause.kind]);
    if (cause_has_task(&row->cause))
        append_task(text, joined);
    print_wrapped(text, (const char *)joined->row.key.data);
}

/* Counts the first struct rows, up to `most`, that have at least this much time. */
static unsigned count_large_rows(const GPtrArray *rows, unsigned most, uint64_t least_time)
{
    unsigned count = 0;

    while (count < MIN(rows->len, most) &&
           ((const struct row *)rows->pdata[count])->sum >= least_time)
        count++;
    return count;
}

static unsigned count_shown_details(const GPtrArray *details, const struct row *whole)
{
    return count_large_rows(details, MOST_DETAILS, whole->sum / 20);
}

static void print_text_row(GString *text, const struct text_row *row)
{
    g_autoptr(GPtrArray) chains = table_rows(row->kernel_chains, rows_by_size);
    g_autoptr(GPtrArray) causes = table_rows(row->causes, rows_by_size);
    g_autoptr(GString) time = g_string_new(NULL);

    append_rounded_time(time, row->row.sum);
    g_string_append_printf(text, "%*s  ", TIME_WIDTH, time->str);
    print_wrapped(text, (const char *)row->row.key.data);
    for (unsigned i = 0; i < count_shown_details(chains, &row->row); i++) {
        const struct row *chain = chains->pdata[i];

        begin_detail(text, chain, &row->row);
        print_wrapped(text, (const char *)chain->key.data);
    }
    for (unsigned i = 0; i < MAX(count_shown_details(causes, &row->row), MIN(causes->len, 1));
         i++) {
        begin_detail(text, causes->pdata[i], &row->row);
        print_cause(text, causes->pdata[i]);
    }
}

void print_time_rows(const struct view_context *context, const struct time_group *group)
{
    g_autoptr(GArray) exact = time_group_rows(group);
    g_autoptr(Table) joined = table_new(sizeof(struct text_row), clear_text_row);
    uint64_t rest = 0;

    FOR_EACH (const struct time_row, row, exact)
        add_text_row(joined, context->stream, row);
    g_autoptr(GPtrArray) rows = table_rows(joined, rows_by_size);
    unsigned shown = context->options->top
                         ? MIN(rows->len, context->options->top)
                         : count_large_rows(rows, USUAL_ROWS, group->row.sum / 100);

    for (unsigned i = 0; i < rows->len; i++) {
        if (i < shown)
            print_text_row(context->line, rows->pdata[i]);
        else
            rest += ((const struct row *)rows->pdata[i])->sum;
    }
    if (shown == rows->len)
        return;
    g_autoptr(GString) time = g_string_new(NULL);
    append_rounded_time(time, rest);
    print_line("%*s  in %u more row%s; --top shows more", TIME_WIDTH, time->str, rows->len - shown,
               plural(rows->len - shown));
}
