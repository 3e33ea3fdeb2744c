/*
 * The layout of the memory that the BPF programs share with cprobe.
 *
 * A record is built in scratch memory and then copied to the ring buffer. It has a header, the
 * site's inputs of fixed size, the values saved at the entry, and finally its strings and stacks,
 * packed.
 */
#pragma once

#include "base/hit_counts.h"
#include "base/units.h"
#include "engine/loads.h"
#include "resolve/object_probes.h"

/* The calls of the functions of --inside. */
struct inside_counts {
    uint64_t calls;       /* The outermost calls that began. */
    uint64_t unseen;      /* Returns that found no open call. */
    uint64_t cut_short;   /* Calls that were closed at an indirect tail call. */
    uint64_t uninherited; /* The calls of forked children that did not fit in the span table. */
};

/*
 * A probe claims a free slot, fills it and requests it. cprobe then sets the watchpoints and arms
 * the slot. A probe ends it, and cprobe frees it once the watchpoints are gone.
 */
enum slot_state { SLOT_FREE, SLOT_CLAIMED, SLOT_REQUESTED, SLOT_ARMED, SLOT_ENDED };

/* One object of `watch`. */
struct watch_slot {
    uint64_t state;
    uint64_t address, holder, bias;
    uint32_t pid, tid; /* The pid is 0 for the kernel's memory. */
    uint64_t exec_count;
    uint64_t time;    /* of the hit that chose it */
    uint64_t is_held; /* That hit's thread is waiting for the arming. */
    uint64_t has_trapped, has_value;
    /* These recognize one instruction that traps for several of the object's words. */
    uint64_t register_digest, first_word;
    uint64_t value[MOST_WATCHED_BYTES / WORD_BYTES];
};

enum { WATCH_SLOTS = 16 };

struct watch_table {
    struct watch_slot slots[WATCH_SLOTS];
    uint64_t most_hold_nanoseconds;   /* 0 if no thread is to wait */
    uint64_t chosen;                  /* The objects that got a slot. */
    uint64_t crowded_out, unreadable; /* Those that did not, and those without an address. */
};

/* The only value of MAP_CONTROL. The globs' transition tables follow it. */
struct control {
    uint32_t is_on;               /* One flag starts and stops all probes at the same moment. */
    uint32_t command_has_started; /* A probe has seen the command's process after its exec. */
    /* cprobe is asleep, and should be woken if the ring buffer starts to fill. */
    uint32_t wants_wakeup;
    uint32_t period; /* The number of the current tally period. */
    /* Records that did not fit in the ring buffer, and those of them that were events. */
    uint32_t lost, lost_shown;
    /* Returns nested too deeply for a uretprobe, hits inside an fentry program, and failed
     * allocations. */
    uint64_t missed;
    uint64_t tally_rows;
    uint64_t untallied, unfollowed_tasks;
    uint64_t compat_calls; /* Each program on sys_enter counts the 32-bit system calls. */
    struct inside_counts inside;
    struct recent_processes recent;
    struct watch_table watches;
};

/* Reading the clock twice costs as much as a cheap handler, so only one hit in this many is timed.
 */
enum { HITS_PER_TIMING = 16 };

/* The ways in which a return after a tail call can be paired wrongly. See return_hazards.h. */
enum return_hazard {
    /* A forked child has no span for its parent's call, so its return is dropped. */
    HAZARD_FORK,
    /* An unwound call leaves its span open, and the same call instruction calls another function.
     */
    HAZARD_STALE_SPAN,
    HAZARD_COUNT
};

/* A value of MAP_COUNTERS, which is indexed by probe number. */
struct probe_counters {
    /* The first probe at an address has these for all the probes there. */
    uint64_t hits, timed_nanoseconds;
    struct hit_counts counts;
    uint64_t hazards[HAZARD_COUNT];
};

struct record_header {
    uint32_t probe;
    uint16_t cpu;
    uint16_t is_outside; /* It is set only by a probe whose watch has `marks_outside`. */
    uint64_t time;
    uint32_t tid, pid;
    /* The counters of the struct control, just before this record. */
    uint32_t lost, lost_shown;
};

