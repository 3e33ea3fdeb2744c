/*
 * Emits code that builds a file's path as the kernel's d_path() does, which is what /proc/PID/fd
 * shows.
 */
#include "emitter.h"

#include <linux/magic.h>

enum { MOST_PATH_STEPS = 64, PATH_STEP_COST = 250, MOST_DIGITS = 20, MOST_NAMESPACE_BYTES = 32 };
/* Older kernel headers lack this constant. */
enum { PIDFS_MAGIC = 0x50494446 };

#define DELETED " (deleted)"

/* The path is written backwards, as the walk goes up towards the root. */
struct path_walk {
    struct emitter *emitter;
    const struct path_offsets *offsets;
    struct cell dentry, mount, parent, start, root_dentry, root_mount;
    struct label again, done, fail;
};

static void read_member(const struct path_walk *walk, struct cell object, int32_t offset)
{
    put_load(walk->emitter->code, R0, object);
    emit_read_word(walk->emitter, SPACE_KERNEL, offset, sizeof(uint64_t), walk->fail);
}

static void jump_if_result(const struct path_walk *walk, unsigned test, struct cell other,
                           struct label label)
{
    put_load(walk->emitter->code, R1, other);
    put_jump_comparing(walk->emitter->code, R0, test, R1, label);
}

/* Reads the task's root directory. A task that is exiting has none. */
static void read_root(const struct path_walk *walk)
{
    struct assembly *code = walk->emitter->code;
    struct path_walk attempt = *walk;

    attempt.fail = new_label(code);
    put_store_constant(code, walk->root_mount, 0);
    put_call(code, BPF_FUNC_get_current_task);
    emit_read_word(walk->emitter, SPACE_KERNEL, walk->offsets->task_fs, sizeof(uint64_t),
                   attempt.fail);
    put_store(code, walk->parent, R0);
    read_member(&attempt, walk->parent, walk->offsets->fs_root_dentry);
    put_store(code, walk->root_dentry, R0);
    read_member(&attempt, walk->parent, walk->offsets->fs_root_mount);
    put_store(code, walk->root_mount, R0);
    put_label(code, attempt.fail);
}

static void cross_mounts(const struct path_walk *walk)
{
    struct assembly *code = walk->emitter->code;
    struct label not_root = new_label(code), inside = new_label(code);

    put_load(code, R0, walk->mount);
    jump_if_result(walk, BPF_JNE, walk->root_mount, not_root);
    put_load(code, R0, walk->dentry);
    jump_if_result(walk, BPF_JEQ, walk->root_dentry, walk->done);
    put_label(code, not_root);
    read_member(walk, walk->mount, walk->offsets->mount_root);
    jump_if_result(walk, BPF_JNE, walk->dentry, inside);
    read_member(walk, walk->mount, walk->offsets->mount_point);
    put_store(code, walk->dentry, R0);
    read_member(walk, walk->mount, walk->offsets->mount_parent);
    put_operation_with(code, BPF_ADD, R0, walk->offsets->mount_to_vfsmount);
    jump_if_result(walk, BPF_JEQ, walk->mount, walk->done);
    put_store(code, walk->mount, R0);
    put_jump(code, walk->again);
    put_label(code, inside);
}

/* Moves the start back by R9 bytes, and points R1 at it. */
static void extend_front(const struct path_walk *walk)
{
    struct assembly *code = walk->emitter->code;

    put_load(code, R1, walk->start);
    put_operation(code, BPF_SUB, R1, R9);
    put_jump_if(code, R1, BPF_JGE, PAGE_BYTES, walk->fail);
    put_store(code, walk->start, R1);
    put_operation(code, BPF_ADD, R1, R_RECORD);
    put_address(code, R1, R1, WORK_OFFSET(path));
}

static void prepend_literal(const struct path_walk *walk, const char *text)
{
    put_constant(walk->emitter->code, R9, strlen(text));
    extend_front(walk);
    for (int i = 0; text[i]; i++)
        put_store_constant(walk->emitter->code, CELL(R1, i, 1), text[i]);
}

/* Prepends R9 bytes from the address in R3. */
static void prepend_copy(const struct path_walk *walk)
{
    put_jump_if(walk->emitter->code, R9, BPF_JGE, NAME_BYTES, walk->fail);
    extend_front(walk);
    put_move(walk->emitter->code, R2, R9);
    emit_read(walk->emitter, SPACE_KERNEL, walk->fail);
}

