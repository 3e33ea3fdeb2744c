#include "symbolizer.h"

#include "binary/code.h"
#include "dwarf/frames.h"
#include "dwarf/instances.h"
#include "kernel/processes.h"
#include "kernel/running_kernel.h"
#include "perf_maps.h"
#include "resolve/recorded_processes.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct mapped_file {
    struct image *image; /* or NULL */
    GHashTable *code;    /* by file offset */
    const char *path;
};

struct symbolizer {
    struct targets *targets;
    struct image *kallsyms, *vdso;
    GHashTable *kernel_code, *kernel_functions, *kernel_labels; /* by address */
    GHashTable *files; /* by build id or path, both interned */
    struct perf_maps *perf_maps;
    GHashTable *generated_code; /* by the map and the name, as one interned text */
    const char *rewritten_file;
    const struct located_code *no_code;
    GPtrArray *owned;
};

static void free_code(void *code)
{
    g_clear_pointer(&((struct located_code *)code)->levels, g_array_unref);
    g_free(code);
}

static void free_file(void *file)
{
    g_hash_table_unref(((struct mapped_file *)file)->code);
    g_free(file);
}

struct symbolizer *symbolizer_new(struct targets *targets)
{
    struct symbolizer *symbolizer = g_new0(struct symbolizer, 1);
    symbolizer->targets = targets;
    symbolizer->kernel_code = g_hash_table_new(NULL, NULL);
    symbolizer->kernel_functions = g_hash_table_new(NULL, NULL);
    symbolizer->kernel_labels = g_hash_table_new(NULL, NULL);
    symbolizer->files = g_hash_table_new_full(NULL, NULL, NULL, free_file);
    symbolizer->perf_maps = perf_maps_new(targets_recorded_pids(targets));
    symbolizer->generated_code = g_hash_table_new(NULL, NULL);
    symbolizer->owned = g_ptr_array_new_with_free_func(free_code);
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    g_hash_table_unref(symbolizer->kernel_code);
    g_hash_table_unref(symbolizer->kernel_functions);
    g_hash_table_unref(symbolizer->kernel_labels);
    g_hash_table_unref(symbolizer->files);
    perf_maps_free(symbolizer->perf_maps);
    g_hash_table_unref(symbolizer->generated_code);
    g_ptr_array_unref(symbolizer->owned);
    image_free(symbolizer->kallsyms);
    image_free(symbolizer->vdso);
    g_free(symbolizer);
}

/* Returns NULL if the file has changed. The names are copied, because it may change later. */
static GArray *levels_at(struct image *image, uint64_t address)
{
    if (!image || image_has_changed(image))
        return NULL;
    g_autoptr(GArray) levels = code_frames_at(image, address);
    FOR_EACH (struct code_frame, level, levels) {
        level->function = g_intern_string(level->function);
        level->file = g_intern_string(level->file);
    }
    return image_has_changed(image) ? NULL : g_steal_pointer(&levels);
}

/* If `image` is NULL, at most the code's name is known. */
static struct located_code *new_code(struct symbolizer *symbolizer, const char *object,
                                     struct image *image, uint64_t address, const char *name)
{
    struct located_code *code = g_new(struct located_code, 1);
    *code = (struct located_code){.unnamed = {.function = g_intern_string(name)},
                                  .object = g_intern_string(object),
                                  .image = image,
                                  .address = address};
    g_ptr_array_add(symbolizer->owned, code);
    return code;
}

const GArray *located_code_levels(const struct located_code *code)
{
    if (!code->levels)
        ((struct located_code *)code)->levels =
            levels_at(code->image, code->address)
                ?: g_array_append_val(ARRAY_OF(struct code_frame), code->unnamed);
    return code->levels;
}

/* Whether the code saves the frame pointer, and then points it at the saved copy. */
static bool sets_frame_pointer(const struct arch *arch, const struct code *code)
{
    uint64_t stack = REGISTER_BIT(arch->stack_pointer), frame = REGISTER_BIT(arch->frame_pointer);
    bool pushes = arch->link_register < 0, has_saved = false;

    FOR_EACH (struct instruction, at, code->instructions) {
        if (has_saved && at->reads == stack && at->writes == frame && !(pushes && at->slot_size))
            return true;
        if (at->writes & stack || !pushes)
            has_saved = at->reads & frame && at->reads & stack;
    }
    return false;
}

/* The functions of arm64's vDSO are like this. Signing the return address both reads and writes it.
 */
static bool is_leaf_without_frame(const struct arch *arch, const struct code *code)
{
    if (arch->link_register < 0 || !code->is_complete)
        return false;
    FOR_EACH (struct instruction, at, code->instructions) {
        if (at->flow == FLOW_CALL || at->writes & REGISTER_BIT(arch->stack_pointer) ||
            at->writes & ~at->reads & REGISTER_BIT(arch->link_register))
            return false;
    }
    return true;
}

