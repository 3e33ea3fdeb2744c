/* Pairs a Go program's types with the descriptors that its interfaces point to. */
#include "../files/compile_units.h"
#include "dynamic_types.h"
#include "types.h"
#include "value/dynamic_values.h"

enum { DW_AT_go_runtime_type = 0x2904 };

GArray *go_runtime_types(struct debug_info *info)
{
    GArray *found = ARRAY_OF(struct dynamic_type);
    uint64_t first = symbol_address(info->binary, "runtime.types");
    uint64_t end = symbol_address(info->binary, "runtime.etypes");

    FOR_EACH_POINTER (struct unit, unit, units_all(info)) {
        FOR_EACH_CHILD (child, &unit->die) {
            Dwarf_Attribute attribute;
            Dwarf_Addr place = 0;

            if (!first || !dwarf_attr(&child, DW_AT_go_runtime_type, &attribute) ||
                dwarf_formaddr(&attribute, &place) != 0 || !place || !dwarf_diename(&child))
                continue;
            /* The attribute is an offset from the first descriptor, or with some linkers an
             * address. */
            uint64_t address = place >= first && place < end ? place : first + place;
            struct dynamic_type type = {.name =
                                            arena_keep_string(info->arena, dwarf_diename(&child)),
                                        .type = type_from_die(info, child, child.cu),
                                        .tag = {.start = address, .end = address + 1}};
            g_array_append_val(found, type);
        }
    }
    return found;
}

/*
 * An interface's descriptor has the 48 bytes of every type, its package, and a slice of methods. A
 * method begins with the offset of its name, which is a byte of flags, a length and the text.
 */
static char *first_method_of(struct binary *binary, uint64_t descriptor)
{
    enum { METHODS_OFFSET = 56, LONGEST_NAME = 127 };
    size_t size = 0;
    const uint8_t *method =
        binary_bytes(binary, binary_pointer_at(binary, descriptor + METHODS_OFFSET), &size);
    if (!method || size < sizeof(uint32_t))
        return NULL;
    uint64_t offset = bytes_number(bytes_at(method, size), 0, sizeof(uint32_t));
    const uint8_t *name =
        binary_bytes(binary, symbol_address(binary, "runtime.types") + offset, &size);

    return name && size > LONGEST_NAME + 2 && name[1] <= LONGEST_NAME
               ? g_strndup((const char *)name + 2, name[1])
               : NULL;
}

/* The symbol of a method is "main.T.M" or "main.(*T).M". A pointer has the methods of both. */
static bool has_method(struct binary *binary, const char *type, const char *method)
{
    const char *bare = type + (*type == '*'), *dot = strrchr(bare, '.');
    g_autofree char *of_value = g_strdup_printf("%s.%s", bare, method);
    g_autofree char *of_pointer =
        dot ? g_strdup_printf("%.*s.(*%s).%s", (int)(dot - bare), bare, dot + 1, method) : NULL;

    return symbol_named(binary, of_value, NULL) ||
           (*type == '*' && of_pointer && symbol_named(binary, of_pointer, NULL));
}

/* Each basic or common type has a rank of its own, so that the commonest finds room first. */
enum { RANK_BASIC, RANK_OWN = 50, RANK_COMMON, RANK_MODULE = 100, RANK_OTHER };

/* The path of a package outside the standard library begins with a host's name. */
static unsigned rank_of(const char *type)
{
    static const char *const basic[] = {"string",  "int",   "float64", "bool",    "int64",
                                        "uint64",  "int32", "uint32",  "uint",    "uint8",
                                        "uint16",  "int16", "int8",    "float32", "time.Duration",
                                        "[]uint8", NULL};
    static const char *const common[] = {"syscall.Errno",     "*io/fs.PathError",  "*net.OpError",
                                         "*os.SyscallError",  "*os.LinkError",     "*net/url.Error",
                                         "*strconv.NumError", "*errors.joinError", "*net.DNSError",
                                         "*net.TCPAddr",      "*net.UDPAddr",      NULL};
    const char *bare = type + (*type == '*');

    for (unsigned i = 0; basic[i]; i++) {
        if (strcmp(basic[i], type) == 0)
            return RANK_BASIC + i;
    }
    if (g_str_has_prefix(bare, "main."))
        return RANK_OWN;
    for (unsigned i = 0; common[i]; i++) {
        if (strcmp(common[i], type) == 0)
            return RANK_COMMON + i;
    }
    return g_ascii_isalpha(*bare) && strchr(bare, '/') && strcspn(bare, ".") < strcspn(bare, "/[( ")
               ? RANK_MODULE
               : RANK_OTHER;
}

GArray *go_likely_types(struct debug_info *info, const GArray *all, const struct type *interface)
{
    GArray *found = ARRAY_OF(struct dynamic_type);
    g_autofree char *method = NULL;

    FOR_EACH (const struct dynamic_type, type, all) {
        if (!method && type_goes_by(interface, type->name) &&
            type_goes_by(type->type, "runtime.iface"))
            method = first_method_of(info->binary, type->tag.start);
    }
    bool takes_any = type_goes_by(interface, "runtime.eface");
    FOR_EACH (const struct dynamic_type, type, all) {
        struct dynamic_type ranked = *type;

        ranked.rank = rank_of(type->name);
        if (!is_go_interface(type->type) &&
            (takes_any ? ranked.rank != RANK_OTHER
                       : method && has_method(info->binary, type->name, method)))
            g_array_append_val(found, ranked);
    }
    return found;
}
