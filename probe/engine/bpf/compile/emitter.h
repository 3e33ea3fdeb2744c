/*
 * The code generator's state for one probe, and the functions that its files share.
 *
 * R6 holds the program's context. R7 points at the record, and the workspace lies just before that.
 * Intermediate values are kept in the workspace. The verifier does not track that memory, so it can
 * prune its paths early. R8 and R9 are for loops, and do not survive an expression.
 */
#pragma once

#include "assembler.h"
#include "host_kernel.h"
#include "lowering.h"

#define R_CONTEXT R6
#define R_RECORD R7
#define WORK_OFFSET(member)                                                                        \
    ((int)offsetof(struct workspace, member) - (int)sizeof(struct workspace))
#define WORK(member) CELL(R_RECORD, WORK_OFFSET(member), sizeof(((struct workspace *)0)->member))
#define HEADER(member) MEMBER_CELL(R_RECORD, struct record_header, member)
#define HEAD(input, member)                                                                        \
    CELL(R_RECORD, (input)->head + offsetof(struct input_head, member),                            \
         sizeof(((struct input_head *)0)->member))

/* A digest is multiplied by this prime before each word is added to it. */
enum { DIGEST_MULTIPLIER = 0x01000193 };

/* The point in a system call at which a probe runs. See emit_retries.h. */
enum call_phase { PHASE_NONE, PHASE_ENTRY, PHASE_EXEC, PHASE_EXIT };
#define PAIRING_HEAD(base, member)                                                                 \
    CELL(base, PAIRING_HEAD_OFFSET + offsetof(struct pairing_head, member),                        \
         sizeof(((struct pairing_head *)0)->member))

struct emitter {
    struct assembly *code;
    struct host *host;
    const struct probe *probe;
    const struct target *target; /* NULL for an existing event */
    uint64_t address;
    bool is_user, is_return;
    bool is_raw_tracepoint;
    const struct fentry_function *fentry; /* or NULL */
    enum call_phase phase;
    /* A read of user memory that fails sets the workspace's `has_faulted`. */
    bool notes_faults;
    unsigned index;             /* The probe's index among those at its address. */
    unsigned temporaries;       /* How many are in use. */
    struct cell walk_variables; /* The first of those that hold the latest walk's variables. */

    bool is_too_complex;
    uint64_t registers; /* a bit for each register that has been read */
    /* The prologue must fill in the workspace's `function`, or the header's `time`. */
    bool needs_function, needs_time;
};

static inline bool emitter_can_sleep(const struct emitter *emitter)
{
    return emitter->is_user && emitter->host->support.is_modern;
}

/* Where a kprobe's or uprobe's context holds the register with this DWARF number. */
static inline struct cell saved_register(const struct arch *arch, unsigned number)
{
    return CELL(R_CONTEXT, arch->saved_registers[number] * sizeof(uint64_t), sizeof(uint64_t));
}

/* These are in emit_reads.c. Each jumps to `fail` if the memory cannot be read. */

/* Reserves a word of the workspace, until `temporaries` is set back. */
struct cell take_temporary(struct emitter *emitter);
/* Reserves such a word, and stores R0 in it. */
struct cell keep_result(struct emitter *emitter);
/* Copies R2 bytes from the address in R3 to the address in R1. */
void emit_read(struct emitter *emitter, enum address_space space, struct label fail);
/* Loads R0 with `size` bytes from the address in R0 plus an offset. */
void emit_read_word(struct emitter *emitter, enum address_space space, int32_t offset,
                    unsigned size, struct label fail);
/* Loads R0 with the current task's count of execs, or with 0 if the kernel's types are not known.
 */
void emit_exec_count(struct emitter *emitter, struct label unknown);
/* Jumps to `in_interrupt` if a hook's frame is not on the task's own stack. */
void emit_jump_if_off_task_stack(struct emitter *emitter, struct label in_interrupt,
                                 struct label fail);
