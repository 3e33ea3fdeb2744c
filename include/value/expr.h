/*
 * An expression tree computes a 64-bit value from registers and memory. It is what a DWARF
 * expression becomes once its stack is eliminated. The constructors simplify, so equal values tend
 * to have equal trees.
 */
#pragma once

#include "base/arena.h"
#include "base/bytes.h"

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

/* This stands for any vector register. No instruction is known to leave those alone. */
#define VECTOR_REGISTERS_BIT REGISTER_BIT(63)

enum expr_op {
    EXPR_CONSTANT, /* value */
    EXPR_REGISTER, /* number `value` */
    EXPR_VECTOR,   /* word `width` of vector register `value`, which only some probes can read */
    EXPR_ADDRESS,  /* the run-time address of link address `value` */
    EXPR_LOAD,     /* `value` bytes at a, zero-extended */
    EXPR_BITS,     /* `width` bits of a from bit `value`, zero-extended */
    EXPR_SIGNED,   /* the low `width` bits of a, sign-extended */
    EXPR_CHOOSE,   /* a ? b : c */
    EXPR_ADD,
    EXPR_SUBTRACT,
    EXPR_MULTIPLY,
    EXPR_DIVIDE,
    EXPR_DIVIDE_UNSIGNED,
    EXPR_MODULO,
    EXPR_MODULO_UNSIGNED,
    EXPR_AND,
    EXPR_OR,
    EXPR_XOR,
    EXPR_SHIFT_LEFT,
    EXPR_SHIFT_RIGHT,
    EXPR_SHIFT_RIGHT_SIGNED,
    EXPR_EQUAL,
    EXPR_LESS,
    EXPR_LESS_UNSIGNED,
    /*
     * Logical AND and OR give 0 or 1. They have a value if one operand decides the result, even if
     * the other is unknown.
     */
    EXPR_BOTH,
    EXPR_EITHER,
    EXPR_UNKNOWN, /* has no value */
    EXPR_CONTEXT, /* enum context `value` */
    EXPR_SAVED,   /* a, as it was when this call of the function began */
    EXPR_PASSED,  /* a parameter as passed; expr_settle() turns it into EXPR_SAVED */
    EXPR_MATCH,   /* whether the string at a (of b bytes, if b is set) passes `test` */
    EXPR_PATH,    /* the address of the path of dentry a (below vfsmount b, if b is set) */
    EXPR_FIELD,   /* the recorded event's field `name`; a string for a match in SPACE_RECORD */
    /* The next three run `walk` from a. See walk.h. */
    EXPR_LISTED,        /* word number `width` of its listing */
    EXPR_FOUND,         /* the address of the element that it wants, which has the key b */
    EXPR_DIGEST,        /* a hash of the addresses of its first b elements */
    EXPR_WALK_VARIABLE, /* in a walk's rules, the variable `value` */
};

/* The values that a probe has besides registers and memory. */
enum context {
    CONTEXT_PID,
    CONTEXT_TID,
    CONTEXT_CPU,
    CONTEXT_TIME,
    CONTEXT_COMM,  /* the address of the task's name */
    CONTEXT_EVENT, /* the address of a tracepoint's or an existing event's record */
    CONTEXT_TASK,
    CONTEXT_THREAD_POINTER,
    CONTEXT_USER_REGISTERS, /* the address of those that the kernel has saved for the task */
    CONTEXT_COOKIE,         /* the BPF cookie, which identifies the function that a hook fired in */
    CONTEXT_CALL, /* an address that the kernel gives to both ends of a call, and to no other open
                     call */
    CONTEXT_OPENING,     /* the address of what a span's opening hit saved; see carried_values.h */
    CONTEXT_OBJECT,      /* the address of a struct object_block; see object_probes.h */
    CONTEXT_SYSTEM_CALL, /* the number of the current system call */
    CONTEXT_FUNCTION_NAME,    /* stands for the name of the site's function, which no probe reads */
    CONTEXT_SYSTEM_CALL_NAME, /* the address of its name */
    CONTEXT_IN_INTERRUPT,     /* in a hook, 1 if it runs on an interrupt's stack */
    CONTEXT_INTERRUPT_LEVEL,  /* in the kernel, 0 in a task's own context, and more in an interrupt
                               */
    CONTEXT_COUNT,
};

/* The CPU of a hit in a thread that cannot tell its own. */
enum { UNKNOWN_CPU = INT_MAX };

/* The interrupt level of a softirq. Any higher level is in a hardware interrupt. */
enum { SOFTIRQ_LEVEL = 1 << 8 };

/* Whose memory a load reads. */
enum address_space {
    SPACE_OWN,  /* that of the probed code */
    SPACE_USER, /* the current task's, even from the kernel */
    SPACE_KERNEL,
    SPACE_RECORD, /* what an engine has recorded of this hit */
};

/* The limits on a string's length. */
struct text_extent {
    unsigned most_bytes;
    bool ends_at_zero;
    bool is_all; /* it cannot be longer, so reaching `most_bytes` is not truncation */
};

