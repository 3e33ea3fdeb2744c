#include "resolve/watch_plan.h"

#include "../expression/outside_globals.h"
#include "../target/targets_private.h"
#include "../tracepoints/tracepoint_target.h"
#include "binary/arch.h"
#include "dwarf/frames.h"
#include "dwarf/instances.h"
#include "dwarf/statements.h"
#include "kernel_lives.h"
#include "resolve/unwinding_sites.h"
#include "value/moments.h"
#include "watched_globals.h"

struct watch_planner {
    struct object_planner objects;
    const struct watch_request *request;
    const struct argument *expression;
    struct watched_object *watched;
    /* These come from the first site that has the object. */
    struct site scope;
    struct value value;
    const struct type *holder; /* the pointer through which the object is reached; or NULL */
};

/* The bytes that hold a value, which for a bitfield also have other bits. */
static unsigned size_in_memory(const struct value *value)
{
    return value->bit_size
               ? ((uint64_t)value->bit % CHAR_BIT + value->bit_size + CHAR_BIT - 1) / CHAR_BIT
               : MIN(type_size(value->type), UINT_MAX);
}

static const struct expr *address_of_bytes(struct arena *trees, struct value value,
                                           const char **why)
{
    value.bit -= value.bit % CHAR_BIT;
    value.bit_size = 0;
    value.type = type_of_integer(TYPE_UNSIGNED, 1);
    return value_address(trees, &value, why);
}

static bool take_object(struct watch_planner *planner, const struct site *scope,
                        const struct operand *operand, GError **error)
{
    const char *text = planner->watched->text;
    unsigned size = operand->value.type ? size_in_memory(&operand->value) : 0;

    if (!size)
        return FAIL(error, ERROR_FAILED, "'%s' is not an object of a known size.", text);
    if (size > MOST_WATCHED_BYTES)
        return FAIL_WITH_HINT(error, ERROR_FAILED, "Watch a member or an element of it.",
                              "'%s' has %u bytes, and the %d debug registers cover at most %d.",
                              text, size, DEBUG_REGISTERS, MOST_WATCHED_BYTES);
    planner->scope = *scope;
    planner->scope.is_return = false;
    planner->value = operand->value;
    planner->watched->size = size;
    planner->watched->target = planner->objects.home = site_home(scope);
    return true;
}

static bool fail_not_in_memory(const struct watch_planner *planner, const char *why, GError **error)
{
    return FAIL(error, ERROR_FAILED, "'%s' cannot be watched: it %s.", planner->watched->text, why);
}

/* A file is loaded at a whole page, so a link address has the alignment of the run-time address. */
static bool check_alignment(const struct watched_object *watched, const struct expr *address,
                            GError **error)
{
    int64_t offset;
    const struct expr *base = expr_base(address, &offset);
    struct range rest = {.start = base->value + offset,
                         .end = base->value + offset + watched->size};
    unsigned pieces = 0;

    for (; base->op == EXPR_ADDRESS && rest.start < rest.end; pieces++)
        rest.start += first_aligned_piece(rest);
    return pieces <= DEBUG_REGISTERS ||
           FAIL_WITH_HINT(error, ERROR_FAILED, "Watch a part of it, or the struct that it is in.",
                          "'%s' needs %u debug registers, and there are %d. Each covers 1, 2, 4 or "
                          "8 aligned bytes.",
                          watched->text, pieces, DEBUG_REGISTERS);
}

/* The holder of `a->b.c[2]` and of `*a` is `a`. This fails if no pointer is followed. */
static bool evaluate_holder(const struct evaluation *evaluation, const struct syntax *syntax,
                            struct operand *holder)
{
    while (syntax->kind == SYNTAX_MEMBER || syntax->kind == SYNTAX_ARROW ||
           syntax->kind == SYNTAX_INDEX || syntax_is(syntax, SYNTAX_UNARY, "*")) {
        syntax = syntax->parts[0];
        if (evaluate(evaluation, syntax, holder, NULL) && type_is_address(holder->value.type))
            return true;
    }
    return false;
}

