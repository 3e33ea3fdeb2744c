#include "untraceable.h"

#include "binary/kernel_tables.h"
#include "binary/symbols.h"
#include "resolve/inquiry.h"
#include "resolve/nearest.h"

static const char *why_untraceable(struct targets *targets, const char *name)
{
    const struct target *kernel =
        targets_get(targets, (struct target_request){.kind = BINARY_KERNEL}, NULL);
    if (strpbrk(name, "*?["))
        return "no function that it can trace matches";
    const struct symbol *symbol = kernel ? symbol_named(kernel->image->binary, name, NULL) : NULL;
    const struct symbol *in_module =
        kernel ? symbol_named(target_module_symbols(kernel)->binary, name, NULL) : NULL;
    if (symbol && !symbol_is_function(kernel->image->binary, symbol))
        return "it is not a function";
    if (symbol && kernel_ban_at(kernel->image->binary, symbol->address) == BAN_INIT)
        return "it is __init code, which is gone after boot";
    if (symbol || in_module)
        return "it is notrace";
    g_autoptr(GPtrArray) copies = kernel && !kernel->image->uses_btf
                                      ? instances_named(kernel->image->source, name, NULL)
                                      : NULL;
    if (!copies)
        return "this kernel has no such symbol, so it is inlined, or gone (its debug information "
               "would tell which)";
    return copies->len ? "it is inlined wherever it is used; graph a caller, or use 'cprobe trace'"
                       : "this kernel has no function of that name; it may be gone, or in a module "
                         "that is not loaded";
}

static unsigned shared_words(char **words, const char *name)
{
    unsigned length = 0;
    for (; *words; words++)
        length += strlen(*words) > 2 && strstr(name, *words) ? strlen(*words) : 0;
    return length;
}

/* A missing function may have been renamed, so without a near spelling, shared words count. */
static char *suggest_traceable(const struct tracefs *tracefs, const char *wanted)
{
    g_autofree char *list = tracefs_read(tracefs, "available_filter_functions", NULL);
    g_auto(GStrv) words = g_strsplit(wanted, "_", -1);
    struct nearest nearest = nearest_to(wanted), related = nearest_to(wanted);

    for (char *rest = list, *name; (name = strsep(&rest, "\n"));) {
        name[strcspn(name, " .")] = '\0';
        nearest_consider(&nearest, name);
        size_t shared = shared_words(words, name);
        if (shared * 3 >= strlen(wanted))
            nearest_rank(&related, name,
                         (strlen(wanted) - MIN(shared, strlen(wanted))) * 4 + strlen(name));
    }
    return nearest_question(nearest.count ? &nearest : &related);
}

bool explain_untraceable(const struct tracefs *tracefs, struct targets *targets, const char *name,
                         GError **error)
{
    g_autofree char *question = suggest_traceable(tracefs, name);
    return FAIL_WITH_HINT(error, ERROR_NOT_FOUND, question, "ftrace cannot trace '%s': %s.", name,
                          why_untraceable(targets, name));
}