static struct code_traits traits_at(struct binary *binary, uint64_t address)
{
    g_autoptr(Code) code = code_around(binary, address, NULL);
    const struct instruction *last = code ? code_before(code, address) : NULL;
    uint64_t end = last ? last->address + last->size : 0;

    return (struct code_traits){
        .may_end_call = end <= address || (last->flow == FLOW_CALL && end == address + 1),
        .keeps_frame_pointer = code && sets_frame_pointer(binary_arch(binary), code),
        .has_no_frame = code && is_leaf_without_frame(binary_arch(binary), code)};
}

struct code_traits located_code_traits(const struct located_code *code)
{
    struct located_code *own = (struct located_code *)code;
    if (!code->image)
        return (struct code_traits){.may_end_call = true,
                                    .keeps_frame_pointer = code->is_generated};
    if (!code->was_decoded)
        own->traits = traits_at(code->image->binary, code->address);
    own->was_decoded = true;
    return code->traits;
}

struct binary *symbolizer_kallsyms(struct symbolizer *symbolizer)
{
    if (!symbolizer->kallsyms)
        symbolizer->kallsyms = image_from_symbol_list(
            "/proc/kallsyms", targets_kallsyms(symbolizer->targets), arch_of_host());
    return symbolizer->kallsyms->binary;
}

static struct image *kernel_image(struct symbolizer *symbolizer, const char *module)
{
    const struct target *target = targets_get(
        symbolizer->targets,
        (struct target_request){.kind = module ? BINARY_MODULE : BINARY_KERNEL, .name = module},
        NULL);
    if (target)
        image_pin(target->image);
    return target ? target->image : NULL;
}

bool symbolizer_sees_kernel(struct symbolizer *symbolizer)
{
    return (int64_t)symbol_address(symbolizer_kallsyms(symbolizer), "_stext") < 0;
}

uint64_t symbolizer_kernel_slide(struct symbolizer *symbolizer)
{
    struct image *image = kernel_image(symbolizer, NULL);
    uint64_t running = symbol_address(symbolizer_kallsyms(symbolizer), "_stext");
    return image && symbolizer_sees_kernel(symbolizer)
               ? running - symbol_address(image->binary, "_stext")
               : SLIDE_UNKNOWN;
}

const struct symbol *symbolizer_kernel_function(struct symbolizer *symbolizer, uint64_t address)
{
    struct binary *kallsyms = symbolizer_kallsyms(symbolizer);
    const struct symbol *symbol =
        binary_is_code(kallsyms, address) ? symbol_at(kallsyms, address) : NULL;
    /* kallsyms has no sizes. Unlisted code, such as a trampoline, is far from any symbol. */
    return symbol && symbol->type == SYMBOL_FUNCTION && address - symbol->address < 1 << 20 ? symbol
                                                                                            : NULL;
}

char *symbolizer_kernel_symbol(struct symbolizer *symbolizer, uint64_t address)
{
    const struct symbol *symbol = symbolizer_kernel_function(symbolizer, address);
    if (symbol && symbol->address != address)
        return g_strdup_printf("%s+%#" PRIx64, symbol->name, address - symbol->address);
    /* Data has no known size, so only its very start is named. */
    symbol = symbol ?: address ? symbol_at(symbolizer_kallsyms(symbolizer), address) : NULL;
    return symbol && symbol->address == address && (int64_t)address < 0 ? g_strdup(symbol->name)
                                                                        : NULL;
}

struct located_code *symbolizer_named_code(struct symbolizer *symbolizer, const char *module,
                                           const char *name, uint64_t offset)
{
    struct image *image = name ? kernel_image(symbolizer, module) : NULL;
    unsigned count = 0;
    const struct symbol *symbol = image ? symbol_named(image->binary, name, &count) : NULL;
    return new_code(symbolizer, name ? module ?: "vmlinux" : NULL, count == 1 ? image : NULL,
                    count == 1 ? symbol->address + offset : 0, name);
}

static struct located_code *locate_kernel_code(struct symbolizer *symbolizer, uint64_t address)
{
    struct image *image = kernel_image(symbolizer, NULL);
    uint64_t slide = symbolizer_kernel_slide(symbolizer);
    if (slide != SLIDE_UNKNOWN && binary_is_code(image->binary, address - slide))
        return new_code(symbolizer, "vmlinux", image, address - slide, NULL);

    const struct symbol *symbol = symbolizer_kernel_function(symbolizer, address);
    if (!symbol)
        return new_code(symbolizer, NULL, NULL, 0, NULL);
    g_autofree char *module =
        kallsyms_module_at(targets_kallsyms(symbolizer->targets), symbol->address);
    return symbolizer_named_code(symbolizer, module, symbol->name, address - symbol->address);
}

