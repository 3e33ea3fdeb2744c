#include "builtins.h"

#include "dynamic_operands.h"
#include "lookups.h"
#include "operators.h"
#include "resolve/kernel_types.h"
#include "texts.h"
#include "value/value_shapes.h"

static struct operand operand_with_shape(struct arena *trees, struct shape shape)
{
    return (struct operand){.shape = arena_copy(trees, &shape, sizeof(shape))};
}

static struct operand missing_operand(struct arena *trees, const char *why)
{
    return operand_of_truth(trees, NULL, why);
}

static bool read_start_and_length(const struct evaluation *evaluation,
                                  const struct operand *operands, struct scalar *start,
                                  struct scalar *length, GError **error)
{
    if (!scalar_of_operand(evaluation, &operands[0], "an address", start, error) ||
        !scalar_of_operand(evaluation, &operands[1], "a length", length, error))
        return false;
    if (type_size(start->type) < sizeof(uint64_t))
        return FAIL(error, ERROR_FAILED, "The first operand must be a pointer or an array.");
    return !type_is_address(length->type) ||
           FAIL(error, ERROR_FAILED, "A pointer cannot be a length.");
}

static bool apply_str(const struct evaluation *evaluation, struct operand *operands, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct scalar start, length;

    if (!read_start_and_length(evaluation, operands, &start, &length, error))
        return false;
    struct shape text =
        shape_of_text(start.expr, SPACE_OWN, (struct text_extent){.most_bytes = MOST_TEXT_BYTES});
    text.length = length.expr;
    operands[0] = start.expr && length.expr
                      ? operand_with_shape(trees, text)
                      : missing_operand(trees, start.expr ? length.why : start.why);
    return true;
}

static bool apply_array(const struct evaluation *evaluation, struct operand *operands,
                        GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct scalar start, length;

    if (!read_start_and_length(evaluation, operands, &start, &length, error))
        return false;
    const struct type *element = type_is_address(start.type) ? type_target(start.type) : NULL;
    if (!type_size(element)) {
        g_autofree char *name = type_name(start.type);
        return FAIL_WITH_HINT(error, ERROR_FAILED, "Cast it, as in array((u8 *)p, n).",
                              "The size of what %s points to is not known.", name);
    }
    const char *why = start.expr ? length.why : start.why;
    const struct shape *list =
        start.expr && length.expr
            ? shape_of_elements(&evaluation->origin,
                                value_in_memory(trees, element, start.expr, NULL), length.expr,
                                &why)
            : NULL;
    operands[0] = list ? (struct operand){.shape = list} : missing_operand(trees, why);
    return true;
}

/* The count is one more than is shown if the list goes on, which marks it as truncated. */
static const struct expr *count_until_null(struct arena *trees, const struct expr *start)
{
    const struct expr *count = expr_constant(trees, MOST_COUNTED_ELEMENTS + 1);
    for (uint64_t i = MOST_COUNTED_ELEMENTS + 1; i-- > 0;) {
        const struct expr *pointer =
            expr_load(trees, expr_offset(trees, start, i * sizeof(uint64_t)), sizeof(uint64_t));
        count = expr_choose(trees, pointer, count, expr_constant(trees, i));
    }
    return count;
}

static bool apply_strv(const struct evaluation *evaluation, struct operand *operand, GError **error)
{
    enum { MOST_STRING_BYTES = 1024 };
    struct arena *trees = evaluation->origin.trees;
    struct scalar start;

    if (!scalar_of_operand(evaluation, operand, "an address", &start, error))
        return false;
    const struct type *element = type_is_address(start.type) ? type_target(start.type) : NULL;
    if (!type_is_address(element) || !type_is_character(type_target(element)))
        return FAIL_WITH_HINT(error, ERROR_FAILED, "Cast it, as in strv((char **)p).",
                              "strv() takes a list of pointers to char.");
    if (!start.expr) {
        *operand = missing_operand(trees, start.why);
        return true;
    }
    struct shape list = {
        .kind = SHAPE_LIST, .expr = start.expr, .length = count_until_null(trees, start.expr)};
    struct shape *strings = shape_new_parts(trees, &list, MOST_COUNTED_ELEMENTS);
    for (uint64_t i = 0; i < MOST_COUNTED_ELEMENTS; i++)
        strings[i] = shape_of_text(
            expr_load(trees, expr_offset(trees, start.expr, i * sizeof(uint64_t)),
                      sizeof(uint64_t)),
            SPACE_OWN, (struct text_extent){.most_bytes = MOST_STRING_BYTES, .ends_at_zero = true});
    *operand = operand_with_shape(trees, list);
    return true;
}