struct text_test {
    struct text_extent extent;
    const char *pattern;
    unsigned inner_zeros; /* the number of zero bytes in the pattern; a glob has none */
    bool is_glob;
};

/*
 * The offsets of the kernel struct members that a path is built from. Those in struct mount are
 * relative to its embedded vfsmount.
 */
struct path_offsets {
    int32_t parent, name, name_length;
    int32_t mount_root, mount_parent, mount_point, mount_to_vfsmount;
    int32_t task_fs, fs_root_dentry, fs_root_mount;
    /* These identify a file that was deleted, or that is in no directory. */
    int32_t hash_link, operations, namer, super_block, magic;
    int32_t inode, inode_number, inode_private, namespace_operations, namespace_name;
};

struct expr {
    enum expr_op op : 8;
    enum address_space space : 8; /* of a load or a match */
    uint8_t width;
    uint16_t size; /* nodes in the tree, saturating: shared subtrees can make it huge */
    union {
        uint64_t value;
        const char *name; /* interned */
        const struct text_test *test;
        const struct path_offsets *offsets;
        const struct walk *walk;
    };
    const struct expr *a, *b, *c;
};

const struct expr *expr_constant(struct arena *trees, uint64_t value);
const struct expr *expr_register(struct arena *trees, unsigned number);
const struct expr *expr_vector(struct arena *trees, unsigned number, unsigned word);
const struct expr *expr_address(struct arena *trees, uint64_t link_address);
const struct expr *expr_load(struct arena *trees, const struct expr *address, unsigned size);
const struct expr *expr_bits(struct arena *trees, const struct expr *a, unsigned from,
                             unsigned width);
const struct expr *expr_signed(struct arena *trees, const struct expr *a, unsigned width);
const struct expr *expr_offset(struct arena *trees, const struct expr *a, uint64_t offset);
const struct expr *expr_binary(struct arena *trees, enum expr_op op, const struct expr *a,
                               const struct expr *b);
const struct expr *expr_choose(struct arena *trees, const struct expr *condition,
                               const struct expr *then, const struct expr *otherwise);
const struct expr *expr_load_in(struct arena *trees, enum address_space space,
                                const struct expr *address, unsigned size);
const struct expr *expr_context(struct arena *trees, enum context context);
const struct expr *expr_field(struct arena *trees, const char *name);
const struct expr *expr_unknown(struct arena *trees);
const struct expr *expr_not(struct arena *trees, const struct expr *a);
/* Creates any node exactly as it is given, without simplifying it. */
const struct expr *expr_of(struct arena *trees, struct expr node);
/* Returns a node like `model` with other operands. */
const struct expr *expr_rebuild(struct arena *trees, const struct expr *model, const struct expr *a,
                                const struct expr *b, const struct expr *c);
/*
 * Returns the tree with its outermost loads made from user memory. Their addresses are unchanged.
 */
const struct expr *expr_in_user_space(struct arena *trees, const struct expr *expr);

/* Returns the simplest tree that has the same low `width` bits. */
const struct expr *expr_low_bits(const struct expr *expr, unsigned width);
/* Splits "a + constant" into a and the constant. Any other tree has an offset of 0. */
const struct expr *expr_base(const struct expr *expr, int64_t *offset);
bool expr_equal(const struct expr *a, const struct expr *b);
bool expr_contains(const struct expr *expr, enum expr_op op);
/* Whether evaluating the tree must fail. One that is unknown only under a condition need not. */
bool expr_is_never_known(const struct expr *expr);
bool expr_has_walk(const struct expr *expr);
bool expr_uses_context(const struct expr *expr, enum context context);
/* Returns the REGISTER_BITs of the registers that the tree reads, leaving out saved values. */
uint64_t expr_registers(const struct expr *expr);

/* A string to be matched. It need not end in a zero byte. */
struct text_subject {
    struct bytes bytes;
    bool is_cut;
};

struct field_content {
    uint64_t number;
    struct text_subject text;
};

struct machine_state {
    const uint64_t *registers;
    uint64_t known_registers; /* REGISTER_BITs */
    uint64_t bias;            /* run-time address minus link address */
    const uint8_t *memory;
    uint64_t memory_address, memory_size;
    /* Returns other memory, from an address onwards. It may be NULL. */
    struct bytes (*read_elsewhere)(const void *event, uint64_t address);
    const uint64_t *contexts; /* the values before CONTEXT_COMM; or NULL if none is known */
    const char *comm;
    /* Reads an EXPR_FIELD, and may be NULL. It fails if the event lacks the field or its value. */
    bool (*read_field)(const void *event, const char *name, struct field_content *content);
    const void *event;
};

/* Returns the known memory from an address onwards, which may be empty. */
struct bytes machine_memory_at(const struct machine_state *state, uint64_t address);

/* Returns false if the tree needs an unknown value, or divides by zero. */
bool expr_evaluate(const struct expr *expr, const struct machine_state *state, uint64_t *result);
