/* What a symbol's name says: clone suffixes, versions and mangling. */
#include "binary/symbols.h"

/* Red Hat's binutils install this header outside libiberty/. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

size_t symbol_stem_length(const char *name)
{
    static const char *const suffixes[] = {
        "part",    "cold",    "isra",  "constprop",  "lto_priv",    "llvm",
        "__uniq.", "__part.", "clone", "localalias", "specialized", "argprom",
    };
    const char *at = name;
    /* Only known suffixes count, because Go and Rust put dots inside names. */
    for (; *(at += strcspn(at, ".@")) == '.'; at++) {
        /* A later number is part of a name in Go, as in "main.main.func1.1". */
        bool may_be_numbered =
            at == strchr(name, '.') || g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R");
        if (may_be_numbered && g_ascii_isdigit(at[1]) && !at[1 + strspn(at + 1, "0123456789")])
            return at - name;
        for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
            if (g_str_has_prefix(at + 1, suffixes[i]) &&
                !g_ascii_isalpha(at[1 + strlen(suffixes[i])]))
                return at - name;
        }
    }
    return at - name;
}

bool symbol_resumes_coroutine(const struct symbol *symbol)
{
    static const char *const suffixes[] = {".actor", ".resume", ".destroy", ".cleanup"};
    const char *dot = g_str_has_prefix(symbol->name, "_Z") ? strrchr(symbol->name, '.') : NULL;

    for (size_t i = 0; dot && i < G_N_ELEMENTS(suffixes); i++) {
        if (strcmp(dot, suffixes[i]) == 0)
            return true;
    }
    return false;
}

bool symbol_is_fragment(const struct symbol *symbol)
{
    const char *suffix = symbol->name + symbol_stem_length(symbol->name);
    return strstr(suffix, "part.") || strstr(suffix, ".cold") || symbol_resumes_coroutine(symbol);
}

/* Rust's legacy mangling is that of C++, with a hash as the last component. */
bool symbol_is_rust(const struct symbol *symbol)
{
    const char *hash = g_strrstr(symbol->name, "17h");
    return g_str_has_prefix(symbol->name, "_R") || (g_str_has_prefix(symbol->name, "_ZN") && hash &&
                                                    strcspn(hash, "E") == strlen("17h") + 16);
}

static char *demangle_with(const char *name, int options)
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
        return NULL;
    g_autofree char *stem = g_strndup(name, symbol_stem_length(name));
    return cplus_demangle(stem, DMGL_AUTO | options);
}

char *demangle(const char *name)
{
    return demangle_with(name, 0);
}

char *demangle_with_parameters(const char *name)
{
    return demangle_with(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
}

char *symbol_display_name(const struct symbol *symbol)
{
    g_autofree char *unversioned = g_strndup(symbol->name, strcspn(symbol->name, "@"));
    g_autofree char *demangled = demangle(unversioned);
    if (!demangled)
        return g_steal_pointer(&unversioned);
    return g_strconcat(demangled, unversioned + symbol_stem_length(unversioned), NULL);
}

bool symbol_is_clone(const struct symbol *symbol)
{
    return strstr(symbol->name, ".isra") || strstr(symbol->name, ".constprop") ||
           strstr(symbol->name, ".part");
}

bool symbol_name_is_plain(const char *name)
{
    const char *at = name;
    while (g_ascii_isalnum(*at) || *at == '_' || *at == '.')
        at++;
    return at > name && !*at;
}