const struct located_code *symbolizer_kernel_code(struct symbolizer *symbolizer, uint64_t address)
{
    const struct located_code *code = g_hash_table_lookup(symbolizer->kernel_code, KEY(address));
    if (!code)
        g_hash_table_insert(symbolizer->kernel_code, KEY(address),
                            (void *)(code = locate_kernel_code(symbolizer, address)));
    return code;
}

const struct instance *located_function(const struct located_code *code)
{
    struct image *image = code->image;
    g_autoptr(GPtrArray) chain =
        image ? instances_at(image->source, entry_past_padding(image->info, code->address)) : NULL;
    return chain && chain->len ? chain->pdata[chain->len - 1] : NULL;
}

const struct located_code *symbolizer_kernel_function_code(struct symbolizer *symbolizer,
                                                           uint64_t address)
{
    struct located_code *code = g_hash_table_lookup(symbolizer->kernel_functions, KEY(address));
    if (code)
        return code;
    code = locate_kernel_code(symbolizer, address);
    const struct instance *function = located_function(code);
    const struct symbol *symbol = symbolizer_kernel_function(symbolizer, address);
    g_autofree char *stem =
        symbol ? g_strndup(symbol->name, symbol_stem_length(symbol->name)) : NULL;
    struct position declared = instance_declaration(function);
    struct code_frame level = {.function = g_intern_string(function ? function->name : stem),
                               .file = declared.file ? g_intern_string(declared.file->name) : NULL,
                               .line = declared.line};

    code->levels = g_array_append_val(ARRAY_OF(struct code_frame), level);
    g_hash_table_insert(symbolizer->kernel_functions, KEY(address), code);
    return code;
}

/* Every 64-bit process has the same vDSO, so cprobe reads its own. */
static struct image *open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    if (!header ||
        write(fd, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize) < 0)
        return NULL;
    return image_open(path, &(struct debug_search){.local_only = true}, NULL);
}

static bool is_file_of(const struct target *target, const char *path)
{
    const struct stat *own = &binary_file(target->image->binary)->status;
    struct stat status;
    return stat(path, &status) == 0 && status.st_ino == own->st_ino &&
           status.st_size == own->st_size;
}

static struct image *open_mapped(struct symbolizer *symbolizer, const struct task *task,
                                 const struct mapping *mapping)
{
    if (strcmp(mapping->path, "[vdso]") == 0)
        return symbolizer->vdso = symbolizer->vdso ?: open_vdso();
    if (*mapping->path != '/')
        return NULL;
    /* A file that is already open was read before it could be replaced. */
    const struct target *known = targets_program_of_build(symbolizer->targets, mapping->build_id);
    if (known)
        return known->image;
    /* While the process lives, /proc also reaches a deleted file or one in a container. */
    g_autofree char *through_process = process_file_link(task->pid, mapping->start, mapping->end);
    const char *paths[] = {mapping->path, through_process};
    bool is_alive = g_file_test(through_process, G_FILE_TEST_EXISTS);

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        const struct target *target =
            targets_get(symbolizer->targets,
                        (struct target_request){.kind = BINARY_PROGRAM, .name = paths[i]}, NULL);
        bool is_same =
            target && (mapping->build_id ? g_strcmp0(binary_build_id(target->image->binary),
                                                     mapping->build_id) == 0
                                         : !is_alive || is_file_of(target, through_process));
        if (is_same)
            return target->image;
    }
    return NULL;
}

static void drop_image(void *key, void *code, void *unused)
{
    ((struct located_code *)code)->image = NULL;
}

static void drop_if_changed(void *key, void *data, void *symbolizer)
{
    struct mapped_file *file = data;
    if (!file->image || !image_has_changed(file->image))
        return;
    file->image = NULL;
    g_hash_table_foreach(file->code, drop_image, NULL);
    ((struct symbolizer *)symbolizer)->rewritten_file = file->path;
}

static struct mapped_file *file_of(struct symbolizer *symbolizer, const struct task *task,
                                   const struct mapping *mapping)
{
    const char *key = mapping->build_id ?: mapping->identity ?: mapping->path;
    struct mapped_file *file = g_hash_table_lookup(symbolizer->files, key);
    if (!file) {
        file = g_new(struct mapped_file, 1);
        *file = (struct mapped_file){.image = open_mapped(symbolizer, task, mapping),
                                     .code = g_hash_table_new(NULL, NULL),
                                     .path = mapping->path};
        g_hash_table_insert(symbolizer->files, (void *)key, file);
        if (file->image)
            image_pin(file->image);
        drop_if_changed(NULL, file, symbolizer);
    }
    return file;
}

