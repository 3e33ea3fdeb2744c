#include "system_call_sites.h"

#include "../expression/type_names.h"
#include "resolve/kernel_types.h"
#include "tracepoint_scope.h"
#include "tracepoint_target.h"

#include <fnmatch.h>

struct finder {
    const struct tracepoint_query *query;
    const struct target *target;
    GHashTable *types; /* Caches each struct type by its name. */
    GArray *sites;
};

static bool is_one_of(const char *name, const char *const *names)
{
    return g_strv_contains(names, name);
}

/* Returns the name that the kernel's source and its "syscalls" events give the call. */
static const char *kernel_name_of(const char *name)
{
    static const struct {
        const char *usual, *in_kernel;
    } names[] = {
        {.usual = "stat", .in_kernel = "newstat"},
        {.usual = "lstat", .in_kernel = "newlstat"},
        {.usual = "fstat", .in_kernel = "newfstat"},
        {.usual = "uname", .in_kernel = "newuname"},
        {.usual = "umount2", .in_kernel = "umount"},
        {.usual = "sendfile", .in_kernel = "sendfile64"},
#ifdef __aarch64__
        {.usual = "fadvise64", .in_kernel = "fadvise64_64"},
#endif
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (strcmp(names[i].usual, name) == 0)
            return names[i].in_kernel;
    }
    return name;
}

/* Returns NULL, which is void, if the kernel's BTF lacks the type. */
static const struct type *type_named(const struct finder *finder, const char *name)
{
    struct evaluation evaluation = {
        .origin = {.trees = finder->target->image->trees, .home = TYPE_OF_KERNEL},
        .targets = finder->query->targets};
    const struct type *type = NULL;

    if (!g_hash_table_lookup_extended(finder->types, name, NULL, (void **)&type)) {
        type_of_syntax(&evaluation, &(struct syntax){.word = (char *)name}, &type, NULL);
        g_hash_table_insert(finder->types, g_strdup(name), (void *)type);
    }
    return type;
}

/* Converts a declaration such as "const char *const *". */
static const struct type *declared_type(const struct finder *finder,
                                        const struct tracepoint_variable *field)
{
    g_autoptr(GString) base = g_string_new(field->declaration);

    g_string_truncate(base, strcspn(base->str, "*"));
    g_string_replace(base, "const ", "", 0);
    g_string_replace(base, " const", "", 0);
    const struct type *type = type_named(finder, g_strstrip(base->str));
    for (const char *star = field->declaration; (star = strchr(star, '*')); star++)
        type = type_pointer_to(finder->target->image->trees, type);
    return type_is_scalar(type) ? type : field->value.type;
}

/*
 * The kernel only reads a few arguments that it declares without const. A constant iovec may still
 * lead to buffers that it writes.
 */
static bool is_input(const char *call, const struct tracepoint_variable *field)
{
    static const char *const readers[] = {"mount",  "umount2", "bind", "connect",
                                          "sendto", "sendmsg", NULL};
    bool fills_buffers = strstr(call, "readv") || strcmp(call, "vmsplice") == 0;

    return (g_str_has_prefix(field->declaration, "const ") && !fills_buffers) ||
           is_one_of(call, readers);
}

/* These point to a number of bytes that another argument gives, with no terminating zero. */
static bool is_buffer(const char *name)
{
    return is_one_of(name, (const char *[]){"buf", "u_msg_ptr", NULL});
}

static void add_argument(const struct finder *finder, struct tracepoint_scope *scope,
                         const struct tracepoint_variable *field)
{
    struct tracepoint *tracepoint = &scope->tracepoint;
    uint64_t bit = REGISTER_BIT(scope->arguments->len);
    const struct type *type = declared_type(finder, field);
    struct tracepoint_variable *argument = tracepoint_scope_add_argument(scope, field->name, type);

    if (!type_is_address(type))
        return;
    if (!is_input(tracepoint->name, field)) {
        tracepoint->output_pointers |= bit;
        return;
    }
    tracepoint->input_pointers |= bit;
    argument->is_string =
        strcmp(type_plain_name(type_target(type)), "char") == 0 && !is_buffer(field->name);
}

/* A call that the kernel does not describe has its six registers as plain numbers. */
static void add_arguments(const struct finder *finder, struct tracepoint_scope *scope)
{
    const struct tracepoint_catalog *catalog = finder->query->catalog;
    g_autofree char *event =
        g_strconcat("syscalls:sys_enter_", kernel_name_of(scope->tracepoint.name), NULL);
    const GArray *fields = catalog->fields(catalog, event, finder->target->image->trees, NULL);

    if (!fields) {
        for (unsigned i = 0; i < SYSTEM_CALL_ARGUMENTS; i++)
            tracepoint_scope_add_argument(scope, NULL,
                                          type_of_integer(TYPE_UNSIGNED, sizeof(long)));
        return;
    }
    FOR_EACH (struct tracepoint_variable, field, fields) {
        if (strcmp(field->name, "__syscall_nr") != 0)
            add_argument(finder, scope, field);
    }
}

