/*
 * The stub is the code that a patched site calls. It copies the site's raw inputs into its thread's
 * ring. This describes the memory that it shares with cprobe, for both C and assembly.
 *
 * An area is shared memory with a header, a slot for each thread, and the slots' rings. A program
 * gets one at its exec, and its forks share it. A traced program can write anything there.
 */
#pragma once

#define AREA_IS_ON 0
#define AREA_DEADLINE 8
#define AREA_UNRECORDED 16
#define AREA_USED_SLOTS 24
#define AREA_SLOTS 128
#define SLOT_COUNT 1024

#define SLOT_HEAD 0
#define SLOT_LOST 8
#define SLOT_LOST_SHOWN 12
#define SLOT_TASK 16
#define SLOT_RING 24
#define SLOT_RING_BYTES 32
#define SLOT_STACK_START 40
#define SLOT_STACK_END 48
#define SLOT_FRAME 56
#define SLOT_TAIL 64
#define SLOT_IS_WAITING 72
#define SLOT_MAY_SLEEP 76
#define SLOT_RSEQ 80
#define SLOT_BYTES 128

#define RECORD_SITE 0
#define RECORD_BYTES 4
#define RECORD_TIME 8
#define RECORD_TASK 16
#define RECORD_LOST 24
#define RECORD_CPU 32
#define RECORD_WAITED 36
#define RECORD_INPUTS 40
#define RECORD_UNKNOWN_CPU 0x7fffffff

#define RECIPE_SITE 0
#define RECIPE_BYTES 4
#define RECIPE_STACK_BYTES 8
#define RECIPE_IS_SHOWN 12
#define RECIPE_HAS_VECTORS 14
#define RECIPE_RANGES 16

#define RANGE_BASE 0
#define RANGE_WORDS 2
#define RANGE_OFFSET 4
#define RANGE_BYTES 8

#define DATA_AREA 0
#define DATA_CLOCK 8
#define DATA_GETCPU 16
#define DATA_BIAS 24
#define DATA_SALT 32
#define DATA_BYTES 40

/*
 * The stub's frame has the site's registers, by their DWARF numbers. These are the indexes of its
 * other words.
 */
#define FRAME_BIAS 33
#define FRAME_ITSELF 34

#define VECTOR_COUNT 16
#define VECTOR_BYTES 16
#define WAIT_NANOSECONDS 100000

#ifndef __ASSEMBLER__
#include "base/base.h"

/* The stub writes the first cache line, and cprobe the second. */
struct thread_slot {
    uint64_t head;
    /* The hits that did not fit, and those of them that were events. */
    uint32_t lost, lost_shown;
    int32_t pid, tid;
    uint64_t ring, ring_bytes; /* `ring` is an offset in the area. */
    uint64_t stack_start, stack_end;
    uint64_t frame; /* The stub's stack pointer while it reads the clock; or 0. */
    _Alignas(SLOT_TAIL) uint64_t tail;
    /* The stub spins on a full ring, until cprobe has seen that no filter forbids it to sleep. */
    uint32_t is_waiting, may_sleep;
    /* On arm64: the thread's struct rseq or 0, and the thread pointer that it belongs to. */
    uint64_t rseq, rseq_owner;
};

struct shared_area {
    uint64_t is_on;
    uint64_t deadline;   /* A stub waits for room until this time, which a live cprobe moves on. */
    uint64_t unrecorded; /* The hits of threads that have no slot. */
    uint32_t used_slots;
    uint32_t is_abandoned; /* No process has the area any more. */
    _Alignas(AREA_SLOTS) struct thread_slot slots[SLOT_COUNT];
    uint64_t keys[SLOT_COUNT]; /* On arm64, a thread finds its slot by these. 0 matches none. */
};

/* The ranges' words follow, then the vector registers, and then the stack. */
struct stub_record {
    uint32_t site, bytes;
    uint64_t time;
    int32_t pid, tid;
    uint32_t lost, lost_shown; /* The slot's counters, just before this record. */
    uint32_t cpu;
    uint32_t waited; /* The nanoseconds for which the thread waited before this hit. */
};

/* The words at an offset from the address that is in word `base` of the stub's frame. */
struct raw_range {
    uint16_t base, words;
    int32_t offset;
};

/* What the stub copies at one site. The ranges follow it, and end with one that has no words. */
struct recipe {
    uint32_t site;
    uint32_t bytes; /* of the record, without the stack */
    uint32_t stack_bytes;
    uint16_t is_shown, has_vectors;
};

/* Each copy of the stub begins with this. The addresses are those of the traced process. */
struct stub_data {
    uint64_t area, clock_gettime, getcpu, bias, salt;
};

G_STATIC_ASSERT(sizeof(struct thread_slot) == SLOT_BYTES);
G_STATIC_ASSERT(offsetof(struct thread_slot, stack_end) == SLOT_STACK_END);
G_STATIC_ASSERT(offsetof(struct thread_slot, may_sleep) == SLOT_MAY_SLEEP);
G_STATIC_ASSERT(offsetof(struct thread_slot, rseq) == SLOT_RSEQ);
G_STATIC_ASSERT(offsetof(struct shared_area, used_slots) == AREA_USED_SLOTS);
G_STATIC_ASSERT(offsetof(struct shared_area, slots) == AREA_SLOTS);
G_STATIC_ASSERT(sizeof(struct stub_record) == RECORD_INPUTS);
G_STATIC_ASSERT(sizeof(struct recipe) == RECIPE_RANGES);
G_STATIC_ASSERT(sizeof(struct stub_data) == DATA_BYTES);

/*
 * These labels are in the stub's code, which is data to cprobe. From `stub_writing` to
 * `stub_written` it writes a record. If that is interrupted, it must go on at `stub_retry`, or at
 * `stub_lose` to give up. On x86-64, `stub_lose_anew` does that with only the stack pointer intact.
 */
extern const uint8_t stub_start[], stub_entry[], stub_retry[], stub_writing[], stub_written[],
    stub_lose[], stub_lose_anew[], stub_end[];
#endif
