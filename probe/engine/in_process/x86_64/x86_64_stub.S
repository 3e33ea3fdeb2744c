/*
 * The stub for x86-64. A trampoline steps over the red zone, pushes the offset of its recipe, and
 * calls stub_entry. Every register and flag is as it was afterwards.
 *
 * Throughout, %r15 is the stub's start, %r14 the area, %r13 the recipe, %rbx the thread's slot,
 * %rbp the time, and %r12 the time at which a wait began or else 0. The slot comes from the GS base,
 * which Linux leaves to programs, and which hardly any uses.
 */
#include "../stub.h"

#define WORD(index) (8 * (index))
#define SITE_STACK WORD(7)
/* These use the words of registers that x86-64 lacks. */
#define CLOCK WORD(17)
#define CPU WORD(19)
#define FRAME_BYTES WORD(FRAME_ITSELF + 1)
#define PUSHED_RECIPE (FRAME_BYTES + 16)
#define RED_ZONE 128
#define CLOCK_MONOTONIC 1
#define SYS_NANOSLEEP 35

.macro each_register do
    \do %rax, 0
    \do %rdx, 1
    \do %rcx, 2
    \do %rbx, 3
    \do %rsi, 4
    \do %rdi, 5
    \do %rbp, 6
    .irp number, 8, 9, 10, 11, 12, 13, 14, 15
    \do %r\number, \number
    .endr
.endm

.macro save register, number
    mov \register, WORD(\number)(%rsp)
.endm

.macro restore register, number
    mov WORD(\number)(%rsp), \register
.endm

.macro read_clock
    mov %rsp, SLOT_FRAME(%rbx)
    mov $CLOCK_MONOTONIC, %edi
    lea CLOCK(%rsp), %rsi
    call *DATA_CLOCK(%r15)
    imul $1000000000, CLOCK(%rsp), %rbp
    add CLOCK + 8(%rsp), %rbp
    movq $0, SLOT_FRAME(%rbx)
.endm

    .section .rodata
    .globl stub_start, stub_entry, stub_retry, stub_writing, stub_written, stub_lose
    .globl stub_lose_anew, stub_end
    .balign 16
stub_start:
.Lstart:
    .zero DATA_BYTES

stub_entry:
    pushfq
    lea -FRAME_BYTES(%rsp), %rsp
    each_register save
    cld
    lea .Lstart(%rip), %r15
    mov DATA_AREA(%r15), %r14
    cmpq $0, AREA_IS_ON(%r14)
    je .Ldone
    mov PUSHED_RECIPE(%rsp), %r13
    add %r15, %r13
    rdgsbase %rbx
    lea -AREA_SLOTS(%rbx), %rax
    sub %r14, %rax
    test $~((SLOT_COUNT - 1) * SLOT_BYTES), %rax
    jnz .Lno_slot
    lea PUSHED_RECIPE + 8 + RED_ZONE(%rsp), %rax
    mov %rax, SITE_STACK(%rsp)
    mov DATA_BIAS(%r15), %rax
    mov %rax, WORD(FRAME_BIAS)(%rsp)
    mov %rsp, WORD(FRAME_ITSELF)(%rsp)
    xor %r12d, %r12d

stub_retry:
.Lretry:
    lea CPU(%rsp), %rdi
    xor %esi, %esi
    xor %edx, %edx
    call *DATA_GETCPU(%r15)
    read_clock

stub_writing:
    /* %r8 is how much of the stack to copy. An unknown stack is safe only to the end of its page. */
    mov RECIPE_STACK_BYTES(%r13), %r8d
    test %r8d, %r8d
    jz .Lsized
    mov SITE_STACK(%rsp), %rsi
    mov SLOT_STACK_END(%rbx), %rax
    cmp SLOT_STACK_START(%rbx), %rsi
    jb .Lunknown_stack
    cmp %rax, %rsi
    jbe .Llimited
.Lunknown_stack:
    mov %rsi, %rax
    or $4095, %rax
    inc %rax
.Llimited:
    sub %rsi, %rax
    cmp %rax, %r8
    cmova %rax, %r8
    and $-8, %r8
