#include "tree_names.h"

#include "binary/symbols.h"
#include "names.h"

#define RUST_CLOSURE "{{closure}}"

/*
 * Returns a C++ lambda's demangled symbol, or NULL for any other function. A lambda's class has no
 * name, so only the symbol distinguishes one lambda from another.
 */
static char *name_of_lambda(const struct site *site)
{
    const struct symbol *symbol = symbol_at(site->target->image->binary, site->entry);
    g_autofree char *name =
        symbol && strstr(site->function, "operator()") ? demangle(symbol->name) : NULL;
    return name && (strstr(name, "{lambda") || strstr(name, "$_")) ? g_steal_pointer(&name) : NULL;
}

/*
 * A closure's symbol has no number. The debug information numbers closures within their parent, so
 * a nested closure also gets its line number to make the name unique.
 */
char *name_of_closure(const struct instance *instance)
{
    const char *full =
        instance && *instance->name == '{' ? instance_qualified_name(instance) : NULL;
    if (!full || !g_str_has_suffix(full, RUST_CLOSURE))
        return NULL;
    GString *name = g_string_new_len(full, (gssize)(strlen(full) - strlen(RUST_CLOSURE)));
    bool is_nested = strstr(name->str, RUST_CLOSURE);

    g_string_append_len(name, instance->name, (gssize)strcspn(instance->name, "<"));
    if (is_nested)
        g_string_append_printf(name, "@%u", instance_declaration(instance).line);
    return g_string_free(name, false);
}

const char *name_in_tree(const struct site *site, const struct point *point)
{
    const struct instance *instance = site->place.instance;
    struct wanted_name wanted = {.text = point->name, .is_glob = point->is_glob};
    const char *full = instance ? instance_qualified_name(instance) : NULL;
    g_autofree char *own = name_of_lambda(site) ?: name_of_closure(instance);

    if (own)
        return g_intern_string(own);
    return g_intern_string(full && qualified_name_matches(wanted, full) ? full : site->function);
}