/*
 * This follows the header at either end of a span of the `span` command. In an opening record, the
 * block of carried_values.h comes next.
 */
struct pairing_head {
    uint32_t size, size_without_stack; /* of an opening record */
    uint64_t opening_offset;           /* in a closing record: of its copy of the opening record */
};

enum {
    PAIRING_HEAD_OFFSET = sizeof(struct record_header),
    CARRIED_BLOCK_OFFSET = PAIRING_HEAD_OFFSET + sizeof(struct pairing_head)
};

enum input_state { INPUT_UNREAD, INPUT_WHOLE, INPUT_CUT };

/* Each input that can fail begins with this. `offset` is relative to the start of its stage. */
struct input_head {
    uint16_t state, length;
    uint32_t offset;
};

/* The other kinds of span are numbered from 1, one for each probe that saves a call's entry. */
enum {
    SPAN_OF_GATE = 0,
    SPAN_INSIDE_PROGRAM = -1,
    SPAN_INSIDE_KERNEL = -2,
    SPAN_OF_WAIT = -3,
    SPAN_OF_OBJECT = -4
};

/* The spans of the `span` command have this kind. */
enum { SPAN_OF_PAIRING = 1 << 30, EXEC_COUNT_MASK = 0xffff };

/* A key that is a user address also has the low bits of its task's exec count in its kind. */
static inline bool is_kind_of_pairing(uint32_t kind)
{
    return (kind & ~(uint32_t)EXEC_COUNT_MASK) == SPAN_OF_PAIRING;
}

/* A key of MAP_SPANS. See emit_spans.h. */
struct span_key {
    uint64_t words[2];
    uint32_t owner, kind;
};

struct dispatch_key {
    uint64_t address; /* A kernel address, a uprobe's file offset, or a system call's address. */
    uint64_t program;
};

struct dispatch_value {
    uint32_t block, first_probe;
};

/* The value of a gate's span. */
struct gate_state {
    uint64_t frame; /* The frame of the latest return that was delivered. */
    uint64_t is_after_error;
    uint64_t open_roots;
};

/* The value of a span of --inside. Its first members are those of the entry's struct call_edge. */
struct open_call_state {
    uint64_t frame, copy, is_inlined, has_landing;
    uint64_t exec_count;                  /* The task's `self_exec_id`, which each exec advances. */
    uint64_t return_slot, return_address; /* The slot is 0 if the address has no fixed place. */
};

#define NO_BUCKET INT32_MIN

/*
 * The keys follow this struct. Each is a word that says whether it was read, and then a number or a
 * padded string.
 */
struct tally_key {
    uint32_t probe, period;
    int64_t bucket;
};

/* A tally's `sum` can overflow, so `sum_high` adds up each amount without this many low bits. */
enum { TALLY_LOW_BITS = 32 };

struct tally_value {
    uint64_t count, sum, sum_high, least, most;
};

enum {
    PAGE_BYTES = 4096,
    MOST_FIXED_BYTES = 30000, /* An instruction's offset has 16 bits. */
    MOST_TALLY_KEY_BYTES = 512,
    MOST_TEMPORARIES = 200,
    MOST_CHAIN = 127,
    NAME_BYTES = 256,
};

/* The part of the scratch memory that comes before the record. */
struct workspace {
    char path[PAGE_BYTES + NAME_BYTES];
    /* The string that is being compared, or a tally's key. */
    char subject[PAGE_BYTES + sizeof(uint64_t)];
    uint64_t temporaries[MOST_TEMPORARIES];
    char comm[16];
    struct span_key span_key;
    struct tally_value first_tally;
    struct object_block object;
    uint64_t function;      /* The run-time address of the function, in a uretprobe. */
    uint64_t first_probe;   /* The number of the first probe at this address. */
    uint64_t counted_probe; /* A key of MAP_COUNTERS. */
    uint64_t cursor;        /* How many bytes of the record are filled. */
    uint64_t start_time;    /* When the handler started, if this hit is timed; otherwise 0. */
    uint64_t system_call;   /* The current system call's index in the table of names. */
    /* The address of the latest read of user memory, and whether a read has hit a missing page. */
    uint64_t read_address, has_faulted;
    uint64_t is_busy;
};