.Lsized:
    /* %r9 is the record's size, and %r11 the next head. */
    mov RECIPE_BYTES(%r13), %r9d
    add %r8, %r9
    mov SLOT_HEAD(%rbx), %rdi
    lea (%rdi, %r9), %r11
    mov SLOT_RING_BYTES(%rbx), %rcx
    mov %r11, %rax
    sub SLOT_TAIL(%rbx), %rax
    cmp %rcx, %rax
    ja .Lfull
    /* A record does not wrap. It goes on into the spare room behind the ring. */
    dec %rcx
    and %rcx, %rdi
    add SLOT_RING(%rbx), %rdi
    add %r14, %rdi

    mov RECIPE_SITE(%r13), %eax
    mov %eax, RECORD_SITE(%rdi)
    mov %r9d, RECORD_BYTES(%rdi)
    mov %rbp, RECORD_TIME(%rdi)
    mov SLOT_TASK(%rbx), %rax
    mov %rax, RECORD_TASK(%rdi)
    mov SLOT_LOST(%rbx), %rax
    mov %rax, RECORD_LOST(%rdi)
    mov CPU(%rsp), %eax
    mov %eax, RECORD_CPU(%rdi)
    mov %rbp, %rax
    sub %r12, %rax
    test %r12, %r12
    cmovz %r12, %rax
    mov %eax, RECORD_WAITED(%rdi)
    add $RECORD_INPUTS, %rdi

    lea RECIPE_RANGES(%r13), %r10
.Lrange:
    movzwl RANGE_WORDS(%r10), %ecx
    test %ecx, %ecx
    jz .Lvectors
    movzwl RANGE_BASE(%r10), %eax
    movslq RANGE_OFFSET(%r10), %rsi
    add (%rsp, %rax, 8), %rsi
    add $RANGE_BYTES, %r10
.Lword:
    mov (%rsi), %rax
    mov %rax, (%rdi)
    add $8, %rsi
    add $8, %rdi
    dec %ecx
    jnz .Lword
    jmp .Lrange

.Lvectors:
    cmpw $0, RECIPE_HAS_VECTORS(%r13)
    je .Lstack
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movups %xmm\number, \number * VECTOR_BYTES(%rdi)
    .endr
    add $VECTOR_COUNT * VECTOR_BYTES, %rdi
.Lstack:
    test %r8d, %r8d
    jz .Lcommit
    mov SITE_STACK(%rsp), %rsi
    mov %r8, %rcx
    rep movsb
.Lcommit:
    mov %r11, SLOT_HEAD(%rbx)

stub_written:
.Ldone:
    each_register restore
    lea FRAME_BYTES(%rsp), %rsp
    popfq
    ret

    /* The thread waits until half of its ring is free, unless cprobe has stopped reading. */
.Lfull:
    test %r12, %r12
    cmovz %rbp, %r12
    movl $0, SLOT_MAY_SLEEP(%rbx)
    movl $1, SLOT_IS_WAITING(%rbx)
.Lwait:
    cmp AREA_DEADLINE(%r14), %rbp
    jae .Llose
    pause
    cmpl $0, SLOT_MAY_SLEEP(%rbx)
    je .Lawake
    movq $0, CLOCK(%rsp)
    movq $WAIT_NANOSECONDS, CLOCK + 8(%rsp)
    mov $SYS_NANOSLEEP, %eax
    lea CLOCK(%rsp), %rdi
    xor %esi, %esi
    syscall
.Lawake:
    read_clock
    mov SLOT_HEAD(%rbx), %rax
    sub SLOT_TAIL(%rbx), %rax
    add %rax, %rax
    cmp SLOT_RING_BYTES(%rbx), %rax
    ja .Lwait
    movl $0, SLOT_IS_WAITING(%rbx)
    jmp .Lretry

stub_lose_anew:
    rdgsbase %rbx
    lea .Lstart(%rip), %r13
    add PUSHED_RECIPE(%rsp), %r13
    movq $0, SLOT_FRAME(%rbx)
stub_lose:
.Llose:
    movl $0, SLOT_IS_WAITING(%rbx)
    incl SLOT_LOST(%rbx)
    movzwl RECIPE_IS_SHOWN(%r13), %eax
    add %eax, SLOT_LOST_SHOWN(%rbx)
    jmp .Ldone

.Lno_slot:
    movzwl RECIPE_IS_SHOWN(%r13), %eax
    lock add %rax, AREA_UNRECORDED(%r14)
    jmp .Ldone
stub_end:

    .section .note.GNU-stack, "", @progbits