/* Another module may be loaded in the place of the one that has the expression's global. */
static void add_end_of_module(const struct watch_planner *planner, const struct site *scope)
{
    struct evaluation evaluation = evaluation_at_site(scope, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    struct variable variable;

    syntax_list_names(planner->expression->syntax, names);
    FOR_EACH_POINTER (const char, name, names) {
        bool is_in_scope = scope->place.instance && variable_find(&scope->place, name, &variable);
        const char *module =
            is_in_scope ? scope->target->module : module_of_outside_global(&evaluation, name);

        if (module && !planner->watched->is_in_module) {
            planner->watched->is_in_module = true;
            kernel_lives_add_unloading(&planner->objects, module);
        }
    }
}

static void add_ends_of_kernel_global(const struct watch_planner *planner, const struct site *scope)
{
    struct evaluation evaluation = evaluation_at_site(scope, NULL);
    struct operand holder;
    const char *why;

    add_end_of_module(planner, scope);
    if (!evaluate_holder(&evaluation, planner->expression->syntax, &holder) ||
        holder.value.location.pieces->kind != PIECE_MEMORY)
        return;
    planner->watched->holder = value_read(evaluation.origin.trees, &holder.value, &why);
    kernel_lives_add(&planner->objects, holder.value.type, NULL);
}

static bool add_global(struct watch_planner *planner, GError **error)
{
    const struct object_request *common = &planner->request->common;
    const struct target_options *options = &common->targets->options;
    struct operand operand;
    struct site scope;
    const char *why;

    if (!global_find_scope(common, planner->expression, &scope, &operand, error) ||
        !take_object(planner, &scope, &operand, error))
        return false;
    const struct expr *address = address_of_bytes(scope.target->image->trees, operand.value, &why);
    bool is_in_program = target_is_program(scope.target);

    if (!address)
        return fail_not_in_memory(planner, why, error);
    if (expr_contains(address, EXPR_CONTEXT))
        return fail_not_in_memory(
            planner, "has an address for each thread or CPU, so --at must choose one", error);
    if (!check_alignment(planner->watched, address, error))
        return false;
    if (!is_in_program)
        add_ends_of_kernel_global(planner, &scope);
    if (!is_in_program || options->recorded_pid) {
        planner->watched->address = address;
        return true;
    }
    if (!options->recorded_command && !options->records_whole_system)
        return FAIL(error, ERROR_USAGE, "Error: a program's global needs -p PID, or a command.");
    if (operand.value.is_behind_pointer)
        return fail_not_in_memory(
            planner, "is behind a pointer that is not set when the command starts; use --at",
            error);
    return global_add_beginnings(&planner->objects, address, error);
}

static struct capture capture_of_tree(const struct evaluation *evaluation, const struct expr *tree)
{
    struct capture capture = capture_of_address("", NULL);
    struct operand operand = {.value =
                                  value_computed(evaluation->origin.trees,
                                                 type_of_integer(TYPE_UNSIGNED, sizeof(uint64_t)),
                                                 tree, OPTIMIZED_OUT)};

    capture_operand(evaluation, &operand, (struct reading){.cast = capture.form}, &capture, NULL);
    return capture;
}

static bool add_exits(const struct watch_planner *planner, const struct site *site, GError **error)
{
    const struct instance *function = site->place.instance->function;
    struct object_request request = planner->request->common;
    g_autofree char *name = spec_quote_name(instance_qualified_name(function));
    g_autofree char *text = g_strconcat(name, "%return", NULL);

    request.target = (struct target_request){.kind = BINARY_PROGRAM, .name = site->target->path};
    request.options = (struct plan_options){.no_inlines = true};
    const struct plan *plan = object_plan_spec(&request, text, NULL, error);
    if (!plan)
        return false;
    struct capture frame =
        capture_of_address("", frame_address_at_entry(site->target->image->info));
    FOR_EACH (const struct site, exit, plan->sites)
        object_add_probe(
            &planner->objects, WATCH_ENDS_FRAMES, exit,
            (const struct capture *[OBJECT_FIELD_COUNT]){[OBJECT_FIELD_ADDRESS] = &frame});
    return true;
}

/* A local ends when its function returns, or when an exception or a longjmp passes its frame. */
static bool add_ends_of_local(const struct watch_planner *planner, const struct site *site,
                              GHashTable *functions, GError **error)
{
    if (!target_is_program(site->target))
        return fail_not_in_memory(
            planner, "is on the kernel's stack, where a watchpoint is not safe", error);
    if (instance_language(site->place.instance) == LANGUAGE_GO)
        return fail_not_in_memory(planner, "is on a goroutine's stack, which the runtime moves",
                                  error);
    if (!g_hash_table_size(functions)) {
        const GArray *landings = unwinding_sites_new(site, planner->request->common.arena);

        FOR_EACH (const struct site, landing, landings)
            object_add_probe(&planner->objects, WATCH_ENDS_FRAMES, landing,
                             (const struct capture *[OBJECT_FIELD_COUNT]){
                                 [OBJECT_FIELD_ADDRESS] = &g_array_index(
                                     landing->captures, struct capture, UNWINDING_STACK_POINTER)});
    }
    return !g_hash_table_add(functions, (void *)g_intern_string(instance_qualified_name(
                                            site->place.instance->function))) ||
           add_exits(planner, site, error);
}

/* Optimized code scatters a block's instructions, so no probe could mark the end of the block. */
static void warn_of_shared_place(const struct watch_planner *planner, const struct site *site)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    struct variable variable;

    if (function_optimizer(site->place.instance->function) == OPTIMIZER_NONE)
        return;
    syntax_list_names(planner->expression->syntax, names);
    FOR_EACH_POINTER (const char, name, names) {
        if (variable_find(&site->place, name, &variable) && variable.kind != VARIABLE_GLOBAL &&
            !variable_lasts_for_call(&site->place, &variable)) {
            g_autofree char *message =
                g_strdup_printf("'%s' is watched until %s returns. After its block has ended, the "
                                "compiler may reuse its place for another variable.",
                                name, site->place.instance->function->name);
            diagnostics_add_once(planner->request->common.diagnostics,
                                 (struct diagnostic){.severity = SEVERITY_WARNING,
                                                     .code = WARNING_EXTRA_HITS,
                                                     .message = message,
                                                     .hint = "--until ends the watch earlier."});
        }
    }
}

