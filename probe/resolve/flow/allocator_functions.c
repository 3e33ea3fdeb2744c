#include "allocator_functions.h"

#include "binary/jumps.h"

enum {
    PLAIN = 1 << 0,
    PREFIXED = 1 << 1,      /* tcmalloc's own names, and jemalloc's if it is built with a prefix */
    MIMALLOC = 1 << 2,      /* mimalloc's own names */
    MIMALLOC_HEAP = 1 << 3, /* the same, with a heap as the first argument */
    MIMALLOC_LIBC = 1 << 4, /* libc's wrappers of malloc, which mimalloc replaces */
    MIMALLOC_BOTH = MIMALLOC | MIMALLOC_HEAP,
    EVERY_FAMILY = PLAIN | PREFIXED | MIMALLOC_BOTH,
};

/* Another program may use the same prefix, so it counts only if the symbol `witness` exists too. */
static const struct family {
    unsigned kind;
    const char *prefix, *witness;
} families[] = {
    {.kind = PLAIN, .prefix = ""},
    {.kind = PREFIXED, .prefix = "tc_", .witness = "tc_malloc"},
    {.kind = PREFIXED, .prefix = "je_", .witness = "je_malloc"},
    {.kind = PREFIXED, .prefix = "_rjem_", .witness = "_rjem_sdallocx"},
    {.kind = MIMALLOC, .prefix = "mi_", .witness = "mi_thread_done"},
    {.kind = MIMALLOC_HEAP, .prefix = "mi_heap_", .witness = "mi_thread_done"},
    {.kind = MIMALLOC_LIBC, .prefix = "", .witness = "mi_thread_done"},
};