static void prepend_name(const struct path_walk *walk, const char *before)
{
    struct assembly *code = walk->emitter->code;

    put_load(code, R0, walk->dentry);
    emit_read_word(walk->emitter, SPACE_KERNEL, walk->offsets->name_length, sizeof(uint32_t),
                   walk->fail);
    put_move(code, R9, R0);
    read_member(walk, walk->dentry, walk->offsets->name);
    put_move(code, R3, R0);
    prepend_copy(walk);
    prepend_literal(walk, before);
}

/* Reads a member of what R0 points to. */
static void follow(const struct path_walk *walk, int32_t offset)
{
    emit_read_word(walk->emitter, SPACE_KERNEL, offset, sizeof(uint64_t), walk->fail);
}

/* Prepends a string such as ":[1628]". */
static void prepend_inode_number(const struct path_walk *walk)
{
    struct assembly *code = walk->emitter->code;
    struct label again = new_label(code), done = new_label(code);

    prepend_literal(walk, "]");
    read_member(walk, walk->dentry, walk->offsets->inode);
    follow(walk, walk->offsets->inode_number);
    put_constant(code, R8, 0);
    put_constant(code, R9, 1);
    put_label(code, again);
    extend_front(walk);
    put_move(code, R2, R0);
    put_operation_with(code, BPF_MOD, R2, 10);
    put_operation_with(code, BPF_ADD, R2, '0');
    put_store(code, CELL(R1, 0, 1), R2);
    put_operation_with(code, BPF_DIV, R0, 10);
    put_jump_if(code, R0, BPF_JEQ, 0, done);
    put_operation_with(code, BPF_ADD, R8, 1);
    put_jump_if(code, R8, BPF_JLT, MOST_DIGITS, again);
    put_label(code, done);
    prepend_literal(walk, ":[");
    code->repeated += MOST_DIGITS * PATH_STEP_COST;
}

/* The name is first copied to the unused front of the buffer, to learn its length. */
static void prepend_kind_of_namespace(const struct path_walk *walk)
{
    struct assembly *code = walk->emitter->code;
    struct text_source name = {.address = walk->parent, .space = SPACE_KERNEL};

    read_member(walk, walk->dentry, walk->offsets->inode);
    follow(walk, walk->offsets->inode_private);
    follow(walk, walk->offsets->namespace_operations);
    follow(walk, walk->offsets->namespace_name);
    put_store(code, name.address, R0);
    put_constant(code, R8, MOST_NAMESPACE_BYTES);
    put_address(code, R9, R_RECORD, WORK_OFFSET(path));
    emit_read_text(walk->emitter, &name, walk->fail);
    put_move(code, R9, R0);
    put_load(code, R3, name.address);
    prepend_copy(walk);
}

static void name_file_of(const struct path_walk *walk, int32_t magic)
{
    if (magic == ANON_INODE_FS_MAGIC)
        return prepend_name(walk, "anon_inode:");
    if (magic == PIDFS_MAGIC)
        return prepend_literal(walk, "anon_inode:[pidfd]");
    prepend_inode_number(walk);
    if (magic == NSFS_MAGIC)
        prepend_kind_of_namespace(walk);
    else
        prepend_literal(walk, magic == PIPEFS_MAGIC ? "pipe" : "socket");
}

/* A BPF program cannot call a file system's d_dname(), so this imitates each implementation. */
static void name_pseudo_file(const struct path_walk *walk)
{
    static const int32_t magics[] = {PIPEFS_MAGIC, SOCKFS_MAGIC, NSFS_MAGIC, ANON_INODE_FS_MAGIC,
                                     PIDFS_MAGIC};
    struct assembly *code = walk->emitter->code;

    read_member(walk, walk->dentry, walk->offsets->super_block);
    follow(walk, walk->offsets->magic);
    put_jump_if(code, R0, BPF_JEQ, DMA_BUF_MAGIC, walk->fail);
    for (size_t i = 0; i < G_N_ELEMENTS(magics); i++) {
        struct label other = new_label(code);
        put_jump_if(code, R0, BPF_JNE, magics[i], other);
        name_file_of(walk, magics[i]);
        put_jump(code, walk->done);
        put_label(code, other);
    }
    /* The other pseudo files, such as a memfd, use simple_dname(). */
    prepend_literal(walk, DELETED);
    prepend_name(walk, "/");
    put_jump(code, walk->done);
}

