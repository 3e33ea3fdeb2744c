#include "present_addresses.h"

#include "kernel/processes.h"

#include <fcntl.h>

/* Unlike process_vm_readv(), this file never waits for a page that a userfaultfd is to supply. */
bool present_memory_read(struct present_memory memory, uint64_t address, void *bytes, size_t size)
{
    if (!memory.pid)
        return core_memory_read(memory.core, address, bytes, size) == size;
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", live_thread_of(memory.pid));
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    return pread(file, bytes, size, (off_t)address) == (ssize_t)size;
}

bool present_bias(int pid, const struct target *program, uint64_t *bias, GError **error)
{
    struct binary *binary = program->image->binary;
    const struct section *text = binary_section_named(binary, ".text");
    g_autoptr(GArray) mappings = process_code(pid);

    FOR_EACH (const struct mapped_code, mapping, mappings) {
        if (text && mapping->inode == binary_file(binary)->status.st_ino &&
            text->file_offset - mapping->file_offset < mapping->end - mapping->start) {
            *bias = mapping->start + text->file_offset - mapping->file_offset - text->address;
            return true;
        }
    }
    return FAIL(error, ERROR_FAILED, "Process %d has not loaded %s.", pid, program->path);
}

/* Returns the tree with constants in place of its link addresses and its loads. */
static const struct expr *with_memory(const struct present_place *place, struct arena *trees,
                                      const struct expr *expr)
{
    if (!expr || expr->op == EXPR_CONSTANT)
        return expr;
    if (expr->op == EXPR_ADDRESS) {
        uint64_t address = place->memory.pid
                               ? place->bias + expr->value
                               : host_address(place->host, place->target, expr->value);
        return address ? expr_constant(trees, address) : expr_unknown(trees);
    }
    const struct expr *first = with_memory(place, trees, expr->a);
    uint64_t address, word = 0;

    if (expr->op != EXPR_LOAD)
        return expr_rebuild(trees, expr, first, with_memory(place, trees, expr->b),
                            with_memory(place, trees, expr->c));
    return expr_evaluate(first, &(struct machine_state){0}, &address) &&
                   present_memory_read(place->memory, address, &word, expr->value)
               ? expr_constant(trees, word)
               : expr_unknown(trees);
}

bool present_address(const struct present_place *place, const struct expr *tree, uint64_t *address)
{
    g_autoptr(Arena) trees = arena_new();
    return expr_evaluate(with_memory(place, trees, tree), &(struct machine_state){0}, address);
}
