/* Comparing texts, and putting paths together. */
#include "emitter.h"

#include <fnmatch.h>

enum { MOST_PATH_STEPS = 64, BYTE_VALUES = 256, GLOB_STEP_COST = 16, PATH_STEP_COST = 250 };

/* Reads at most `most` bytes into the workspace, and keeps their number. */
static struct cell read_subject(struct emitter *emitter, const struct text_source *source,
                                unsigned most, struct label fail)
{
    put_constant(emitter->code, R8,
                 source->extent.is_all ? MIN(most, source->extent.most_bytes) : most);
    put_address(emitter->code, R9, R_RECORD, WORK_OFFSET(subject));
    emit_read_text(emitter, source, fail);
    return keep_result(emitter);
}

static void compare_start(struct emitter *emitter, const char *pattern, size_t length,
                          struct label differs)
{
    for (size_t at = 0, size; at < length; at += size) {
        size = (size_t)1 << (g_bit_storage(MIN(length - at, sizeof(uint64_t))) - 1);
        put_load(emitter->code, R0, CELL(R_RECORD, WORK_OFFSET(subject) + (int)at, size));
        put_constant(emitter->code, R1, bytes_number(bytes_at(pattern, length), at, size));
        put_jump_comparing(emitter->code, R0, BPF_JNE, R1, differs);
    }
}

/* Bit N of the state says that the first N parts of the glob have matched. A star is no part. */
struct glob_machine {
    uint64_t steps[BYTE_VALUES]; /* by byte: the states that it leads to */
    uint64_t stars;              /* the states that any byte keeps */
    unsigned parts;
};

static size_t part_length(const char *glob)
{
    if (*glob == '\\' && glob[1])
        return 2;
    const char *first = glob + 1 + (glob[1] == '!' || glob[1] == '^');
    const char *end = *glob == '[' && *first ? strchr(first + 1, ']') : NULL;
    return end ? (size_t)(end + 1 - glob) : 1;
}

static void build_machine(const char *glob, struct glob_machine *machine)
{
    for (; *glob; glob += part_length(glob)) {
        if (*glob == '*') {
            machine->stars |= UINT64_C(1) << machine->parts;
            continue;
        }
        g_autofree char *part = g_strndup(glob, part_length(glob));
        machine->parts++;
        for (int byte = 1; byte < BYTE_VALUES; byte++) {
            char text[] = {(char)byte, '\0'};
            machine->steps[byte] |= (uint64_t)(fnmatch(part, text, 0) == 0) << machine->parts;
        }
    }
}

static void run_glob(struct emitter *emitter, const char *glob, struct cell length, unsigned most,
                     struct label differs)
{
    struct assembly *code = emitter->code;
    struct label again = new_label(code), step = new_label(code), done = new_label(code);
    struct glob_machine machine = {0};

    build_machine(glob, &machine);
    put_control(code, R5);
    put_address(code, R5, R5,
                host_add_constant(emitter->host, bytes_at(machine.steps, sizeof(machine.steps))));
    put_constant(code, R4, machine.stars);
    put_constant(code, R8, 0);
    put_constant(code, R9, 1);
    /* The way out comes first, so that the verifier keeps no state for each turn. */
    put_label(code, again);
    put_jump_if(code, R8, BPF_JGE, (int32_t)most, done);
    put_load(code, R0, length);
    put_jump_comparing(code, R0, BPF_JGT, R8, step);
    put_jump(code, done);
    put_label(code, step);
    put_move(code, R1, R_RECORD);
    put_operation(code, BPF_ADD, R1, R8);
    put_load(code, R1, CELL(R1, WORK_OFFSET(subject), 1));
    put_operation_with(code, BPF_LSH, R1, 3);
    put_operation(code, BPF_ADD, R1, R5);
    put_load(code, R1, CELL(R1, 0, sizeof(uint64_t)));
    put_move(code, R2, R9);
    put_operation_with(code, BPF_LSH, R2, 1);
    put_operation(code, BPF_AND, R2, R1);
    put_operation(code, BPF_AND, R9, R4);
    put_operation(code, BPF_OR, R9, R2);
    put_operation_with(code, BPF_ADD, R8, 1);
    put_jump(code, again);
    put_label(code, done);
    put_store(code, length, R9);
    put_load(code, R0, length);
    put_operation_with(code, BPF_RSH, R0, (int32_t)machine.parts);
    put_jump_if(code, R0, BPF_JEQ, 0, differs);
    code->repeated += 2 * most * GLOB_STEP_COST;
}

