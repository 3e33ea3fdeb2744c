/* Loads BTF, and infers the kernel's architecture and compiler from it. */
#include "btf_types.h"

#include "binary/symbols.h"
#include "binary/unpack.h"

#include <bpf/libbpf.h>
#include <elf.h>
#include <fcntl.h>

enum { KIND_ENUM64 = 19 };

bool is_raw_btf_file(const char *path)
{
    AUTO_CLOSE int fd =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    uint16_t magic;
    return read(fd, &magic, sizeof(magic)) == sizeof(magic) && magic == BTF_MAGIC;
}

/* libbpf 1.1 declares btf__new_split(), but exports only the variant that takes a path. */
static struct btf *parse(struct bytes raw, struct btf_types *base)
{
    if (!base)
        return raw.size <= UINT32_MAX ? LIBBPF(btf__new)(raw.data, raw.size) : NULL;
    AUTO_CLOSE int fd = memory_file_of(raw);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    return LIBBPF(btf__parse_raw_split)(path, base->btf);
}

static bool has_signed_or_wide_enum(const struct btf_types *types)
{
    for (uint32_t id = types->first_id; id < types->end_id; id++) {
        const struct btf_type *record = btf_record(types, id);
        if ((btf_is_enum(record) && btf_kflag(record)) || btf_kind(record) == KIND_ENUM64)
            return true;
    }
    return false;
}

static bool marks_signed_characters(const struct btf_types *types)
{
    int id = LIBBPF(btf__find_by_name_kind)(types->btf, "signed char", BTF_KIND_INT);
    return id <= 0 || btf_int_encoding(btf_record(types, id)) & BTF_INT_SIGNED;
}

struct btf_types *btf_types_new(struct bytes raw, struct btf_types *base, const char *name,
                                GError **error)
{
    if (!lazy_load(LIBBPF_SONAME, error))
        return NULL;
    LIBBPF(libbpf_set_print)(NULL);
    struct btf *btf = parse(raw, base);
    if (LIBBPF(libbpf_get_error)(btf))
        return FAIL_NULL(error, ERROR_FAILED,
                         "The BTF of %s is damaged, or too new for this libbpf.", name);

    struct btf_types *types = g_new(struct btf_types, 1);
    *types = (struct btf_types){.btf = btf,
                                .first_id = base ? base->end_id : 1,
                                .end_id = LIBBPF(btf__type_cnt)(btf),
                                .arena = arena_new(),
                                .converted = g_hash_table_new(NULL, NULL)};
    types->marks_signed_enums = base ? base->marks_signed_enums : has_signed_or_wide_enum(types);
    types->has_unmarked_signed_char =
        base ? base->has_unmarked_signed_char
             : !marks_signed_characters(types) &&
                   btf_types_arch(types) == arch_for_machine(EM_X86_64);
    return types;
}

void btf_types_free(struct btf_types *types)
{
    if (!types)
        return;
    arena_free(types->arena);
    g_hash_table_unref(types->converted);
    LIBBPF(btf__free)(types->btf);
    g_free(types);
}

uint32_t btf_variable_id(struct btf_types *types, const char *name)
{
    int id = LIBBPF(btf__find_by_name_kind)(types->btf, name, BTF_KIND_VAR);
    return MAX(id, 0);
}

uint32_t btf_function_id_named(struct btf_types *types, const char *name)
{
    int id = LIBBPF(btf__find_by_name_kind)(types->btf, name, BTF_KIND_FUNC);
    return MAX(id, 0);
}

static bool registers_include(struct btf_types *types, const char *name)
{
    g_autoptr(GPtrArray) found =
        btf_types_named(types, &(struct type_query){.keyword = "struct", .name = "pt_regs"});
    g_autoptr(Arena) trees = arena_new();
    struct value registers = value_of_type(trees, found->len ? found->pdata[0] : NULL);
    return value_member(trees, &registers, name, NULL, NULL);
}

const struct arch *btf_types_arch(struct btf_types *types)
{
    if (registers_include(types, "orig_ax") && registers_include(types, "r15"))
        return arch_for_machine(EM_X86_64);
    return registers_include(types, "orig_x0") ? arch_for_machine(EM_AARCH64) : NULL;
}

/*
 * GCC and Clang spell this type differently. If in doubt, assume Clang, whose rules are stricter.
 */
static enum compiler find_compiler(struct btf_types *types)
{
    g_autoptr(GPtrArray) gccs =
        btf_types_named(types, &(struct type_query){.name = "long long unsigned int"});
    g_autoptr(GPtrArray) clangs =
        btf_types_named(types, &(struct type_query){.name = "unsigned long long"});
    return gccs->len && !clangs->len ? COMPILER_GCC : COMPILER_CLANG;
}

enum compiler btf_types_compiler(struct btf_types *types)
{
    if (!types->has_compiler)
        types->compiler = find_compiler(types);
    types->has_compiler = true;
    return types->compiler;
}

char *btf_types_symbol_list(struct btf_types *types)
{
    GString *list = g_string_new(NULL);
    for (uint32_t id = types->first_id; id < types->end_id; id++) {
        const struct btf_type *record = btf_record(types, id);
        const char *name = btf_is_func(record) ? btf_name(types, record->name_off) : NULL;
        /* BTF does not record whether a function is global, so each is listed as local. */
        if (name && symbol_name_is_plain(name))
            g_string_append_printf(list, "0 t %s\n", name);
    }
    return g_string_free(list, false);
}