/* If one function has several of these names, the first in this table is used. */
static const struct allocator_function known[] = {
    {.name = "_Znwm", .families = PLAIN, .has_overloads = true, .may_throw = true, .size = 1},
    {.name = "_Znam", .families = PLAIN, .has_overloads = true, .may_throw = true, .size = 1},
    {.name = "_ZdlPv", .families = PLAIN, .has_overloads = true, .freed = 1},
    {.name = "_ZdaPv", .families = PLAIN, .has_overloads = true, .freed = 1},
    {.name = "malloc", .families = EVERY_FAMILY, .size = 1},
    {.name = "calloc", .families = EVERY_FAMILY, .count = 1, .size = 2},
    {.name = "realloc", .families = EVERY_FAMILY, .freed = 1, .size = 2},
    {.name = "memalign", .families = EVERY_FAMILY, .size = 2},
    {.name = "aligned_alloc", .families = EVERY_FAMILY, .size = 2},
    {.name = "posix_memalign", .families = EVERY_FAMILY, .result = 1, .size = 3},
    {.name = "valloc", .families = EVERY_FAMILY, .size = 1},
    {.name = "pvalloc", .families = EVERY_FAMILY, .size = 1},
    {.name = "free", .families = EVERY_FAMILY, .freed = 1},
    {.name = "free_sized", .families = PLAIN | PREFIXED, .freed = 1},
    {.name = "free_aligned_sized", .families = PLAIN | PREFIXED, .freed = 1},

    {.name = "mallocx", .families = PLAIN | PREFIXED, .size = 1},
    {.name = "rallocx", .families = PLAIN | PREFIXED, .freed = 1, .size = 2},
    {.name = "xallocx", .families = PLAIN | PREFIXED, .freed = 1, .size = 2, .extra = 3},
    {.name = "dallocx", .families = PLAIN | PREFIXED, .freed = 1},
    {.name = "sdallocx", .families = PLAIN | PREFIXED, .freed = 1},

    {.name = "malloc_skip_new_handler", .families = PREFIXED, .size = 1},

    {.name = "new", .families = MIMALLOC, .may_throw = true, .size = 1},
    {.name = "new_aligned", .families = MIMALLOC, .may_throw = true, .size = 1},
    {.name = "new_nothrow", .families = MIMALLOC, .may_throw = true, .size = 1},
    {.name = "new_aligned_nothrow", .families = MIMALLOC, .may_throw = true, .size = 1},
    {.name = "new_n", .families = MIMALLOC, .may_throw = true, .count = 1, .size = 2},
    {.name = "new_realloc", .families = MIMALLOC, .may_throw = true, .freed = 1, .size = 2},
    {.name = "alloc_new", .families = MIMALLOC_HEAP, .may_throw = true, .size = 1},
    {.name = "alloc_new_n", .families = MIMALLOC_HEAP, .may_throw = true, .count = 1, .size = 2},
    {.name = "new_reallocn",
     .families = MIMALLOC,
     .may_throw = true,
     .freed = 1,
     .count = 2,
     .size = 3},
    {.name = "malloc_small", .families = MIMALLOC_BOTH, .size = 1},
    {.name = "malloc_aligned", .families = MIMALLOC_BOTH, .size = 1},
    {.name = "malloc_aligned_at", .families = MIMALLOC_BOTH, .size = 1},
    {.name = "zalloc", .families = MIMALLOC_BOTH, .size = 1},
    {.name = "zalloc_small", .families = MIMALLOC_BOTH, .size = 1},
    {.name = "zalloc_aligned", .families = MIMALLOC_BOTH, .size = 1},
    {.name = "zalloc_aligned_at", .families = MIMALLOC_BOTH, .size = 1},
    {.name = "mallocn", .families = MIMALLOC_BOTH, .count = 1, .size = 2},
    {.name = "calloc_aligned", .families = MIMALLOC_BOTH, .count = 1, .size = 2},
    {.name = "calloc_aligned_at", .families = MIMALLOC_BOTH, .count = 1, .size = 2},
    {.name = "expand", .families = MIMALLOC, .freed = 1, .size = 2},
    {.name = "realloc_aligned", .families = MIMALLOC_BOTH, .freed = 1, .size = 2},
    {.name = "realloc_aligned_at", .families = MIMALLOC_BOTH, .freed = 1, .size = 2},
    {.name = "rezalloc", .families = MIMALLOC_BOTH, .freed = 1, .size = 2},
    {.name = "rezalloc_aligned", .families = MIMALLOC_BOTH, .freed = 1, .size = 2},
    {.name = "rezalloc_aligned_at", .families = MIMALLOC_BOTH, .freed = 1, .size = 2},
    {.name = "reallocn", .families = MIMALLOC_BOTH, .freed = 1, .count = 2, .size = 3},
    {.name = "recalloc", .families = MIMALLOC_BOTH, .freed = 1, .count = 2, .size = 3},
    {.name = "recalloc_aligned", .families = MIMALLOC_BOTH, .freed = 1, .count = 2, .size = 3},
    {.name = "recalloc_aligned_at", .families = MIMALLOC_BOTH, .freed = 1, .count = 2, .size = 3},
    {.name = "reallocarray",
     .families = MIMALLOC | MIMALLOC_LIBC,
     .freed = 1,
     .count = 2,
     .size = 3},
    {.name = "reallocf",
     .families = MIMALLOC_BOTH,
     .freed = 1,
     .size = 2,
     .frees_on_failure = true},
    {.name = "strdup", .families = MIMALLOC_BOTH, .copies_string = true},
    {.name = "strndup", .families = MIMALLOC_BOTH, .copies_string = true},
    {.name = "cfree", .families = MIMALLOC | MIMALLOC_LIBC, .freed = 1},
    {.name = "free_size", .families = MIMALLOC, .freed = 1},
    {.name = "free_size_aligned", .families = MIMALLOC, .freed = 1},
    {.name = "free_aligned", .families = MIMALLOC, .freed = 1},
    {.name = "heap_destroy", .families = MIMALLOC, .destroyed_heap = 1},
    {.name = "heap_delete", .families = MIMALLOC, .deleted_heap = 1},
    {.name = "heap_set_default", .families = MIMALLOC, .default_heap = 1},
};

/* Accepts only the C++ standard's overloads. Any other is a placement form, which may not
 * allocate. */
static bool is_standard_overload(const char *parameters)
{
    static const char *const all[] = {"",
                                      "m",
                                      "RKSt9nothrow_t",
                                      "St11align_val_t",
                                      "mSt11align_val_t",
                                      "St11align_val_tRKSt9nothrow_t",
                                      NULL};
    return g_strv_contains(all, parameters);
}