/* A site that lacks the object is passed over, and its plan has warned of that. */
static bool add_beginning(struct watch_planner *planner, const struct site *site,
                          GHashTable *functions, const char **why, GError **error)
{
    struct evaluation evaluation = evaluation_at_site(site, NULL);
    struct arena *trees = evaluation.origin.trees;
    struct operand object, holder;

    if (!capture_of_argument(site, 0) ||
        !evaluate(&evaluation, planner->expression->syntax, &object, NULL))
        return true;
    const struct expr *address =
        object.value.type ? address_of_bytes(trees, object.value, why) : NULL;
    if (!address ||
        (planner->watched->size && size_in_memory(&object.value) != planner->watched->size))
        return true;
    if (!planner->watched->size && !take_object(planner, site, &object, error))
        return false;

    bool is_local =
        !object.value.is_behind_pointer && expr_registers(address) && site->place.instance;
    const struct expr *other =
        is_local ? frame_address_at(site->target->image->info, site->address) : NULL;
    if (is_local && (!other || site->is_return))
        return fail_not_in_memory(planner, "is in a frame whose end cannot be seen", error);
    if (!is_local && evaluate_holder(&evaluation, planner->expression->syntax, &holder)) {
        planner->holder = holder.value.type;
        other = value_read(trees, &holder.value, why);
    }
    struct capture own[] = {
        capture_of_tree(&evaluation, address),
        capture_of_tree(&evaluation,
                        is_local ? expr_offset(trees, other, FRAME_HOLDER_BIT) : other),
        capture_of_address("",
                           site->target == planner->objects.home && target_is_program(site->target)
                               ? expr_address(trees, 0)
                               : NULL)};
    object_add_probe(&planner->objects, WATCH_BEGINS, site,
                     (const struct capture *[OBJECT_FIELD_COUNT]){[OBJECT_FIELD_ADDRESS] = &own[0],
                                                                  [OBJECT_FIELD_OTHER] = &own[1],
                                                                  [OBJECT_FIELD_BIAS] = &own[2]});
    if (is_local)
        warn_of_shared_place(planner, site);
    else if (!object.value.is_behind_pointer && !target_is_program(site->target))
        add_end_of_module(planner, site);
    return !is_local || add_ends_of_local(planner, site, functions, error);
}

/* The address can be had before a variable has its first value, but a bitfield has none. */
static const struct plan *plan_at(const struct watch_planner *planner, GError **error)
{
    const struct watch_request *request = planner->request;
    g_autoptr(Spec) point = spec_parse(request->at, error);
    g_autofree char *expression = syntax_print(planner->expression->syntax);
    g_autofree char *of_address = g_strdup_printf("%s (&%s)", request->at, expression);
    g_autofree char *of_value = g_strdup_printf("%s (%s)", request->at, expression);
    unsigned earlier = request->common.diagnostics->list->len;

    if (!point)
        return NULL;
    if (point->arguments->len)
        return FAIL_NULL(error, ERROR_USAGE, "Error: --at takes a point without arguments.");
    const struct plan *plan =
        object_plan_spec(&request->common, of_address, request->at_condition, NULL);
    if (plan)
        return plan;
    diagnostics_truncate(request->common.diagnostics, earlier);
    return object_plan_spec(&request->common, of_value, request->at_condition, error);
}

