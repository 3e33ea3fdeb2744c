/* BTF against DWARF, for every function in the vmlinux of $KERNEL. */
#include "engine/tracefs_engine.h"
#include "resolve/code_frames.h"

/* Every parameter's capture (struct capture), by "ADDRESS NAME". */
static GHashTable *captures_of(const struct plan *plan)
{
    GHashTable *captures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (struct site, site, plan->sites) {
        FOR_EACH (struct capture, capture, site->captures)
            g_hash_table_insert(
                captures, g_strdup_printf("%" PRIx64 " %s", site->address, capture->name), capture);
    }
    return captures;
}

static struct plan *plan_all(struct targets *targets, const struct spec *spec)
{
    struct engine *engine =
        tracefs_engine_new(&(struct tracefs_engine_options){.is_dry_run = true});
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    g_autoptr(GError) error = NULL;
    struct plan_request request = {.target = {.kind = BINARY_KERNEL},
                                   .spec = spec,
                                   .options = {.no_inlines = true},
                                   .capabilities = &engine->capabilities,
                                   .diagnostics = diagnostics};
    struct plan *plan = plan_new(targets, &request, &error);
    g_assert_no_error(error);
    return plan;
}

static bool read_alike(const struct capture *a, const struct capture *b)
{
    unsigned width = a->form.size * 8;
    return form_equal(a->form, b->form) &&
           expr_equal(expr_low_bits(a->expr, width), expr_low_bits(b->expr, width));
}

struct agreement {
    unsigned in_dwarf, delivered, differing;
};

/* A name that DWARF lacks at a site where it has parameters is from another function. */
static void compare_site(const struct site *site, GHashTable *from_dwarf,
                         struct agreement *agreement)
{
    FOR_EACH (struct capture, capture, site->captures) {
        g_autofree char *key = g_strdup_printf("%" PRIx64 " %s", site->address, capture->name);
        const struct capture *truth = g_hash_table_lookup(from_dwarf, key);
        if (truth && read_alike(truth, capture)) {
            agreement->delivered++;
        } else if (truth) {
            g_autofree char *label = address_label(site->target->image, site->address);
            g_autofree char *own = form_name(capture->form), *right = form_name(truth->form);
            g_test_message("%s: %s:%s differs from DWARF's (%s)", label, capture->name, own, right);
            agreement->differing++;
        }
    }
}

/* Where DWARF has no location, it still says which parameters the function has. */
static void compare_names(const struct site *site, const struct target *dwarf,
                          struct agreement *agreement)
{
    g_autoptr(GPtrArray) instances = instances_at(dwarf->image->source, site->address);
    if (!instances->len)
        return;
    const struct prototype *truth = instance_prototype(instances->pdata[instances->len - 1]);
    const struct prototype *own = instance_prototype(site->place.instance);

    for (unsigned i = 0; i < own->parameter_count; i++) {
        bool is_alike = i < truth->parameter_count &&
                        type_size(own->parameters[i].type) == type_size(truth->parameters[i].type);
        if (is_alike)
            continue;
        g_test_message("%s: parameter %u is not DWARF's", site->function, i + 1);
        agreement->differing++;
    }
}

static void test_parameters(void)
{
    g_autofree char *path =
        g_build_filename(g_getenv("KERNELS"), g_getenv("KERNEL"), "vmlinux", NULL);
    g_autoptr(Spec) spec = spec_parse("* $params", NULL);
    g_autoptr(Targets) dwarf = targets_new(&(struct target_options){.vmlinux = path});
    g_autoptr(Targets) btf =
        targets_new(&(struct target_options){.vmlinux = path, .forces_btf = true});
    g_autoptr(Plan) from_dwarf = plan_all(dwarf, spec);
    g_autoptr(Plan) from_btf = plan_all(btf, spec);
    g_autoptr(GHashTable) truths = captures_of(from_dwarf);
    struct agreement agreement = {.in_dwarf = g_hash_table_size(truths)};

    FOR_EACH (struct site, site, from_btf->sites) {
        compare_site(site, truths, &agreement);
        if (site->captures->len)
            compare_names(site, from_dwarf->target, &agreement);
    }
    g_test_message("Of %u parameters, BTF delivers %u, and %u differ", agreement.in_dwarf,
                   agreement.delivered, agreement.differing);
    g_assert_cmpuint(agreement.in_dwarf, >, 30000);
    g_assert_cmpuint(agreement.differing, ==, 0);
    g_assert_cmpfloat(agreement.delivered, >=, 0.9 * agreement.in_dwarf);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/btf/parameters_equal_dwarf", test_parameters);
    return g_test_run();
}
