#include "types.h"

Dwarf_Die type_of(Dwarf_Die *die)
{
    Dwarf_Die type;
    if (!die->addr || !die_reference(die, DW_AT_type, &type))
        return (Dwarf_Die){0};
    die_reference(&type, DW_AT_signature, &type);
    return type;
}

int type_tag(Dwarf_Die type)
{
    return type.addr ? dwarf_tag(&type) : 0;
}

bool is_struct(int tag)
{
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool is_qualifier(int tag)
{
    return tag == DW_TAG_const_type || tag == DW_TAG_volatile_type || tag == DW_TAG_restrict_type ||
           tag == DW_TAG_atomic_type;
}

Dwarf_Die type_peel(Dwarf_Die type)
{
    for (int depth = 0; type_tag(type) == DW_TAG_typedef || is_qualifier(type_tag(type)); depth++)
        type = depth < MOST_TYPE_DEPTH ? type_of(&type) : (Dwarf_Die){0};
    return type;
}

Dwarf_Die type_complete(struct image *image, Dwarf_Die type)
{
    type = type_peel(type);
    if (!type.addr || !dwarf_hasattr(&type, DW_AT_declaration) || !dwarf_diename(&type))
        return type;

    const char *name = die_qualified_name(image, &type);
    GArray *definitions = definitions_named(image, false, dwarf_diename(&type));
    Dwarf_Die *chosen = NULL;
    FOR_EACH (Dwarf_Die, definition, definitions) {
        if (strcmp(die_qualified_name(image, definition), name) != 0)
            continue;
        /* C allows unrelated structs of one name, and a guess would read the wrong bytes. */
        if (chosen &&
            (dwarf_bytesize(chosen) != dwarf_bytesize(definition) ||
             die_number(chosen, DW_AT_decl_line, 0) != die_number(definition, DW_AT_decl_line, 0)))
            return type;
        chosen = definition;
    }
    return chosen ? *chosen : type;
}

bool is_pointer_or_reference(int tag)
{
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

bool is_nullptr_type(Dwarf_Die type)
{
    return type_tag(type) == DW_TAG_unspecified_type &&
           g_strcmp0(dwarf_diename(&type), "decltype(nullptr)") == 0;
}

bool is_method_pointer(Dwarf_Die type)
{
    return type_tag(type) == DW_TAG_ptr_to_member_type &&
           type_tag(type_peel(type_of(&type))) == DW_TAG_subroutine_type;
}

uint64_t type_size(struct image *image, Dwarf_Die type, unsigned dimension)
{
    uint64_t elements = 1;
    for (int depth = 0; depth < MOST_TYPE_DEPTH; depth++, dimension = 0) {
        type = type_complete(image, type);
        int tag = type_tag(type);
        /* It holds a function, and what to add to `this`. */
        if (is_method_pointer(type))
            return elements * 16;
        if (is_pointer_or_reference(tag) || tag == DW_TAG_ptr_to_member_type ||
            is_nullptr_type(type))
            return elements * 8;
        if (tag != DW_TAG_array_type && (!tag || dwarf_hasattr(&type, DW_AT_byte_size)))
            return tag ? elements * die_number(&type, DW_AT_byte_size, 0) : 0;
        for (; tag == DW_TAG_array_type && dimension < array_rank(type); dimension++)
            elements *= array_count(type, dimension, 0);
        type = type_of(&type);
    }
    return 0;
}

static void append_type_name(GString *text, Dwarf_Die type, unsigned depth)
{
    int tag = type_tag(type);
    const char *name = tag ? dwarf_diename(&type) : "void";
    const char *keyword = tag == DW_TAG_structure_type     ? "struct "
                          : tag == DW_TAG_class_type       ? "class "
                          : tag == DW_TAG_union_type       ? "union "
                          : tag == DW_TAG_enumeration_type ? "enum "
                                                           : "";
    if (name || *keyword || depth > MOST_TYPE_DEPTH) {
        g_string_append_printf(text, "%s%s", keyword, name ?: "{...}");
        return;
    }
    if (tag == DW_TAG_subroutine_type) {
        g_string_append(text, "(function_type)");
        return;
    }
    if (tag == DW_TAG_string_type) {
        g_string_append(text, "character(*)");
        return;
    }
    append_type_name(text, type_of(&type), depth + 1);
    if (tag == DW_TAG_ptr_to_member_type) {
        Dwarf_Die owner = {0};
        if (die_reference(&type, DW_AT_containing_type, &owner))
            die_reference(&owner, DW_AT_signature, &owner);
        g_string_append_printf(text, " %s::*",
                               (owner.addr ? dwarf_diename(&owner) : NULL) ?: "{...}");
    } else if (tag == DW_TAG_array_type) {
        for (unsigned i = array_rank(type); i > 0; i--)
            g_string_append(text, "[]");
    } else if (!is_qualifier(tag)) {
        g_string_append(text, tag == DW_TAG_reference_type          ? "&"
                              : tag == DW_TAG_rvalue_reference_type ? "&&"
                                                                    : "*");
    }
}

char *type_name(Dwarf_Die type)
{
    GString *text = g_string_new(NULL);
    append_type_name(text, type, 0);
    return g_string_free(text, false);
}

char *variable_type_name(const struct variable *variable)
{
    Dwarf_Die die = variable->die;
    return type_name(type_of(&die));
}

const char *enumerator_name(Dwarf_Die enumeration, uint64_t value)
{
    int size = dwarf_bytesize(&enumeration);
    uint64_t mask = size > 0 && size < 8 ? (UINT64_C(1) << size * 8) - 1 : UINT64_MAX;
    FOR_EACH_CHILD (child, &enumeration) {
        if (dwarf_tag(&child) == DW_TAG_enumerator &&
            !((die_number(&child, DW_AT_const_value, ~value) ^ value) & mask))
            return dwarf_diename(&child);
    }
    return NULL;
}

bool enumerator_value(Dwarf_Die enumeration, const char *name, uint64_t *value)
{
    FOR_EACH_CHILD (child, &enumeration) {
        if (dwarf_tag(&child) == DW_TAG_enumerator && g_strcmp0(dwarf_diename(&child), name) == 0) {
            *value = die_number(&child, DW_AT_const_value, 0);
            return true;
        }
    }
    return false;
}