void emit_match(struct emitter *emitter, const struct text_source *source,
                const struct text_test *test, struct label fail)
{
    struct assembly *code = emitter->code;
    struct label differs = new_label(code), done = new_label(code);
    size_t plain = test->is_glob ? strcspn(test->pattern, "*?[\\") : strlen(test->pattern);
    const char *rest = test->pattern + plain;

    if (*rest && strcmp(rest, "*") != 0) {
        unsigned most = source->extent.most_bytes;
        run_glob(emitter, test->pattern, read_subject(emitter, source, most, fail), most, differs);
    } else {
        read_subject(emitter, source, plain + 1, fail);
        put_jump_if(code, R0, *rest ? BPF_JLT : BPF_JNE, (int32_t)plain, differs);
        compare_start(emitter, test->pattern, plain, differs);
    }
    put_constant(code, R0, 1);
    put_jump(code, done);
    put_label(code, differs);
    put_constant(code, R0, 0);
    put_label(code, done);
}

/* A path is written from its end, as the walk goes up. */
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

/* A task that is exiting has none. */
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

static void prepend_name(const struct path_walk *walk)
{
    struct assembly *code = walk->emitter->code;

    put_load(code, R0, walk->dentry);
    emit_read_word(walk->emitter, SPACE_KERNEL, walk->offsets->name_length, sizeof(uint32_t),
                   walk->fail);
    put_move(code, R9, R0);
    put_jump_if(code, R9, BPF_JGE, NAME_BYTES, walk->fail);
    read_member(walk, walk->dentry, walk->offsets->name);
    put_move(code, R3, R0);
    put_load(code, R1, walk->start);
    put_operation(code, BPF_SUB, R1, R9);
    put_operation_with(code, BPF_SUB, R1, 1);
    put_jump_if(code, R1, BPF_JGE, PAGE_BYTES, walk->fail);
    put_store(code, walk->start, R1);
    put_operation(code, BPF_ADD, R1, R_RECORD);
    put_store_constant(code, CELL(R1, WORK_OFFSET(path), 1), '/');
    put_address(code, R1, R1, WORK_OFFSET(path) + 1);
    put_move(code, R2, R9);
    emit_read(walk->emitter, SPACE_KERNEL, walk->fail);
}

void emit_path(struct emitter *emitter, const struct path_offsets *offsets, struct cell dentry,
               struct cell mount, struct label fail)
{
    struct assembly *code = emitter->code;
    struct path_walk walk = {
        .emitter = emitter, .offsets = offsets, .dentry = dentry, .mount = mount, .fail = fail};
    struct label has_names = new_label(code);

    walk.parent = take_temporary(emitter);
    walk.start = take_temporary(emitter);
    walk.root_dentry = take_temporary(emitter);
    walk.root_mount = take_temporary(emitter);
    walk.again = new_label(code);
    walk.done = new_label(code);
    if (mount.size)
        read_root(&walk);
    /* With no names, it is the root. */
    put_store_constant(code, CELL(R_RECORD, WORK_OFFSET(path) + PAGE_BYTES - 2, 2), '/');
    put_store_constant(code, walk.start, PAGE_BYTES - 1);
    put_constant(code, R8, 0);

    put_label(code, walk.again);
    put_jump_if(code, R8, BPF_JGE, MOST_PATH_STEPS, fail);
    put_operation_with(code, BPF_ADD, R8, 1);
    if (mount.size)
        cross_mounts(&walk);
    read_member(&walk, dentry, offsets->parent);
    jump_if_result(&walk, BPF_JEQ, dentry, walk.done);
    put_store(code, walk.parent, R0);
    prepend_name(&walk);
    put_load(code, R0, walk.parent);
    put_store(code, dentry, R0);
    put_jump(code, walk.again);

    put_label(code, walk.done);
    put_address(code, R0, R_RECORD, WORK_OFFSET(path));
    put_store(code, walk.parent, R0);
    put_load(code, R1, walk.start);
    put_jump_if(code, R1, BPF_JNE, PAGE_BYTES - 1, has_names);
    put_operation_with(code, BPF_SUB, R1, 1);
    put_label(code, has_names);
    put_load(code, R0, walk.parent);
    put_operation(code, BPF_ADD, R0, R1);
    code->repeated += MOST_PATH_STEPS * PATH_STEP_COST;
}