void symbolizer_check_files(struct symbolizer *symbolizer)
{
    g_hash_table_foreach(symbolizer->files, drop_if_changed, symbolizer);
}

const char *symbolizer_rewritten_file(const struct symbolizer *symbolizer)
{
    return symbolizer->rewritten_file;
}

/* Returns the mapped file and sets the link address, or NULL if the file is gone or replaced. */
static struct image *user_image(struct symbolizer *symbolizer, const struct task *task,
                                const struct mapping *mapping, uint64_t address,
                                uint64_t *link_address)
{
    struct image *image = file_of(symbolizer, task, mapping)->image;
    return image && binary_address_of_offset(image->binary,
                                             address - mapping->start + mapping->file_offset,
                                             link_address)
               ? image
               : NULL;
}

/*
 * A signal handler returns to the first instruction of this code, without a call. The lookup is for
 * the byte before a return address, which here belongs to no function.
 */
static void name_signal_frame(struct located_code *code)
{
    code->unnamed.function = g_intern_string("[signal frame]");
    code->levels = g_array_append_val(ARRAY_OF(struct code_frame), code->unnamed);
}

/* These are the kernel's names for memory that has no file of its own. */
static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon", "/memfd:", "/dev/zero", "/anon_hugepage",
                                           "/SYSV"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_str_has_prefix(path, prefixes[i]))
            return true;
    }
    return *path != '/';
}

static const struct located_code *named_generated_code(struct symbolizer *symbolizer,
                                                       const struct generated_code *generated)
{
    g_autofree char *text = g_strconcat(generated->map, " ", generated->name, NULL);
    const char *key = g_intern_string(text);
    struct located_code *code = g_hash_table_lookup(symbolizer->generated_code, key);

    if (!code) {
        code = new_code(symbolizer, generated->map, NULL, 0, generated->name);
        code->is_generated = true;
        g_hash_table_insert(symbolizer->generated_code, (void *)key, code);
    }
    return code;
}

static struct located_code *locate_user_code(struct symbolizer *symbolizer, const struct task *task,
                                             const struct mapping *mapping, uint64_t address)
{
    uint64_t link_address = 0;
    struct image *image = user_image(symbolizer, task, mapping, address, &link_address);
    struct located_code *code =
        new_code(symbolizer, *mapping->path ? mapping->path : NULL, image, link_address, NULL);

    code->is_generated = !image && is_anonymous(mapping->path);
    if (image)
        code->go = go_frame_at(image->binary, link_address);
    if (image && code->go.kind == GO_NO_FRAME && frame_is_signal_return(image->info, link_address))
        name_signal_frame(code);
    return code;
}

const struct located_code *symbolizer_user_code(struct symbolizer *symbolizer,
                                                const struct task *task,
                                                const struct mapping *mapping, uint64_t address,
                                                uint64_t time)
{
    struct mapped_file *file = file_of(symbolizer, task, mapping);
    void *key = KEY(address - mapping->start + mapping->file_offset);
    const struct located_code *code = g_hash_table_lookup(file->code, key);
    struct generated_code generated;

    if (!code && !file->image) {
        if (perf_maps_find(symbolizer->perf_maps, task, address, time, &generated))
            return named_generated_code(symbolizer, &generated);
        code = g_hash_table_lookup(file->code, key = KEY(UINT64_MAX));
    }
    if (!code)
        g_hash_table_insert(file->code, key,
                            (void *)(code = locate_user_code(symbolizer, task, mapping, address)));
    return code;
}

static const char *kernel_label(struct symbolizer *symbolizer, uint64_t address)
{
    void *label;
    if (!g_hash_table_lookup_extended(symbolizer->kernel_labels, KEY(address), NULL, &label)) {
        g_autofree char *name = symbolizer_kernel_symbol(symbolizer, address);
        label = (void *)g_intern_string(name);
        if (label)
            g_hash_table_insert(symbolizer->kernel_labels, KEY(address), label);
    }
    return label;
}

const char *symbolizer_label(struct symbolizer *symbolizer, const struct task *task,
                             uint64_t address)
{
    if ((int64_t)address < 0)
        return kernel_label(symbolizer, address);
    const struct mapping *mapping = task ? task_mapping_at(task, address) : NULL;
    uint64_t link_address;
    struct image *image =
        mapping ? user_image(symbolizer, task, mapping, address, &link_address) : NULL;
    const struct symbol *symbol = image ? symbol_at(image->binary, link_address) : NULL;
    g_autofree char *name =
        symbol && symbol->address == link_address ? symbol_display_name(symbol) : NULL;
    return g_intern_string(name);
}

const struct located_code *symbolizer_no_code(struct symbolizer *symbolizer)
{
    return symbolizer->no_code = symbolizer->no_code ?: new_code(symbolizer, NULL, NULL, 0, NULL);
}
