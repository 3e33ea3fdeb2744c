#include "record/origin_check.h"

#include "../stacks/symbolizer.h"
#include "binary/result_flow.h"
#include "kernel_code.h"
#include "record/recorder.h"
#include "resolve/kernel_functions.h"
#include "resolve/refusals.h"

/* The callee-saved registers follow these fields. */
enum { ADDRESS, RESULT, STACK_POINTER, FIRST_PRESERVED };
enum { LONGEST_ROUTE = 10000 };

/* A call whose error the caller may or may not have passed on. */
struct doubted_call {
    struct failed_call call;
    GHashTable *waypoints; /* those that have a probe: enum waypoint_kind, by address */
    GHashTable *trials;    /* struct trial, by origin_thread_key() */
    unsigned fates;        /* a bit for each enum result_fate that a trial has had */
};

/* One execution of the caller, since that call failed. */
struct trial {
    uint64_t stack_pointer, other_registers;
    GArray *passed; /* uint64_t: the waypoints so far */
};

struct origin_check {
    struct recording *recording;
    const struct failure *failure;
    struct symbolizer *symbolizer;
    GArray *functions; /* struct kernel_function; or NULL if no call is doubted */
    struct kernel_code *kernel;
    GArray *calls; /* struct doubted_call */
    GArray *sites; /* struct site */
    bool has_recurred;
};

static void free_trial(void *data)
{
    struct trial *trial = data;
    g_array_unref(trial->passed);
    g_free(trial);
}

static void clear_call(void *data)
{
    struct doubted_call *doubted = data;
    g_hash_table_unref(doubted->waypoints);
    g_hash_table_unref(doubted->trials);
}

static GArray *captures_at(struct arena *trees, uint64_t address)
{
    const struct arch *arch = arch_of_host();
    struct capture first[] = {
        [ADDRESS] = capture_of_address("address", expr_constant(trees, address)),
        [RESULT] = capture_of_address("result", expr_register(trees, arch->return_value)),
        [STACK_POINTER] = capture_of_address("stack", expr_register(trees, arch->stack_pointer))};
    GArray *captures = g_array_append_vals(ARRAY_OF(struct capture), first, G_N_ELEMENTS(first));

    for (unsigned i = 0; i < MOST_REGISTERS; i++) {
        if (!(arch->preserved_registers & REGISTER_BIT(i)))
            continue;
        struct capture capture =
            capture_of_address(arch->register_names[i], expr_register(trees, i));
        g_array_append_val(captures, capture);
    }
    return captures;
}

/* The site's target is NULL if the kernel does not allow a probe there. */
static struct site site_at(const struct origin_check *check, uint64_t address)
{
    const struct located_code *code = symbolizer_kernel_code(check->symbolizer, address);
    const char *module = g_strcmp0(code->object, "vmlinux") == 0 ? NULL : code->object;
    struct target_request request = {.kind = module ? BINARY_MODULE : BINARY_KERNEL,
                                     .name = module};
    const struct target *target =
        code->image ? targets_get(check->recording->targets, request, NULL) : NULL;

    if (!target || !address_takes_probe(target, code->address))
        return (struct site){0};
    return (struct site){.target = target,
                         .address = code->address,
                         .function = "origin",
                         .captures = captures_at(target->image->trees, address)};
}

static const struct doubted_call *call_returning_to(const struct origin_check *check,
                                                    uint64_t address)
{
    FOR_EACH (struct doubted_call, doubted, check->calls) {
        if (doubted->call.return_address == address)
            return doubted;
    }
    return NULL;
}

static bool has_probe_at(const struct origin_check *check, void *address)
{
    FOR_EACH (struct doubted_call, doubted, check->calls) {
        if (g_hash_table_contains(doubted->waypoints, address))
            return true;
    }
    return false;
}

static void doubt_call(struct origin_check *check, uint64_t return_address)
{
    struct doubted_call doubted = {
        .call = {.return_address = return_address, .result = -(int32_t)check->failure->error},
        .trials = g_hash_table_new_full(NULL, NULL, NULL, free_trial)};
    GHashTableIter waypoints;

    doubted.waypoints = result_waypoints(check->kernel->code, doubted.call);
    g_hash_table_iter_init(&waypoints, doubted.waypoints);
    for (void *address; g_hash_table_iter_next(&waypoints, &address, NULL);) {
        if (has_probe_at(check, address))
            continue;
        struct site site = site_at(check, GPOINTER_TO_SIZE(address));
        if (site.target)
            g_array_append_val(check->sites, site);
        else
            g_hash_table_iter_remove(&waypoints);
    }
    g_array_append_val(check->calls, doubted);
}

static bool doubt_calls(struct origin_check *check, GError **error)
{
    check->functions = kernel_functions_list(symbolizer_kallsyms(check->symbolizer));
    check->kernel = kernel_code_open(check->functions);
    if (!kernel_functions_find_results(check->functions, error))
        return false;
    FOR_EACH (struct candidate, candidate, check->failure->candidates) {
        if (candidate->return_address && !call_returning_to(check, candidate->return_address))
            doubt_call(check, candidate->return_address);
    }
    running_code_freeze(check->kernel->code);
    return true;
}

struct origin_check *origin_check_new(struct recording *recording, const struct failure *failure,
                                      GError **error)
{
    g_autoptr(OriginCheck) check = g_new(struct origin_check, 1);
    *check = (struct origin_check){.recording = recording,
                                   .failure = failure,
                                   .symbolizer = symbolizer_new(recording->targets),
                                   .calls = ARRAY_OF(struct doubted_call),
                                   .sites = ARRAY_OF(struct site)};
    struct site origin = site_at(check, failure->address);

    g_array_set_clear_func(check->calls, clear_call);
    g_array_set_clear_func(check->sites, site_clear);
    origin.is_return = true;
    if (origin.target)
        g_array_append_val(check->sites, origin);
    if (failure->candidates->len && !doubt_calls(check, error))
        return NULL;
    return g_steal_pointer(&check);
}

