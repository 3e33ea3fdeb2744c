/*
 * Writing the code for one site.
 *
 * R6 is the program's context, and R7 the record, with the workspace before it. All that is worked
 * out is kept in that memory, where the verifier does not follow it, so that its paths soon merge.
 * R8 and R9 are for loops, and last across no expression.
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

struct emitter {
    struct assembly *code;
    struct host *host;
    const struct target *target; /* NULL for a tracepoint */
    uint64_t address;
    bool is_user, is_return;
    unsigned index;       /* of the probe, among those at its address */
    unsigned temporaries; /* in use */

    bool is_too_complex;
    bool needs_function, needs_time; /* the workspace's, and the header's */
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

/* emit_reads.c. Each of these goes to `fail` if it cannot read. */

/* A word of the workspace, until `temporaries` is set back. */
struct cell take_temporary(struct emitter *emitter);
/* The same, with R0 in it. */
struct cell keep_result(struct emitter *emitter);
/* R2 bytes at R3, to R1. */
void emit_read(struct emitter *emitter, enum address_space space, struct label fail);
/* The word at R0 plus an offset, to R0. */
void emit_read_word(struct emitter *emitter, enum address_space space, int32_t offset,
                    unsigned size, struct label fail);
/* Adds one to a member of the struct control. It spoils R1 and R2. */
void emit_count(struct assembly *code, struct cell counter);
#define CONTROL_COUNTER(member) MEMBER_CELL(R1, struct control, member)
/* Puts the number of the current probe in R0. */
void emit_probe_number(struct emitter *emitter);
/* Adds one to a counter of the current probe, and jumps to `next`. */
void emit_hit_count(struct emitter *emitter, struct cell counter, struct label next);
#define HIT_COUNT(member) MEMBER_CELL(R0, struct hook_load, counts.member)

/* A text at an address, with a length unless that cell's size is 0. */
struct text_source {
    struct cell address, length;
    enum address_space space;
    struct text_extent extent;
};

/*
 * Copies at most R8 bytes of it to R9, which must have room for one more. R0 is its length, or R8
 * if it has that many or more.
 */
void emit_read_text(struct emitter *emitter, const struct text_source *source, struct label fail);

/* emit_texts.c. These two leave their value in R0. */
void emit_match(struct emitter *emitter, const struct text_source *source,
                const struct text_test *test, struct label fail);
/* `mount` has the size 0 if there is none. Both cells are spoilt. */
void emit_path(struct emitter *emitter, const struct path_offsets *offsets, struct cell dentry,
               struct cell mount, struct label fail);

/* emit_values.c */

/* To R0. */
void emit_value(struct emitter *emitter, const struct expr *expr, struct label fail);
/* A tree that follows $current may lead from a program into the kernel. */
enum address_space space_of_address(const struct emitter *emitter, enum address_space space,
                                    const struct expr *address);

/* emit_stacks.c */

/* All of a layout's inputs for its stack. */
void emit_stacks(struct emitter *emitter, const struct record_layout *layout);

/* emit_gates.c */

/* Goes to `reject` unless the hit is to be delivered. */
void emit_gate(struct emitter *emitter, enum function_gate gate, struct label reject);

/* emit_tallies.c */

struct tally_request {
    const struct record_layout *layout;
    unsigned key_count; /* the first shapes; another after them is the amount */
};

/* How many bytes a key takes, of the `count` shapes; 0 if one of them cannot be a key here. */
unsigned tally_key_bytes(const GPtrArray *shapes, unsigned count);
/* The room that each of those that is a text has. */
unsigned tally_text_bytes(const GPtrArray *shapes, unsigned count);
void emit_tally(struct emitter *emitter, const struct tally_request *request);
