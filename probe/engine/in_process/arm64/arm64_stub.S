/*
 * The stub for arm64. A trampoline saves x16 and x30, points x16 at its recipe, and calls
 * stub_entry. Every register and flag is as it was afterwards. The stub makes no system call, which
 * would clear the SVE registers.
 *
 * Throughout, x19 is the thread's slot, x20 the area, x21 the recipe, x22 the time, x23 the stub's
 * start, x24 its complement, x25 the time at which a wait began or else 0, and x26 the CPU.
 */
#include "arm64_frame.h"

#define WORD(index) (8 * (index))
#define SITE_STACK WORD(31)
#define CLOCK WORD(FRAME_CLOCK)
#define FLAGS WORD(FRAME_FLAGS)
#define FRAME_BYTES WORD(FRAME_WORDS)
#define TRAMPOLINE_BYTES 144
#define CLOCK_MONOTONIC 1
#define RSEQ_CPU 4

.macro each_pair do
    \do x0, x1, [sp, #WORD(0)]
    \do x2, x3, [sp, #WORD(2)]
    \do x4, x5, [sp, #WORD(4)]
    \do x6, x7, [sp, #WORD(6)]
    \do x8, x9, [sp, #WORD(8)]
    \do x10, x11, [sp, #WORD(10)]
    \do x12, x13, [sp, #WORD(12)]
    \do x14, x15, [sp, #WORD(14)]
    \do x16, x17, [sp, #WORD(16)]
    \do x18, x19, [sp, #WORD(18)]
    \do x20, x21, [sp, #WORD(20)]
    \do x22, x23, [sp, #WORD(22)]
    \do x24, x25, [sp, #WORD(24)]
    \do x26, x27, [sp, #WORD(26)]
    \do x28, x29, [sp, #WORD(28)]
.endm

.macro read_clock
    mov x0, sp
    str x0, [x19, #SLOT_FRAME]
    mov w0, #CLOCK_MONOTONIC
    add x1, sp, #CLOCK
    ldr x2, [x23, #DATA_CLOCK]
    blr x2
    str xzr, [x19, #SLOT_FRAME]
    ldp x0, x1, [sp, #CLOCK]
    mov x2, #(1000000000 & 0xffff)
    movk x2, #(1000000000 >> 16), lsl #16
    madd x22, x0, x2, x1
.endm

/* Copies x2 bytes, which are whole words and at least one, from x1 to x0. */
.macro copy_words
1:  ldr x3, [x1], #8
    str x3, [x0], #8
    subs x2, x2, #8
    b.ne 1b
.endm

    .section .rodata
    .globl stub_start, stub_entry, stub_retry, stub_writing, stub_written, stub_lose, stub_end
    .balign 16
stub_start:
.Lstart:
    .zero DATA_BYTES

stub_entry:
    sub sp, sp, #FRAME_BYTES
    each_pair stp
    mrs x0, nzcv
    stp x0, x30, [sp, #FLAGS]
    mov x21, x16
    adr x23, .Lstart
    mvn x24, x23
    ldr x20, [x23, #DATA_AREA]
    ldr x0, [x20, #AREA_IS_ON]
    cbz x0, .Ldone

    ldr x0, [x23, #DATA_SALT]
    ldr x0, [x0]
    mrs x1, tpidr_el0
    adds x0, x0, x1
    b.eq .Lno_slot
    ldr w2, [x20, #AREA_USED_SLOTS]
    mov w3, #SLOT_COUNT
    cmp w2, w3
    csel w2, w2, w3, lo
    add x19, x20, #AREA_SLOTS
    add x3, x19, #SLOT_COUNT * SLOT_BYTES
    cbz w2, .Lno_slot
.Lkey:
    ldar x4, [x3]
    cmp x4, x0
    b.eq .Lfound
    add x3, x3, #8
    add x19, x19, #SLOT_BYTES
    subs w2, w2, #1
    b.ne .Lkey
    b .Lno_slot

.Lfound:
    ldp x0, x1, [sp, #FRAME_BYTES]
    str x0, [sp, #WORD(16)]
    add x2, sp, #FRAME_BYTES + TRAMPOLINE_BYTES
    stp x1, x2, [sp, #WORD(30)]
    ldr x0, [x23, #DATA_BIAS]
    mov x1, sp
    stp x0, x1, [sp, #WORD(FRAME_BIAS)]
    stp x19, x21, [sp, #WORD(FRAME_SLOT)]
    str x23, [sp, #WORD(FRAME_STUB_START)]
    mov x25, #0

stub_retry:
.Lretry:
    /* Only a thread's restartable sequences tell its CPU. Their area is certain to be there only
     * with the thread pointer that registered it. */
    mov w26, #RECORD_UNKNOWN_CPU
    ldp x0, x1, [x19, #SLOT_RSEQ]
    mrs x2, tpidr_el0
    cmp x1, x2
    ccmp x0, #0, #4, eq
    b.eq .Ltimed
    ldr w26, [x0, #RSEQ_CPU]
.Ltimed:
    read_clock

stub_writing:
    /* x8 is how much of the stack to copy. An unknown stack is safe only to the end of its page. */
    ldr w8, [x21, #RECIPE_STACK_BYTES]
    cbz w8, .Lsized
    ldr x1, [sp, #SITE_STACK]
    ldp x2, x3, [x19, #SLOT_STACK_START]
    cmp x1, x2
    b.lo .Lunknown_stack
    cmp x1, x3
    b.ls .Llimited
.Lunknown_stack:
    orr x3, x1, #4095
    add x3, x3, #1
.Llimited:
    sub x3, x3, x1
    cmp x8, x3
    csel x8, x8, x3, lo
    and x8, x8, #-8
.Lsized:
    /* x9 is the record's size, and x11 the next head. */
    ldr w9, [x21, #RECIPE_BYTES]
    add x9, x9, x8
    ldr x0, [x19, #SLOT_HEAD]
    add x11, x0, x9
    add x1, x19, #SLOT_TAIL
    ldar x1, [x1]
    sub x1, x11, x1
    ldp x2, x3, [x19, #SLOT_RING]
    cmp x1, x3
    b.hi .Lfull
    /* A record does not wrap. It goes on into the spare room behind the ring. */
    sub x3, x3, #1
    and x0, x0, x3
    add x0, x0, x2
    add x0, x0, x20

    ldr w1, [x21, #RECIPE_SITE]
    stp w1, w9, [x0, #RECORD_SITE]
    str x22, [x0, #RECORD_TIME]
    ldr x1, [x19, #SLOT_TASK]
    ldr x2, [x19, #SLOT_LOST]
    stp x1, x2, [x0, #RECORD_TASK]
    sub x1, x22, x25
    cmp x25, #0
    csel x1, x1, xzr, ne
    stp w26, w1, [x0, #RECORD_CPU]
    add x0, x0, #RECORD_INPUTS

    add x10, x21, #RECIPE_RANGES
.Lrange:
    ldrh w2, [x10, #RANGE_WORDS]
    cbz w2, .Lvectors
    lsl x2, x2, #3
    ldrh w3, [x10, #RANGE_BASE]
    ldr x3, [sp, x3, lsl #3]
    ldrsw x1, [x10, #RANGE_OFFSET]
    add x1, x1, x3
    add x10, x10, #RANGE_BYTES
    copy_words
    b .Lrange

.Lvectors:
    ldrh w1, [x21, #RECIPE_HAS_VECTORS]
    cbz w1, .Lstack
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    str q\number, [x0], #VECTOR_BYTES
    .endr
.Lstack:
    cbz x8, .Lcommit
    ldr x1, [sp, #SITE_STACK]
    mov x2, x8
    copy_words
.Lcommit:
    stlr x11, [x19]

stub_written:
.Ldone:
    ldp x0, x30, [sp, #FLAGS]
    msr nzcv, x0
    each_pair ldp
    add sp, sp, #FRAME_BYTES
    ret

    /* The thread waits until half of its ring is free, unless cprobe has stopped reading. */
.Lfull:
    cmp x25, #0
    csel x25, x25, x22, ne
.Lwait:
    ldr x0, [x20, #AREA_DEADLINE]
    cmp x22, x0
    b.hs .Llose
    yield
    read_clock
    ldr x0, [x19, #SLOT_HEAD]
    ldr x1, [x19, #SLOT_TAIL]
    sub x0, x0, x1
    ldr x1, [x19, #SLOT_RING_BYTES]
    cmp x1, x0, lsl #1
    b.lo .Lwait
    b .Lretry

stub_lose:
.Llose:
    str xzr, [x19, #SLOT_FRAME]
    ldp w0, w1, [x19, #SLOT_LOST]
    ldrh w2, [x21, #RECIPE_IS_SHOWN]
    add w0, w0, #1
    add w1, w1, w2
    stp w0, w1, [x19, #SLOT_LOST]
    b .Ldone

.Lno_slot:
    ldrh w2, [x21, #RECIPE_IS_SHOWN]
    add x3, x20, #AREA_UNRECORDED
1:  ldxr x0, [x3]
    add x0, x0, x2
    stxr w1, x0, [x3]
    cbnz w1, 1b
    b .Ldone
    .balign 8
stub_end:

    .section .note.GNU-stack, "", @progbits