static bool apply_len(const struct evaluation *evaluation, struct operand *operand, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct value value = operand->value;
    struct scalar length = {.type = type_of_integer(TYPE_SIGNED, sizeof(long)),
                            .why = OPTIMIZED_OUT};

    value_see_through_borrow(trees, &value);
    struct container container = container_of_value(&evaluation->origin, value);
    if (container.kind == CONTAINER_WRAPPER) {
        operand->value = container.inner;
        return apply_len(evaluation, operand, error);
    }
    if (container.length)
        length.expr = container.length->op == EXPR_UNKNOWN ? NULL : container.length;
    else if (type_array_layout(value.type).count)
        length.expr = expr_constant(trees, type_array_layout(value.type).count);
    else
        return FAIL(error, ERROR_FAILED,
                    "len() takes an array, or a string or container that knows its length.");
    *operand = operand_of_scalar(trees, length);
    return true;
}

static bool apply_is_err(const struct evaluation *evaluation, struct operand *operand,
                         GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct scalar pointer;

    if (!scalar_of_operand(evaluation, operand, "an error", &pointer, error))
        return false;
    const struct expr *last_good = expr_constant(trees, -(uint64_t)MOST_ERRNO - 1);
    *operand = operand_of_truth(
        trees,
        pointer.expr ? expr_binary(trees, EXPR_LESS_UNSIGNED, last_good, pointer.expr) : NULL,
        pointer.why);
    return true;
}

struct offset_search {
    struct targets *targets;
    bool has_missing_member;
};

static int32_t offset_in(struct offset_search *search, const char *name, const char *path)
{
    int64_t offset = kernel_offset_of(search->targets, name, path);
    search->has_missing_member |= offset < 0;
    return (int32_t)offset;
}

/* Returns the member offsets that path() needs, or NULL if the kernel's types lack any of them. */
static const struct path_offsets *find_path_offsets(const struct evaluation *evaluation)
{
    struct offset_search search = {.targets = evaluation->targets};
    int32_t vfsmount = offset_in(&search, "mount", "mnt");
    struct path_offsets offsets = {
        .parent = offset_in(&search, "dentry", "d_parent"),
        .name = offset_in(&search, "dentry", "d_name.name"),
        .name_length = offset_in(&search, "dentry", "d_name.len"),
        .mount_root = offset_in(&search, "vfsmount", "mnt_root"),
        .mount_parent = offset_in(&search, "mount", "mnt_parent") - vfsmount,
        .mount_point = offset_in(&search, "mount", "mnt_mountpoint") - vfsmount,
        .task_fs = offset_in(&search, "task_struct", "fs"),
        .fs_root_dentry = offset_in(&search, "fs_struct", "root.dentry"),
        .fs_root_mount = offset_in(&search, "fs_struct", "root.mnt"),
        .hash_link = offset_in(&search, "dentry", "d_hash.pprev"),
        .operations = offset_in(&search, "dentry", "d_op"),
        .namer = offset_in(&search, "dentry_operations", "d_dname"),
        .super_block = offset_in(&search, "dentry", "d_sb"),
        .magic = offset_in(&search, "super_block", "s_magic"),
        .inode = offset_in(&search, "dentry", "d_inode"),
        .inode_number = offset_in(&search, "inode", "i_ino"),
        .inode_private = offset_in(&search, "inode", "i_private"),
        .namespace_operations = offset_in(&search, "ns_common", "ops"),
        .namespace_name = offset_in(&search, "proc_ns_operations", "name"),
        .mount_to_vfsmount = vfsmount};
    return search.has_missing_member
               ? NULL
               : arena_copy(evaluation->origin.trees, &offsets, sizeof(offsets));
}

/* Returns NULL if there is no such member, or if it cannot be read. */
static const struct expr *read_at(struct arena *trees, struct value value, const char *path)
{
    const char *why;
    return value_at_path(trees, &value, path) ? value_read(trees, &value, &why) : NULL;
}