/* A namespace that is bind-mounted is named by that path. */
static void jump_unless_pseudo_file(const struct path_walk *walk, struct label ordinary)
{
    struct assembly *code = walk->emitter->code;

    read_member(walk, walk->dentry, walk->offsets->operations);
    put_jump_if(code, R0, BPF_JEQ, 0, ordinary);
    follow(walk, walk->offsets->namer);
    put_jump_if(code, R0, BPF_JEQ, 0, ordinary);
    if (!walk->mount.size)
        return;
    read_member(walk, walk->mount, walk->offsets->mount_root);
    jump_if_result(walk, BPF_JEQ, walk->dentry, ordinary);
}

/* As in d_unlinked(), a dentry is deleted if it is unhashed and is not a root. */
static void mark_if_deleted(const struct path_walk *walk)
{
    struct assembly *code = walk->emitter->code;
    struct label is_linked = new_label(code);

    read_member(walk, walk->dentry, walk->offsets->hash_link);
    put_jump_if(code, R0, BPF_JNE, 0, is_linked);
    read_member(walk, walk->dentry, walk->offsets->parent);
    jump_if_result(walk, BPF_JEQ, walk->dentry, is_linked);
    prepend_literal(walk, DELETED);
    put_label(code, is_linked);
}

static void walk_to_root(struct path_walk walk)
{
    struct assembly *code = walk.emitter->code;
    struct cell end = take_temporary(walk.emitter);
    struct label has_names = walk.done;

    walk.again = new_label(code);
    walk.done = new_label(code);
    if (walk.mount.size) {
        read_root(&walk);
        mark_if_deleted(&walk);
    }
    put_load(code, R0, walk.start);
    put_store(code, end, R0);
    put_constant(code, R8, 0);

    put_label(code, walk.again);
    put_jump_if(code, R8, BPF_JGE, MOST_PATH_STEPS, walk.fail);
    put_operation_with(code, BPF_ADD, R8, 1);
    if (walk.mount.size)
        cross_mounts(&walk);
    read_member(&walk, walk.dentry, walk.offsets->parent);
    jump_if_result(&walk, BPF_JEQ, walk.dentry, walk.done);
    put_store(code, walk.parent, R0);
    prepend_name(&walk, "/");
    put_load(code, R0, walk.parent);
    put_store(code, walk.dentry, R0);
    put_jump(code, walk.again);

    put_label(code, walk.done);
    put_load(code, R0, walk.start);
    jump_if_result(&walk, BPF_JNE, end, has_names);
    prepend_literal(&walk, "/");
    code->repeated += MOST_PATH_STEPS * PATH_STEP_COST;
}

void emit_path(struct emitter *emitter, const struct path_offsets *offsets, struct cell dentry,
               struct cell mount, struct label fail)
{
    struct assembly *code = emitter->code;
    struct path_walk walk = {
        .emitter = emitter, .offsets = offsets, .dentry = dentry, .mount = mount, .fail = fail};
    struct label ordinary = new_label(code);

    walk.parent = take_temporary(emitter);
    walk.start = take_temporary(emitter);
    walk.root_dentry = take_temporary(emitter);
    walk.root_mount = take_temporary(emitter);
    walk.done = new_label(code);
    put_store_constant(code, CELL(R_RECORD, WORK_OFFSET(path) + PAGE_BYTES - 1, 1), 0);
    put_store_constant(code, walk.start, PAGE_BYTES - 1);
    jump_unless_pseudo_file(&walk, ordinary);
    name_pseudo_file(&walk);
    put_label(code, ordinary);
    walk_to_root(walk);

    /* The verifier allows this arithmetic on a pointer only after a store and a load. */
    put_label(code, walk.done);
    put_address(code, R0, R_RECORD, WORK_OFFSET(path));
    put_store(code, walk.parent, R0);
    put_load(code, R0, walk.parent);
    put_load(code, R1, walk.start);
    put_operation(code, BPF_ADD, R0, R1);
}