static bool add_beginnings(struct watch_planner *planner, GError **error)
{
    const struct plan *plan = plan_at(planner, error);
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    const char *why = "is not in memory";
    unsigned count = 0;

    if (!plan)
        return false;
    FOR_EACH (const struct site, site, plan->sites) {
        unsigned before = planner->objects.probes->len;

        if (!add_beginning(planner, site, functions, &why, error))
            return false;
        count += planner->objects.probes->len > before || !capture_of_argument(site, 0);
    }
    if (!planner->watched->size)
        return fail_not_in_memory(planner, why, error);
    if (count < plan->sites->len)
        diagnostics_warn(planner->request->common.diagnostics, WARNING_MISSED_HITS, NULL,
                         "'%s' is not watched from %u of the %u sites of %s, where it is not in "
                         "memory or has another size.",
                         planner->watched->text, plan->sites->len - count, plan->sites->len,
                         plan->spec->point_text);
    if (planner->holder && !target_is_program(plan->target))
        kernel_lives_add(&planner->objects, planner->holder, plan->spec);
    return true;
}

static bool add_until(const struct watch_planner *planner, GError **error)
{
    const struct plan *plan = object_plan_until(&planner->request->common, planner->holder, error);

    if (!plan)
        return false;
    FOR_EACH (const struct site, site, plan->sites) {
        const struct capture *own[OBJECT_FIELD_COUNT] = {[OBJECT_FIELD_ADDRESS] =
                                                             capture_of_argument(site, 0)};

        if (own[OBJECT_FIELD_ADDRESS] || !plan->spec->arguments->len)
            object_add_probe(&planner->objects,
                             own[OBJECT_FIELD_ADDRESS] ? WATCH_ENDS : WATCH_ENDS_ALL, site, own);
    }
    return true;
}

/* A trap can come at any instruction, which says nothing of where the program was loaded. */
static const struct expr *with_bias(struct arena *trees, const struct expr *expr)
{
    if (!expr || !expr_contains(expr, EXPR_ADDRESS))
        return expr;
    if (expr->op == EXPR_ADDRESS)
        return expr_offset(trees, OBJECT_WORD(trees, bias), expr->value);
    return expr_rebuild(trees, expr, with_bias(trees, expr->a), with_bias(trees, expr->b),
                        with_bias(trees, expr->c));
}

static struct operand copy_in_block(const struct watch_planner *planner, size_t offset,
                                    const struct expr *is_known)
{
    struct arena *trees = planner->scope.target->image->trees;
    struct value value =
        value_in_memory(trees, planner->value.type,
                        expr_offset(trees, expr_context(trees, CONTEXT_OBJECT), offset), NULL);

    value.is_behind_pointer = false;
    value.bit = planner->value.bit % CHAR_BIT;
    value.bit_size = planner->value.bit_size;
    return (struct operand){.value = value_only_if(trees, value, is_known)};
}

static GArray *names_at_trap(const struct watch_planner *planner)
{
    struct arena *trees = planner->scope.target->image->trees;
    const struct type *pointer = type_pointer_to(trees, planner->value.type);
    struct field names[TRAP_FIELD_COUNT] = {
        [TRAP_FIELD_ADDRESS] = {.name = "$address",
                                .operand = {.value =
                                                value_computed(trees, pointer,
                                                               OBJECT_WORD(trees, address), NULL)}},
        [TRAP_FIELD_OLD] = {.name = "$old",
                            .operand = copy_in_block(planner, offsetof(struct object_block, old),
                                                     OBJECT_WORD(trees, has_old))},
        [TRAP_FIELD_NEW] = {.name = "$new",
                            .operand = copy_in_block(planner, offsetof(struct object_block, new),
                                                     OBJECT_WORD(trees, has_new))}};

    if (arch_of_host()->traps_before_access)
        names[TRAP_FIELD_NEW].operand.value.location =
            location_missing(trees, "is not known, since this CPU traps before a write");
    return g_array_append_vals(ARRAY_OF(struct field), names, TRAP_FIELD_COUNT);
}

/* A write to any neighbour of a bitfield traps too. A trap without the old value may be a change.
 */