static bool apply_path(const struct evaluation *evaluation, struct operand *operand, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    struct value object = operand->value;
    const char *why = OPTIMIZED_OUT;

    if (type_is_address(object.type))
        value_first_element(trees, &object, NULL);
    if (type_goes_by(object.type, "file"))
        value_at_path(trees, &object, "f_path");
    bool has_mount = type_goes_by(object.type, "path");
    struct value dentry = object;
    const struct path_offsets *offsets = find_path_offsets(evaluation);

    if (has_mount && value_at_path(trees, &dentry, "dentry"))
        value_first_element(trees, &dentry, NULL);
    if (!type_goes_by(dentry.type, "dentry") || !offsets) {
        g_autofree char *name = type_name(operand->value.type);
        return FAIL(error, ERROR_FAILED,
                    "path() takes the kernel's struct file, path or dentry, not %s.", name);
    }
    struct expr path = {.op = EXPR_PATH,
                        .offsets = offsets,
                        .a = value_address(trees, &dentry, &why),
                        .b = has_mount ? read_at(trees, object, "mnt") : NULL};
    struct text_extent extent = {.most_bytes = MOST_TEXT_BYTES, .ends_at_zero = true};
    if (!path.a || (has_mount && !path.b))
        *operand = missing_operand(trees, why);
    else
        *operand =
            operand_with_shape(trees, shape_of_text(expr_of(trees, path), SPACE_KERNEL, extent));
    return true;
}

bool apply_function(const struct evaluation *evaluation, const char *name,
                    struct operand operands[static 2], GError **error)
{
    if (strcmp(name, "str") == 0)
        return apply_str(evaluation, operands, error);
    if (strcmp(name, "array") == 0)
        return apply_array(evaluation, operands, error);
    if (strcmp(name, "strv") == 0)
        return apply_strv(evaluation, operands, error);
    if (strcmp(name, "dynamic") == 0)
        return apply_dynamic(evaluation, operands, error);
    if (strcmp(name, "exists") == 0)
        return apply_exists(evaluation, operands, error);
    if (strcmp(name, "len") == 0)
        return apply_len(evaluation, operands, error);
    if (strcmp(name, "IS_ERR") == 0)
        return apply_is_err(evaluation, operands, error);
    return apply_path(evaluation, operands, error);
}

static bool enter_designated(struct arena *trees, struct value *object, const struct syntax *member,
                             GError **error)
{
    bool is_index = member->kind == SYNTAX_INDEX && member->parts[1]->kind == SYNTAX_NUMBER;
    if (member->kind != SYNTAX_NAME && member->kind != SYNTAX_MEMBER && !is_index)
        return FAIL(error, ERROR_FAILED, "The last operand must name a member.");
    if (member->kind != SYNTAX_NAME && !enter_designated(trees, object, member->parts[0], error))
        return false;
    return is_index ? value_index(trees, object, (int64_t)member->parts[1]->number, error)
                    : value_member(trees, object, member->word, NULL, error);
}

bool find_designated_member(struct arena *trees, const struct type *type,
                            const struct syntax *member, const struct type **member_type,
                            int64_t *offset, GError **error)
{
    struct value object = value_in_memory(trees, type, expr_constant(trees, 0), NULL);
    const char *why;

    if (!enter_designated(trees, &object, member, error))
        return false;
    const struct expr *address = value_address(trees, &object, &why);
    if (!address || address->op != EXPR_CONSTANT || object.bit_size)
        return FAIL(error, ERROR_FAILED, "That member has no fixed byte offset in its structure.");
    *member_type = object.type;
    *offset = (int64_t)address->value;
    return true;
}

bool apply_container_of(const struct evaluation *evaluation, struct operand *pointer,
                        const struct type *type, const struct syntax *member, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct type *member_type;
    struct scalar address;
    int64_t offset;

    if (!scalar_of_operand(evaluation, pointer, "an address", &address, error) ||
        !find_designated_member(trees, type, member, &member_type, &offset, error))
        return false;
    address.type = type_pointer_to(trees, type);
    address.expr = address.expr ? expr_offset(trees, address.expr, -offset) : NULL;
    *pointer = operand_of_scalar(trees, address);
    return true;
}