/* Adds one to a member of the struct control. It clobbers R1 and R2. */
void emit_count(struct assembly *code, struct cell counter);
#define CONTROL_COUNTER(member) MEMBER_CELL(R1, struct control, member)
/*
 * Repeats a callback until it exits with LOOP_STOPS. Its R2 points to the value of R_RECORD. `zero`
 * is a word of the workspace that holds 0.
 */
enum { LOOP_GOES_ON, LOOP_STOPS };
void emit_callback_loop(struct assembly *code, struct label step, unsigned most_turns,
                        struct cell zero);
/* Puts the number of the current probe in R0. */
void emit_probe_number(struct emitter *emitter);
/* Adds one to a counter of the current probe, and jumps to `next`. */
void emit_hit_count(struct emitter *emitter, struct cell counter, struct label next);
#define HIT_COUNT(member) MEMBER_CELL(R0, struct probe_counters, counts.member)

/* A string in memory. If the `length` cell has size 0, the string ends at a zero byte. */
struct text_source {
    struct cell address, length;
    enum address_space space;
    struct text_extent extent;
};

/*
 * Copies at most R8 bytes of the string to the address in R9, which needs space for one more. R0
 * becomes the number of bytes copied.
 */
void emit_read_text(struct emitter *emitter, const struct text_source *source, struct label fail);

/* These two are in emit_strings.c and emit_paths.c. They leave their result in R0. */
void emit_match(struct emitter *emitter, const struct text_source *source,
                const struct text_test *test, struct label fail);
/* `mount` has size 0 if there is no mount. Both cells are clobbered. */
void emit_path(struct emitter *emitter, const struct path_offsets *offsets, struct cell dentry,
               struct cell mount, struct label fail);

/* emit_values.c */

/* Computes the expression into R0, or jumps to `fail` if it has no value. */
void emit_value(struct emitter *emitter, const struct expr *expr, struct label fail);
/*
 * Narrows SPACE_OWN to SPACE_USER in a uprobe or a system call, unless the address comes from
 * $current or a kernel global, and so may be the kernel's.
 */
enum address_space space_of_address(const struct emitter *emitter, enum address_space space,
                                    const struct expr *address);

/* These are in emit_tests.c. Each falls through only if the condition holds. */

void emit_counted_test(struct emitter *emitter, const struct expr *test, struct label done);
void emit_test(struct emitter *emitter, const struct record_layout *layout, struct label done);

/* emit_walks.c */

/* A walk is a part of an expression, and has expressions in it, which its caller knows how to
 * compile. */
typedef void value_emitter(struct emitter *emitter, const struct expr *expr, struct label fail);

struct cell walk_variable_cell(const struct emitter *emitter, unsigned variable);
/* Computes an EXPR_FOUND or an EXPR_DIGEST into R0. */
void emit_walk(struct emitter *emitter, value_emitter *emit_part, const struct expr *expr,
               struct label fail);
void emit_listing(struct emitter *emitter, value_emitter *emit_part, const struct input *input,
                  struct label unread);

/* emit_stacks.c */

/* Copies the layout's stack inputs into the record. */
void emit_stacks(struct emitter *emitter, const struct record_layout *layout);

/* emit_gates.c */

/* Jumps to `reject` unless the hit is to be delivered. */
void emit_gate(struct emitter *emitter, const struct probe *probe, struct label reject);

/* emit_tallies.c */

struct tally_request {
    const struct record_layout *layout;
    /* The keys are the first shapes. One more shape after them is the amount. */
    unsigned key_count;
};

/*
 * Returns the size of a key made of the first `count` shapes; or 0 if one of them cannot be a key
 * in the kernel.
 */
unsigned tally_key_bytes(const GPtrArray *shapes, unsigned count);
/* Returns the space that each string has in such a key. */
unsigned tally_text_bytes(const GPtrArray *shapes, unsigned count);
/*
 * Stores a lowered number or string at an offset in the record, as a tally's key has it. The word
 * there must be 0, and stays so if the value was not read.
 */
void emit_key_value(struct emitter *emitter, const struct shape *shape, int offset,
                    unsigned text_bytes);
void emit_tally(struct emitter *emitter, const struct tally_request *request);