static bool filter_bitfield(const struct watch_planner *planner, const struct field *names,
                            GError **error)
{
    struct arena *trees = planner->scope.target->image->trees;
    const char *why;

    if (!planner->value.bit_size || planner->watched->includes_reads)
        return true;
    const struct expr *old = value_read(trees, &names[TRAP_FIELD_OLD].operand.value, &why);
    const struct expr *new =
        old ? value_read(trees, &names[TRAP_FIELD_NEW].operand.value, &why) : NULL;
    if (!new)
        return FAIL(error, ERROR_FAILED,
                    "A bitfield's own changes cannot be told apart: its value %s.", why);
    planner->watched->is_changed = expr_not(trees, expr_binary(trees, EXPR_EQUAL, old, new));
    return true;
}

static bool capture_at_trap(const struct watch_planner *planner,
                            const struct evaluation *evaluation, GArray *captures, GError **error)
{
    struct arena *trees = evaluation->origin.trees;
    const struct field *names = (const void *)evaluation->fields->data;
    struct capture address =
        capture_of_address(names[TRAP_FIELD_ADDRESS].name, OBJECT_WORD(trees, address));
    struct evaluation of_copies = *evaluation;

    of_copies.origin.is_snapshot = true;
    g_array_append_val(captures, address);
    for (unsigned i = TRAP_FIELD_OLD; i < TRAP_FIELD_COUNT; i++) {
        struct capture capture = capture_of_address(names[i].name, NULL);

        if (names[i].operand.value.location.pieces->kind != PIECE_MISSING &&
            !capture_operand(&of_copies, &names[i].operand,
                             (struct reading){.cast = planner->expression->cast}, &capture, error))
            return false;
        g_array_append_val(captures, capture);
    }
    return object_capture_values(&planner->request->common, evaluation, "$old, $new, $address",
                                 captures, error);
}

static bool add_trap(struct watch_planner *planner, GError **error)
{
    static const struct tracepoint watchpoint = {
        .system = "perf", .name = "breakpoint", .sampler = SAMPLER_WATCHPOINT};
    const struct object_request *common = &planner->request->common;
    struct evaluation evaluation = evaluation_at_site(&planner->scope, common->diagnostics);
    struct arena *trees = evaluation.origin.trees;
    g_autoptr(GArray) names = names_at_trap(planner);
    g_autoptr(GArray) captures = ARRAY_OF(struct capture);
    struct object_probe trap = {.site = {.target = planner->scope.target,
                                         .function = planner->watched->text,
                                         .tracepoint = &watchpoint},
                                .step = WATCH_TRAPS,
                                .watched = planner->watched};

    evaluation.fields = names;
    if (!filter_bitfield(planner, (const void *)names->data, error) ||
        !capture_at_trap(planner, &evaluation, captures, error) ||
        (common->options.condition &&
         !(trap.site.test = object_evaluate_test(&evaluation, common->options.condition,
                                                 "$old, $new, $address", error))))
        return false;
    if (target_is_program(planner->scope.target)) {
        trap.site.target = &tracepoint_target_get(common->targets, NULL)->target;
        trap.site.test = with_bias(trees, trap.site.test);
        FOR_EACH (struct capture, capture, captures) {
            capture->expr = with_bias(trees, capture->expr);
            capture->shape = capture->shape ? shape_map(trees, capture->shape, with_bias) : NULL;
        }
    }
    trap.site.captures = g_steal_pointer(&captures);
    g_array_append_val(planner->objects.probes, trap);
    return true;
}

const GArray *watch_plan_new(const struct watch_request *request, GError **error)
{
    struct arena *arena = request->common.arena;
    struct argument *expression = argument_of_text(request->expression, error);
    if (!expression)
        return NULL;
    struct watch_planner planner = {.objects = object_planner_new(&request->common),
                                    .request = request,
                                    .expression = arena_adopt(arena, expression, argument_free),
                                    .watched =
                                        arena_allocate(arena, sizeof(struct watched_object))};

    if (!expression->syntax)
        return FAIL_NULL(error, ERROR_USAGE, "Error: '%s' is not an expression.", expression->text);
    *planner.watched = (struct watched_object){.text = expression->text,
                                               .includes_reads = request->includes_reads};
    planner.objects.watched = planner.watched;
    return (request->at ? add_beginnings : add_global)(&planner, error) &&
                   (!request->common.until || add_until(&planner, error)) &&
                   add_trap(&planner, error)
               ? planner.objects.probes
               : NULL;
}