/* `name` is a symbol's name without the family's prefix. */
static const struct allocator_function *function_named(const char *name, unsigned family)
{
    for (const struct allocator_function *function = known; function < known + G_N_ELEMENTS(known);
         function++) {
        if (*name != *function->name || !(function->families & family) ||
            !g_str_has_prefix(name, function->name))
            continue;
        const char *rest = name + strlen(function->name);
        g_autofree char *parameters = g_strndup(rest, strcspn(rest, "@"));
        if (function->has_overloads ? is_standard_overload(parameters) : !*parameters)
            return function;
    }
    return NULL;
}

struct match {
    const struct allocator_function *function; /* an element of `known` */
    const struct family *family;
    const struct symbol *symbol;
};

static void add_matches(GArray *matches, struct binary *binary, const struct family *family)
{
    size_t count, length = strlen(family->prefix);
    const struct symbol *symbols = symbols_all(binary, &count);

    for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
        if (symbol->type != SYMBOL_FUNCTION || strncmp(symbol->name, family->prefix, length) != 0)
            continue;
        struct match match = {.function = function_named(symbol->name + length, family->kind),
                              .family = family,
                              .symbol = symbol};
        if (match.function && binary_is_code(binary, symbol->address))
            g_array_append_val(matches, match);
    }
}

static int compare_matches(const void *a, const void *b)
{
    return COMPARE(((const struct match *)a)->function, ((const struct match *)b)->function);
}

static void put_heap_first(struct allocator_function *function)
{
    unsigned *arguments[] = {&function->size, &function->count, &function->freed,
                             &function->result};
    for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++)
        *arguments[i] += *arguments[i] != 0;
    function->heap = 1;
}

GArray *allocator_functions_in(struct binary *binary)
{
    g_autoptr(GArray) matches = ARRAY_OF(struct match);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GArray *functions = ARRAY_OF(struct allocator_function);
    bool has_heaps = false;

    for (const struct family *family = families; family < families + G_N_ELEMENTS(families);
         family++) {
        if (family->witness && !symbol_address(binary, family->witness))
            continue;
        add_matches(matches, binary, family);
        has_heaps |= family->kind == MIMALLOC_HEAP;
    }
    g_array_sort(matches, compare_matches);
    FOR_EACH (struct match, match, matches) {
        struct allocator_function function = *match->function;
        function.symbol = match->symbol;
        if (match->family->kind == MIMALLOC_HEAP)
            put_heap_first(&function);
        function.uses_default_heap = has_heaps && !function.heap;
        if (g_hash_table_add(seen, KEY(match->symbol->address)))
            g_array_append_val(functions, function);
    }
    return functions;
}

/* Returns the name of the function that an instruction calls or jumps to, or NULL. */
static const char *callee_of(struct binary *binary, const struct code *code,
                             const struct instruction *call)
{
    uint64_t slot =
        call->target ? plt_stub_got_slot(binary, call->target) : jump_got_slot(binary, code, call);
    if (slot)
        return binary_got_entry(binary, slot).name;
    const struct symbol *symbol =
        call->target && !code_at(code, call->target) ? symbol_at(binary, call->target) : NULL;
    return symbol && symbol->address == call->target ? symbol->name : NULL;
}

static bool calls_allocator(struct binary *binary, const struct symbol *symbol)
{
    g_autoptr(Code) code = code_around(binary, symbol->address, NULL);
    if (!code)
        return false;
    FOR_EACH (struct instruction, instruction, code->instructions) {
        bool leaves = instruction->flow == FLOW_CALL || instruction->flow == FLOW_JUMP;
        const char *name = leaves ? callee_of(binary, code, instruction) : NULL;
        const struct allocator_function *callee = name ? function_named(name, PLAIN) : NULL;
        if (callee && allocator_function_allocates(callee))
            return true;
    }
    return false;
}

bool allocator_functions_own_memory(struct binary *binary, const GArray *functions)
{
    FOR_EACH (struct allocator_function, function, functions) {
        if (allocator_function_allocates(function) && !calls_allocator(binary, function->symbol))
            return true;
    }
    return false;
}