void origin_check_free(struct origin_check *check)
{
    g_array_unref(check->sites);
    g_array_unref(check->calls);
    g_clear_pointer(&check->kernel, kernel_code_close);
    g_clear_pointer(&check->functions, g_array_unref);
    symbolizer_free(check->symbolizer);
    g_free(check);
}

static void subscribe(void *state, struct recorder *recorder, const void *tag)
{
    const struct origin_check *check = state;
    FOR_EACH (struct site, site, check->sites)
        recorder_add_site(recorder, site, &(struct subscription){.tag = tag});
}

static uint64_t registers_without(const struct event *event, int32_t result)
{
    const struct datum *field = &event->fields[FIRST_PRESERVED];
    uint64_t registers = 0;

    for (unsigned i = 0; i < MOST_REGISTERS; i++) {
        if (!(arch_of_host()->preserved_registers & REGISTER_BIT(i)))
            continue;
        if (field->kind != DATUM_NULL && (int32_t)field->number != result)
            registers |= REGISTER_BIT(i);
        field++;
    }
    return registers;
}

static void follow(const struct origin_check *check, struct doubted_call *doubted,
                   const struct event *event)
{
    uint64_t address = event->fields[ADDRESS].number;
    uint64_t stack_pointer = event->fields[STACK_POINTER].number;
    bool has_error = (int32_t)event->fields[RESULT].number == doubted->call.result;
    void *thread = KEY(origin_thread_key(&event->origin));
    struct trial *trial = g_hash_table_lookup(doubted->trials, thread);
    void *kind = g_hash_table_lookup(doubted->waypoints, KEY(address));

    /* A deeper frame belongs to a recursive call. */
    if (!kind || (trial && stack_pointer < trial->stack_pointer))
        return;
    if (address == doubted->call.return_address && has_error) {
        trial = g_new(struct trial, 1);
        *trial = (struct trial){.stack_pointer = stack_pointer,
                                .other_registers = registers_without(event, doubted->call.result),
                                .passed = ARRAY_OF(uint64_t)};
        g_hash_table_insert(doubted->trials, thread, trial);
    }
    if (!trial)
        return;
    g_array_append_val(trial->passed, address);
    bool is_exit = kind == KEY(WAYPOINT_AT_EXIT);
    if (is_exit && has_error) {
        struct route route = {.observed = doubted->waypoints,
                              .passed = trial->passed,
                              .other_registers = trial->other_registers};
        doubted->fates |= 1U << result_fate_on_route(check->kernel->code, doubted->call, &route);
    }
    if (is_exit || trial->passed->len == LONGEST_ROUTE)
        g_hash_table_remove(doubted->trials, thread);
}

static void take_hit(void *state, const struct event *event)
{
    struct origin_check *check = state;

    if (event->fields[ADDRESS].number == check->failure->address) {
        check->has_recurred |=
            (int32_t)event->fields[RESULT].number == -(int32_t)check->failure->error;
        return;
    }
    FOR_EACH (struct doubted_call, doubted, check->calls)
        follow(check, doubted, event);
}

struct extra_probes origin_check_probes(struct origin_check *check)
{
    return (struct extra_probes){.subscribe = subscribe, .hit = take_hit, .state = check};
}

/* Every trial has to agree, and a route with a gap in it proves nothing. */
static bool always_had_fate(const struct origin_check *check, const struct candidate *candidate,
                            enum result_fate fate)
{
    const struct doubted_call *doubted = call_returning_to(check, candidate->return_address);
    const struct recording_result *result = &check->recording->result;
    return doubted && doubted->fates == 1U << fate && !result->lost && !result->missed;
}

/* Returns the interned names, the likeliest first. */
static GPtrArray *remaining_origins(const struct origin_check *check)
{
    GPtrArray *names = g_ptr_array_new();
    uint64_t dropped_call = 0;

    if (!check->has_recurred)
        return names;
    g_ptr_array_add(names, (void *)check->failure->function);
    FOR_EACH (struct candidate, candidate, check->failure->candidates) {
        if (always_had_fate(check, candidate, FATE_PASSED_ON))
            continue;
        /* An error that was dropped rules out every place that it could have come from. */
        if (always_had_fate(check, candidate, FATE_DROPPED) &&
            candidate->return_address != dropped_call) {
            dropped_call = candidate->return_address;
            g_ptr_array_set_size(names, 0);
        }
        if (!g_ptr_array_find(names, candidate->name, NULL))
            g_ptr_array_add(names, (void *)candidate->name);
    }
    return names;
}

void origin_check_send_verdict(const struct origin_check *check)
{
    g_autoptr(GPtrArray) names = remaining_origins(check);
    g_auto(Failure) verdict = {.syscall = check->failure->syscall,
                               .returned_by = check->failure->returned_by,
                               .error = check->failure->error,
                               .function = names->len ? names->pdata[0] : NULL,
                               .candidates = ARRAY_OF(struct candidate)};
    struct event hit = event_at_present(EVENT_HIT);

    for (unsigned i = 1; i < names->len; i++)
        g_array_append_val(verdict.candidates, (struct candidate){.name = names->pdata[i]});
    hit.site = event_stream_add_site(check->recording->stream,
                                     (struct event_site){.role = SITE_VERDICT, .name = "origin"});
    failure_send(&verdict, hit, check->recording->sink);
}
