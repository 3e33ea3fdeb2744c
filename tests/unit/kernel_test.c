/* The vmlinux of $KERNEL. */
#include "references.h"

#include "../../dwarf/instances_private.h"
#include "binary/arch.h"
#include "binary/kernel_tables.h"
#include "engine/tracefs_engine.h"

#include <dwarf.h>

static const struct target *kernel;
static struct engine *engine;
static GHashTable *by_name;
static const char **names;
static unsigned name_count;

static const char *pick_name(GRand *random)
{
    return names[g_rand_int_range(random, 0, (int)name_count)];
}

static void test_search(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    const char *path = binary_path(kernel->image->binary);
    for (int i = 0; i < 300; i++)
        check_search_by_index(kernel->image, by_name, pick_name(random));
    for (int i = 0; i < 100; i++)
        check_first_search(path, by_name, pick_name(random));
    check_first_search(path, by_name, "atomic_read");
}

static void test_tables(void)
{
    struct compared compared = check_symbols_and_lines(kernel->image, 200);
    g_assert_cmpuint(compared.symbols, >, 100);
    g_assert_cmpuint(compared.lines, >, 100);
}

static bool find_parameter(Dwarf_Die *function, const char *name, Dwarf_Die *parameter)
{
    for (int end = dwarf_child(function, parameter); !end;
         end = dwarf_siblingof(parameter, parameter)) {
        if (dwarf_tag(parameter) == DW_TAG_formal_parameter && dwarf_diename(parameter) &&
            (!name || strcmp(dwarf_diename(parameter), name) == 0))
            return true;
    }
    return false;
}

/* A large one is spelt according to its type's size and sign. */
static char *constant_fetch(uint64_t constant)
{
    return constant <= INT32_MAX ? g_strdup_printf("\\%d:", (int)constant) : g_strdup("=\\");
}

/* From libdw alone: text that the fetch must hold, if the location is one plain operation; else
 * NULL. */
static char *plain_location(Dwarf_Die *parameter, uint64_t address)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;
    Dwarf_Word constant;
    if (dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute), &constant) == 0)
        return constant_fetch(constant);
    if (!dwarf_attr(parameter, DW_AT_location, &attribute) ||
        dwarf_getlocation_addr(&attribute, address, &ops, &count, 1) != 1)
        return NULL;
    if (count == 1 && ops->atom >= DW_OP_reg0 && ops->atom <= DW_OP_reg15)
        return g_strdup_printf("%%%s:", arch_of_host()->register_names[ops->atom - DW_OP_reg0]);
    if (count == 2 && ops[1].atom == DW_OP_stack_value && ops->atom >= DW_OP_lit0 &&
        ops->atom <= DW_OP_lit31)
        return constant_fetch(ops->atom - DW_OP_lit0);
    if (count == 2 && ops[1].atom == DW_OP_stack_value && ops->atom >= DW_OP_const1u &&
        ops->atom <= DW_OP_consts)
        return constant_fetch(ops->number);
    if (count == 1 && ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg15)
        return g_strdup_printf("%+d(%%%s):", (int)ops->number,
                               arch_of_host()->register_names[ops->atom - DW_OP_breg0]);
    return count == 1 && ops->atom == DW_OP_fbreg ? g_strdup("p):") : NULL;
}

struct coverage {
    unsigned located, probeable, delivered;
};

static bool is_delivered(const struct event_set *set, const struct instance *instance,
                         const char *expected)
{
    FOR_EACH_POINTER (struct probe_event, event, set->events) {
        FOR_EACH_POINTER (const struct site, site, event->sites) {
            if (site->place.address != instance->entry || !site->captures->len)
                continue;
            g_autofree char *line = site_definition(engine, event, site);
            if (strstr(line, expected))
                return true;
            if (site->place.instance == instance)
                g_error("%s should have %s", line, expected);
        }
    }
    return false;
}

static bool is_scalar(Dwarf_Die *parameter)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    return dwarf_formref_die(dwarf_attr_integrate(parameter, DW_AT_type, &attribute), &type) &&
           dwarf_peel_type(&type, &type) == 0 && dwarf_tag(&type) != DW_TAG_structure_type &&
           dwarf_tag(&type) != DW_TAG_union_type;
}

static void compare_function(const char *function, const char *parameter_name,
                             struct coverage *coverage)
{
    g_autofree char *text = g_strdup_printf("%s v=%s", function, parameter_name);
    g_autoptr(Spec) spec = spec_parse(text, NULL);
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    struct plan_request request = {
        .target = {.kind = BINARY_KERNEL}, .spec = spec, .diagnostics = diagnostics};
    g_autoptr(EventSet) set = engine_plan(engine, kernel->set, request, NULL);
    GPtrArray *instances = g_hash_table_lookup(by_name, function);

    FOR_EACH_POINTER (const struct instance, instance, instances) {
        Dwarf_Die parameter;
        bool has_parameter = find_parameter(instance_die(instance), parameter_name, &parameter) &&
                             is_scalar(&parameter);
        g_autofree char *expected =
            has_parameter ? plain_location(&parameter, instance->entry) : NULL;
        if (!expected || instance_is_fragment(instance))
            continue;
        coverage->located++;
        coverage->probeable += kernel_ban_at(kernel->image->binary, instance->entry) == BAN_NONE;
        coverage->delivered += set && is_delivered(set, instance, expected);
    }
}

static void test_inlined_parameters(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    struct coverage coverage = {0};
    for (int tried = 0; tried < 500;) {
        const char *name = pick_name(random);
        const struct instance *first = ((GPtrArray *)g_hash_table_lookup(by_name, name))->pdata[0];
        Dwarf_Die parameter;
        if (instance_is_inlined(first) && find_parameter(instance_die(first), NULL, &parameter)) {
            compare_function(name, dwarf_diename(&parameter), &coverage);
            tried++;
        }
    }
    g_test_message(
        "%u sites have a plain location, %u of them in code that can be probed; %u are delivered",
        coverage.located, coverage.probeable, coverage.delivered);
    g_assert_cmpuint(coverage.probeable, >, 500);
    g_assert_cmpfloat(coverage.delivered, >=, 0.98 * coverage.probeable);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_autofree char *path =
        g_build_filename(g_getenv("KERNELS"), g_getenv("KERNEL"), "vmlinux", NULL);
    g_autoptr(Targets) targets = targets_new(&(struct target_options){.vmlinux = path});
    kernel = targets_get(targets, (struct target_request){.kind = BINARY_KERNEL}, NULL);
    g_assert_nonnull(kernel);
    engine = tracefs_engine_new(&(struct tracefs_engine_options){.is_dry_run = true});
    by_name = instances_by_name(kernel->image);
    names = (const char **)g_hash_table_get_keys_as_array(by_name, &name_count);
    qsort(names, name_count, sizeof(*names), compare_strings);

    g_test_add_func("/kernel/search_equals_plain_walk", test_search);
    g_test_add_func("/kernel/symbols_and_lines_equal_libdw", test_tables);
    g_test_add_func("/kernel/inlined_parameters", test_inlined_parameters);
    return g_test_run();
}
