#include "resolve/follow_plan.h"

#include "../points/moves.h"
#include "../target/kernel_lists.h"
#include "binary/arch.h"
#include "dwarf/instances.h"
#include "kernel_lives.h"
#include "receivers.h"
#include "resolve/goroutines.h"

#define START_USAGE "follow takes a point and one pointer, as in 'ip_send_skb skb'."

/* Returns the first site that has the pointer, whose scope serves for all the shown values. */
static const struct site *find_pointer(const struct plan *plan, const struct type **type,
                                       GError **error)
{
    const GPtrArray *arguments = plan->spec->arguments;
    const struct argument *argument = arguments->len == 1 ? arguments->pdata[0] : NULL;

    if (!argument || !argument->syntax || argument->cast.kind != FORM_NONE)
        return FAIL_NULL(error, ERROR_USAGE, "Error: " START_USAGE " --show adds values.");
    FOR_EACH (const struct site, site, plan->sites) {
        struct evaluation evaluation = evaluation_at_site(site, NULL);
        struct operand operand;

        if (!capture_of_argument(site, 0) ||
            !evaluate(&evaluation, argument->syntax, &operand, NULL))
            continue;
        *type = operand.value.type;
        if (type_is_address(*type))
            return site;
        g_autofree char *name = type_name(*type);
        return FAIL_NULL(
            error, ERROR_FAILED,
            "'%s' is not a pointer: its type is %s. Take its address with &, or cast it.",
            argument->text, name);
    }
    return FAIL_NULL(error, ERROR_FAILED, "The type of '%s' is not known. Cast it to a pointer.",
                     argument->text);
}

/* A pointer to a string or a container would otherwise be captured as what it points to. */
static struct capture capture_of_pointer(const struct site *site, const struct argument *argument)
{
    struct evaluation evaluation = evaluation_at_site(site, NULL);
    const struct capture *planned = capture_of_argument(site, 0);
    struct capture capture = capture_of_address(planned ? planned->name : "", NULL);
    struct reading as_number = {.cast = capture.form};
    struct operand operand;

    if (planned && evaluate(&evaluation, argument->syntax, &operand, NULL) &&
        !capture_operand(&evaluation, &operand, as_number, &capture, NULL))
        capture.expr = NULL;
    return capture;
}

static void add_sites(const struct object_planner *planner, enum object_step step,
                      const struct plan *plan)
{
    FOR_EACH (const struct site, site, plan->sites) {
        struct capture pointer = capture_of_pointer(site, plan->spec->arguments->pdata[0]);

        if (!pointer.expr)
            continue;
        struct capture is_movable =
            capture_of_address("", is_on_goroutine_stack(site, pointer.expr));

        object_add_probe(
            planner, step, site,
            (const struct capture *[OBJECT_FIELD_COUNT]){
                [OBJECT_FIELD_ADDRESS] = &pointer, [OBJECT_FIELD_IS_MOVABLE] = &is_movable});
    }
}

/* In each function, the pointer has the name that it has at the start. */
static const GArray *capture_common_values(const struct object_request *request,
                                           const struct site *start, const struct spec *spec,
                                           const struct type *pointer, GError **error)
{
    struct site scope = *start;
    struct arena *trees = start->target->image->trees;
    const struct syntax *syntax = ((const struct argument *)spec->arguments->pdata[0])->syntax;
    struct operand object = {.value =
                                 value_computed(trees, pointer, OBJECT_WORD(trees, address), NULL)};
    struct field names[] = {{.name = capture_of_argument(start, 0)->name, .operand = object},
                            {.name = syntax->word, .operand = object}};
    g_autoptr(GArray) fields =
        g_array_append_vals(ARRAY_OF(struct field), names, syntax->kind == SYNTAX_NAME ? 2 : 1);
    struct capture words[] = {capture_of_address("", OBJECT_WORD(trees, identity)),
                              capture_of_address("", OBJECT_WORD(trees, identity_of_original)),
                              capture_of_address("", OBJECT_WORD(trees, has_ended))};
    GArray *captures = arena_array(request->arena, sizeof(struct capture));

    scope.is_return = false;
    struct evaluation evaluation = evaluation_at_site(&scope, request->diagnostics);
    evaluation.fields = fields;
    g_array_append_vals(captures, words, G_N_ELEMENTS(words));
    return object_capture_values(request, &evaluation, names[fields->len - 1].name, captures, error)
               ? captures
               : NULL;
}

static bool add_until(const struct object_planner *planner, const struct type *pointer,
                      GError **error)
{
    const struct plan *plan = object_plan_until(planner->request, pointer, error);
    g_autofree char *name = type_name(pointer);

    if (!plan)
        return false;
    if (!plan->spec->arguments->len ||
        !((const struct argument *)plan->spec->arguments->pdata[0])->syntax)
        return FAIL(error, ERROR_FAILED,
                    "%s has no parameter of type %s. Name the object, as in --until '%s POINTER'.",
                    plan->spec->point_text, name, plan->spec->point_text);
    add_sites(planner, OBJECT_ENDS, plan);
    return true;
}

const GArray *follow_plan_new(const struct follow_request *request, GError **error)
{
    const struct object_request *common = &request->common;
    const struct plan *plan =
        object_plan_spec(common, request->start, common->options.condition, error);
    const struct type *pointer = NULL;
    const struct site *start = plan ? find_pointer(plan, &pointer, error) : NULL;
    struct object_planner planner = object_planner_new(common);

    if (!start)
        return NULL;
    planner.home = site_home(start);
    planner.common_captures = capture_common_values(common, start, plan->spec, pointer, error);
    if (!planner.common_captures)
        return NULL;
    add_sites(&planner, OBJECT_CHOSEN, plan);
    if (common->until && !add_until(&planner, pointer, error))
        return NULL;
    if (!target_is_program(planner.home))
        kernel_lives_add(&planner, pointer, plan->spec);
    return receivers_add(&planner, pointer, request->globs, error) ? planner.probes : NULL;
}

static bool is_argument_register(const struct arch *arch, const struct expr *expr)
{
    for (unsigned i = 0; expr->op == EXPR_REGISTER && i < arch->argument_register_count; i++) {
        if (arch->argument_order[i] == expr->value)
            return true;
    }
    return false;
}

bool follow_probe_fits_hook(const struct object_probe *probe)
{
    const struct site *site = &probe->site;
    const struct arch *arch = binary_arch(site->target->image->binary);
    const struct capture *captures = (const void *)site->captures->data;
    const struct expr *other = captures[OBJECT_FIELD_OTHER].expr;

    return site->place.address <= entry_past_padding(site->target->image->info, site->entry) &&
           is_argument_register(arch, captures[OBJECT_FIELD_ADDRESS].expr) &&
           (!other || is_argument_register(arch, other));
}

bool follow_probe_fit_kprobe(struct object_probe *probe)
{
    struct probe_addresses addresses;

    if (!kernel_lists_allow(probe->site.target, probe->site.address, NULL) ||
        !site_find_addresses(&probe->site, &addresses, NULL) || addresses.count > 1)
        return false;
    probe->site.address = addresses.each[0];
    return true;
}