static struct tracepoint_scope *scope_of(const struct finder *finder, const char *name)
{
    bool is_exec = is_one_of(name, (const char *[]){"execve", "execveat", NULL});
    struct tracepoint_scope *scope = tracepoint_scope_new(
        finder->target,
        (struct tracepoint){.system = SYSTEM_CALL_SYSTEM,
                            .name = name,
                            .is_system_call = true,
                            .changes_number = is_exec || strcmp(name, "rt_sigreturn") == 0,
                            .replaces_memory = is_exec});
    if (finder->query->needs_variables)
        add_arguments(finder, scope);
    return scope;
}

static void add_site(const struct finder *finder, const struct tracepoint_scope *scope,
                     unsigned number)
{
    struct site site = tracepoint_scope_site(scope, finder->target);

    site.address = site.place.address = address_of_system_call(number);
    site.is_return = finder->query->spec->point.detail == ON_RETURN;
    site.exit = site.is_return ? EXIT_RETURN : EXIT_NONE;
    g_array_append_val(finder->sites, site);
}

/*
 * "syscall:*" must miss nothing. One event takes the calls of the 32-bit ABI, whose arguments have
 * other types, and any number that has no name.
 */
static void add_other_calls(const struct finder *finder)
{
    struct tracepoint_scope *unnamed = scope_of(finder, OTHER_SYSTEM_CALLS);
    struct tracepoint_scope *foreign = tracepoint_scope_new(finder->target, unnamed->tracepoint);
    struct arena *trees = finder->target->image->trees;
    struct tracepoint_variable own_number = {
        .name = "number",
        .value = value_computed(trees, type_of_integer(TYPE_SIGNED, sizeof(int)),
                                expr_register(trees, SYSTEM_CALL_NUMBER), NULL)};

    g_array_append_val(unnamed->fields, own_number);
    g_array_append_val(foreign->fields, own_number);
    for (unsigned number = 0; number < MOST_SYSTEM_CALLS; number++) {
        if (!native_system_call_name(number))
            add_site(finder, unnamed, number);
    }
    /* The 32-bit calls include an exec. Their arguments are in other registers, so they have none.
     */
    foreign->tracepoint.changes_number = true;
    add_site(finder, foreign, MOST_SYSTEM_CALLS);
}

static bool never_returns(const char *name)
{
    return is_one_of(name, (const char *[]){"exit", "exit_group", NULL});
}

static bool matches(const struct point *point, const char *name)
{
    if (point->is_glob)
        return fnmatch(point->name, name, 0) == 0;
    return strcmp(point->name, name) == 0 || strcmp(point->name, kernel_name_of(name)) == 0;
}

bool system_call_sites_add(const struct tracepoint_query *query, GArray *sites, GError **error)
{
    const struct point *point = &query->spec->point;
    g_autoptr(GHashTable) types = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct finder finder = {.query = query,
                            .target = &tracepoint_target_get(query->targets, NULL)->target,
                            .types = types,
                            .sites = sites};

    if (!system_call_names_load(error))
        return false;
    if (kernel_offset_of(query->targets, "task_struct", system_call_registers.compat_member) < 0)
        return FAIL(error, ERROR_NO_DEBUG_INFO,
                    "%s needs the kernel's BTF, to distinguish 32-bit calls. Try -e 'syscalls:*'.",
                    query->spec->point_text);
    if (point->detail == ON_RETURN && never_returns(point->name))
        return FAIL(error, ERROR_REFUSED, "The system call %s never returns.", point->name);
    for (unsigned number = 0; number < MOST_SYSTEM_CALLS; number++) {
        const char *name = native_system_call_name(number);
        if (name && matches(point, name) && !(point->detail == ON_RETURN && never_returns(name)))
            add_site(&finder, scope_of(&finder, name), number);
    }
    if (strcmp(point->name, "*") == 0 || strcmp(point->name, OTHER_SYSTEM_CALLS) == 0)
        add_other_calls(&finder);
    return true;
}

void system_call_specs_add(GPtrArray *specs)
{
    for (unsigned number = 0; number < MOST_SYSTEM_CALLS && system_call_names_load(NULL);
         number++) {
        const char *name = native_system_call_name(number);
        if (name)
            g_ptr_array_add(specs, g_strconcat(SYSTEM_CALL_SYSTEM ":", name, NULL));
    }
}
