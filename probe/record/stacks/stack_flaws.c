#include "stack_flaws.h"

#include "record/subscription.h"

G_STATIC_ASSERT(MOST_STACK_BYTES == 65528 && DEFAULT_STACK_DEPTH == 127);

/* Each `what` completes "N stacks ...". */
static const struct {
    const char *what, *hint;
} texts[FLAW_COUNT] = {
    [FLAW_SMALL_COPY] = {.what = "were cut short",
                         .hint = "Copy more with --call-graph dwarf,65528."},
    [FLAW_LARGEST_COPY] = {.what =
                               "were cut short at 65528 bytes, the most that the kernel copies"},
    [FLAW_MISSING_PAGE] = {.what = "end at a page that the kernel could not copy",
                           .hint = "It was swapped out or never used, or its process was exiting."},
    [FLAW_NO_REGISTERS] = {.what = "end early, as their threads were waiting from the start",
                           .hint = "The kernel shows only two of such a thread's registers."},
    [FLAW_SIGNAL_STACK] = {.what = "end where a signal came",
                           .hint = "Its handler ran on a stack of its own (sigaltstack), and the "
                                   "kernel copies only that one."},
    [FLAW_GO_STACK] =
        {.what = "end where Go changed stacks, as it does to call C",
         .hint =
             "Only the BPF engine follows that, and into C only on x86-64, in the program that is "
             "recorded or the file that is probed."},
    [FLAW_DEFAULT_DEPTH] = {.what = "were cut short at 127 frames",
                            .hint = "Show more with --max-stack."},
    [FLAW_FULL_CHAIN] = {.what = "were cut short where the kernel stops following frames",
                         .hint = "That is at kernel.perf_event_max_stack, and with BPF at 127 at "
                                 "the latest."},
    [FLAW_RETURN_PROBE] = {.what = "end at a return probe that another tool holds",
                           .hint = "It has replaced the return address."},
    [FLAW_KERNEL_RETURN] = {.what = "lack the kernel's frames above a return probe",
                            .hint = "Linux unwinds past one only from 5.16 on."},
    [FLAW_BAD_RETURN] = {.what = "end at an address that is in no known code"},
    [FLAW_NOT_64_BIT] = {.what = "lack the frames of a 32-bit program"},
    [FLAW_NO_TABLES] = {.what = "end in code with neither unwinding tables nor a frame pointer"},
    [FLAW_UNREADABLE] = {.what = "have unnamed frames, and may end there, in a file that was "
                                 "rewritten or cannot be read"},
    [FLAW_UNNAMED_CODE] =
        {.what = "have unnamed frames in generated code",
         .hint = "Its names are read from /tmp/perf-PID.map, which most JIT compilers can write."},
    [FLAW_FRAME_POINTERS] = {.what = "pass through code with no unwinding tables",
                             .hint =
                                 "Frame pointers were followed there, which may skip a caller."},
};

void stack_flaws_count(struct stack_flaws *flaws, enum stack_flaw flaw, const char *object)
{
    flaws->counts[flaw]++;
    flaws->objects[flaw] = flaws->objects[flaw] ?: object;
}

void stack_flaws_report(const struct stack_flaws *flaws, struct diagnostics *diagnostics)
{
    for (size_t flaw = 0; flaw < G_N_ELEMENTS(texts); flaw++) {
        if (!flaws->counts[flaw] || !texts[flaw].what)
            continue;
        const char *object = flaws->objects[flaw];
        g_autofree char *message =
            g_strdup_printf("%" PRIu64 " stacks %s%s%s.", flaws->counts[flaw], texts[flaw].what,
                            object ? ", such as " : "", object ?: "");
        diagnostics_add(diagnostics, (struct diagnostic){.severity = flaw == FLAW_FRAME_POINTERS
                                                                         ? SEVERITY_NOTE
                                                                         : SEVERITY_WARNING,
                                                         .code = WARNING_OMITTED_VALUE,
                                                         .message = message,
                                                         .hint = texts[flaw].hint});
    }
}
