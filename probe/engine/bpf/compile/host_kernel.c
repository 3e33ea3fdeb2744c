#include "host_kernel.h"

#include "binary/symbols.h"
#include "kernel/running_kernel.h"
#include "map_layouts.h"
#include "resolve/kernel_types.h"

int32_t host_offset(struct host *host, enum kernel_member member)
{
    static const struct {
        const char *type, *path;
    } members[] = {
        [TASK_UPROBE_STATE] = {.type = "task_struct", .path = "utask"},
        [TASK_THREAD_POINTER] = {.type = "task_struct"},
        [TASK_STACK] = {.type = "task_struct", .path = "stack"},
        [TASK_MEMORY] = {.type = "task_struct", .path = "mm"},
        [TASK_COMPAT_FLAGS] = {.type = "task_struct"},
        [TASK_FLAGS] = {.type = "task_struct", .path = "flags"},
        [TASK_THREAD_ID] = {.type = "task_struct", .path = "pid"},
        [TASK_EXEC_COUNT] = {.type = "task_struct", .path = "self_exec_id"},
        [MEMORY_STACK_START] = {.type = "mm_struct", .path = "start_stack"},
        [MEMORY_FORK_COUNTER] = {.type = "mm_struct", .path = "write_protect_seq.sequence"},
        [UPROBE_STATE_DEPTH] = {.type = "uprobe_task", .path = "depth"},
        [UPROBE_STATE_DISPATCH] = {.type = "uprobe_task", .path = "vaddr"},
        [DISPATCH_PROBE] = {.type = "uprobe_dispatch_data", .path = "tu"},
        [DISPATCH_ADDRESS] = {.type = "uprobe_dispatch_data", .path = "bp_addr"},
        [PROBE_FILE_OFFSET] = {.type = "trace_uprobe", .path = "offset"},
        [MEMORY_PROGRAM_FILE] = {.type = "mm_struct", .path = "exe_file"},
        [MAPPING_MEMORY] = {.type = "vm_area_struct", .path = "vm_mm"},
        [MAPPING_FLAGS] = {.type = "vm_area_struct", .path = "vm_flags"},
        [MAPPING_FILE] = {.type = "vm_area_struct", .path = "vm_file"},
        [MAPPING_USERFAULTFD] = {.type = "vm_area_struct", .path = "vm_userfaultfd_ctx.ctx"},
        [FILE_INODE] = {.type = "file", .path = "f_inode"},
        [INODE_FILE_SYSTEM] = {.type = "inode", .path = "i_sb"},
        [FILE_SYSTEM_MAGIC] = {.type = "super_block", .path = "s_magic"},
    };
    if (!host->offsets[member]) {
        const char *path = member == TASK_COMPAT_FLAGS ? system_call_registers.compat_member : members[member].path ?: host->arch->thread_storage.pointer_member;
        int64_t offset = kernel_offset_of(host->targets, members[member].type, path);
        host->offsets[member] = offset < 0 ? -1 : offset + 1;
    }
    return host->offsets[member] < 0 ? -1 : (int32_t)host->offsets[member] - 1;
}

bool host_can_identify_uprobes(struct host *host)
{
    return (host_offset(host, TASK_UPROBE_STATE) | host_offset(host, UPROBE_STATE_DISPATCH) |
            host_offset(host, DISPATCH_PROBE) | host_offset(host, DISPATCH_ADDRESS) |
            host_offset(host, PROBE_FILE_OFFSET)) >= 0;
}

uint64_t host_address(struct host *host, const struct target *target, uint64_t address)
{
    struct binary *binary = target->image->binary;

    /* A kernel that is known only from /proc/kallsyms has its run-time addresses already. */
    if (!binary_file(binary)->elf)
        return binary_hides_addresses(binary) ? 0 : address;
    if (target->module) {
        const struct section *section = binary_section_at(binary, address);
        uint64_t start = section ? running_module_section(target->module, section->name) : 0;
        return start ? start + address - section->address : 0;
    }
    if (!host->has_text_address)
        host->text_address = running_kernel_text_address();
    host->has_text_address = true;
    return host->text_address ? address - symbol_address(binary, "_stext") + host->text_address : 0;
}

int32_t host_add_constant(struct host *host, struct bytes bytes)
{
    GByteArray *all = host->constants;
    const uint8_t *earlier = all->len ? memmem(all->data, all->len, bytes.data, bytes.size) : NULL;
    size_t offset = earlier && (earlier - all->data) % sizeof(uint64_t) == 0
                        ? (size_t)(earlier - all->data)
                        : all->len;

    if (offset == all->len)
        g_byte_array_append(all, bytes.data, bytes.size);
    return (int32_t)(sizeof(struct control) + offset);
}
