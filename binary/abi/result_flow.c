/*
 * Follows a returned error through its caller's instructions, by abstract interpretation of each
 * path.
 */
#include "binary/result_flow.h"

enum { MOST_STEPS = 20000, MOST_SLOTS = 3 };

/* What a register or a word of memory holds. */
enum value {
    VALUE_UNKNOWN,
    VALUE_OTHER,       /* certainly not the error */
    VALUE_SAME_NUMBER, /* a constant that equals the error */
    VALUE_DERIVED,     /* something computed from the result */
    VALUE_RESULT,
};

/* The outcomes of the paths, as bits: one for each kind of returned value, and two others. */
enum {
    RETURNS_UNKNOWN = 1 << VALUE_UNKNOWN,
    RETURNS_OTHER = 1 << VALUE_OTHER,
    RETURNS_SAME_NUMBER = 1 << VALUE_SAME_NUMBER,
    RETURNS_DERIVED = 1 << VALUE_DERIVED,
    RETURNS_RESULT = 1 << VALUE_RESULT,
    ESCAPES = RETURNS_RESULT << 1, /* the error is stored, or given to a call */
    IS_LOST = ESCAPES << 1,        /* a path could not be followed */

    MAY_KEEP = RETURNS_RESULT | RETURNS_DERIVED | ESCAPES | IS_LOST,
    MAY_RECOVER = RETURNS_OTHER | RETURNS_UNKNOWN,
    IS_OBSCURE = RETURNS_UNKNOWN | RETURNS_DERIVED | IS_LOST,
};

/* A copy of the error, spilled at a register plus an offset. VALUE_UNKNOWN marks an unused slot. */
struct slot {
    int32_t offset;
    int16_t base;
    uint16_t value;
};

/* A point on some path. */
struct path {
    uint64_t address;
    unsigned waypoints_passed; /* of the route, if there is one */
    unsigned order;            /* of the latest comparison, if its outcome is known; else 0 */
    struct slot slots[MOST_SLOTS];
    uint8_t values[MOST_REGISTERS];
};

struct flow_search {
    struct running_code *code;
    const struct arch *arch;
    struct failed_call call;
    bool assumes_success;      /* the call has returned 0, in place of the error */
    const struct route *route; /* or NULL */
    GHashTable *waypoints;     /* to be filled in; or NULL */

    GHashTable *seen;                   /* struct path */
    GQueue with_result, without_result; /* the paths that are still to be followed */
    unsigned outcomes;
};

static unsigned hash_path(const void *data)
{
    const struct path *path = data;
    unsigned hash = path->address + path->waypoints_passed;
    for (unsigned i = 0; i < MOST_REGISTERS; i++)
        hash = hash * 31 + path->values[i];
    return hash;
}

static int paths_are_equal(const void *first, const void *second)
{
    const struct path *a = first, *b = second;
    return a->address == b->address && a->waypoints_passed == b->waypoints_passed &&
           a->order == b->order && memcmp(a->slots, b->slots, sizeof(a->slots)) == 0 &&
           memcmp(a->values, b->values, sizeof(a->values)) == 0;
}

static bool holds(const struct path *path, uint64_t registers, enum value value)
{
    for (unsigned i = 0; i < MOST_REGISTERS; i++) {
        if ((registers & REGISTER_BIT(i)) && path->values[i] == value)
            return true;
    }
    return false;
}

static bool depends_on_result(const struct path *path, uint64_t registers)
{
    return holds(path, registers, VALUE_RESULT) || holds(path, registers, VALUE_DERIVED);
}

static enum value value_of_first(const struct path *path, uint64_t registers)
{
    unsigned first = registers ? __builtin_ctzll(registers) : MOST_REGISTERS;
    return first < MOST_REGISTERS ? path->values[first] : VALUE_UNKNOWN;
}

static void set_registers(struct path *path, uint64_t registers, enum value value)
{
    for (unsigned i = 0; i < MOST_REGISTERS; i++) {
        if (registers & REGISTER_BIT(i))
            path->values[i] = value;
    }
    for (struct slot *slot = path->slots; slot < path->slots + MOST_SLOTS; slot++) {
        if (registers & REGISTER_BIT(slot->base))
            *slot = (struct slot){0};
    }
}

static struct slot *slot_of(struct path *path, const struct instruction *instruction)
{
    for (struct slot *slot = path->slots; slot < path->slots + MOST_SLOTS; slot++) {
        if (slot->value != VALUE_UNKNOWN && instruction->slot_size &&
            slot->base == instruction->slot_base && slot->offset == instruction->slot_offset)
            return slot;
    }
    return NULL;
}

/* Returns false if the path departs from the observed route. */
static bool follows_route(const struct route *route, struct path *path)
{
    if (!route || !g_hash_table_contains(route->observed, KEY(path->address)))
        return true;
    unsigned index = path->waypoints_passed++;
    return index < route->passed->len &&
           g_array_index(route->passed, uint64_t, index) == path->address;
}

static void reach(struct flow_search *search, struct path path, uint64_t address)
{
    path.address = address;
    if (!address || !follows_route(search->route, &path) ||
        g_hash_table_contains(search->seen, &path))
        return;
    struct path *kept = g_memdup2(&path, sizeof(path));
    g_hash_table_add(search->seen, kept);
    g_queue_push_tail(
        depends_on_result(kept, UINT64_MAX) ? &search->with_result : &search->without_result, kept);
}

static void note_waypoint(const struct flow_search *search, uint64_t address,
                          enum waypoint_kind kind)
{
    if (!search->waypoints || !address || running_code_role(search->code, address) != CODE_INSIDE)
        return;
    if (kind == WAYPOINT_AT_EXIT || !g_hash_table_contains(search->waypoints, KEY(address)))
        g_hash_table_insert(search->waypoints, KEY(address), KEY(kind));
}

static void end_path(struct flow_search *search, const struct path *path, enum value returned)
{
    if (!search->route || path->waypoints_passed == search->route->passed->len)
        search->outcomes |= 1U << returned;
}

static unsigned order_of(int32_t a, int32_t b)
{
    if (a == b)
        return ORDER_EQUAL;
    return (a < b ? ORDER_LESS : ORDER_GREATER) |
           ((uint32_t)a < (uint32_t)b ? ORDER_BELOW : ORDER_ABOVE);
}

/*
 * Returns the comparison outcome that the flags hold after the instruction, or 0 if it is unknown.
 */
static unsigned order_after(const struct flow_search *search, const struct path *path,
                            const struct instruction *instruction)
{
    if (!instruction->compares)
        return instruction->keeps_flags ? path->order : 0;
    enum value value = value_of_first(path, instruction->reads);
    if (value == VALUE_RESULT && search->assumes_success)
        return order_of(0, instruction->compared_with);
    if (value == VALUE_RESULT || value == VALUE_SAME_NUMBER)
        return order_of(search->call.result, instruction->compared_with);
    return 0;
}

static bool may_hold(const struct path *path, const struct instruction *instruction)
{
    return !path->order || !instruction->taken_if || (path->order & instruction->taken_if);
}

static bool may_fail(const struct path *path, const struct instruction *instruction)
{
    return !(path->order & instruction->taken_if);
}

static enum value value_of_constant(const struct flow_search *search, uint64_t constant)
{
    return (int32_t)constant == search->call.result ? VALUE_SAME_NUMBER : VALUE_OTHER;
}

static enum value value_written(const struct flow_search *search, struct path *path,
                                const struct instruction *instruction)
{
    const struct slot *slot = instruction->loads_slot ? slot_of(path, instruction) : NULL;

    if (slot)
        return slot->value;
    if (instruction->sets_constant)
        return value_of_constant(search, instruction->immediate);
    if (instruction->copies)
        return value_of_first(path, instruction->reads);
    uint64_t inputs = instruction->reads | (instruction->may_not_write ? instruction->writes : 0);
    return depends_on_result(path, inputs) ? VALUE_DERIVED : VALUE_UNKNOWN;
}

static void store(struct flow_search *search, struct path *path,
                  const struct instruction *instruction)
{
    struct slot *slot = slot_of(path, instruction);
    enum value value = VALUE_UNKNOWN;

    if (instruction->sets_constant)
        value = value_of_constant(search, instruction->immediate);
    else if (instruction->saved_register >= 0)
        value = path->values[instruction->saved_register];
    if (value == VALUE_SAME_NUMBER || depends_on_result(path, instruction->reads) ||
        holds(path, instruction->reads, VALUE_SAME_NUMBER))
        search->outcomes |= ESCAPES;
    if (slot)
        *slot = (struct slot){0};
    if (instruction->slot_size < sizeof(int32_t) ||
        (value != VALUE_RESULT && value != VALUE_SAME_NUMBER))
        return;
    for (slot = path->slots; slot < path->slots + MOST_SLOTS; slot++) {
        if (slot->value != VALUE_UNKNOWN)
            continue;
        *slot = (struct slot){
            .offset = instruction->slot_offset, .base = instruction->slot_base, .value = value};
        return;
    }
}

static void choose(struct flow_search *search, struct path path,
                   const struct instruction *instruction, int source)
{
    enum value value = source == CHOICE_OF_ZERO ? VALUE_OTHER : VALUE_UNKNOWN;

    set_registers(&path, instruction->writes, source < 0 ? value : path.values[source]);
    reach(search, path, running_code_next(search->code, instruction));
}

static void compute(struct flow_search *search, struct path path,
                    const struct instruction *instruction)
{
    bool moves_stack = instruction->writes & REGISTER_BIT(search->arch->stack_pointer);

    if (instruction->selects) {
        if (may_hold(&path, instruction))
            choose(search, path, instruction, instruction->choices[0]);
        if (may_fail(&path, instruction))
            choose(search, path, instruction, instruction->choices[1]);
        return;
    }
    if (instruction->stores || moves_stack)
        store(search, &path, instruction);
    set_registers(&path, instruction->writes, value_written(search, &path, instruction));
    reach(search, path, running_code_next(search->code, instruction));
}

/*
 * Notes whether the error escapes into a callee, and returns the kind of value that the callee
 * returns.
 */
static enum value pass_to_callee(struct flow_search *search, const struct path *path,
                                 enum code_role role)
{
    if (depends_on_result(path, search->arch->argument_registers))
        search->outcomes |= ESCAPES;
    return role == CODE_WATCHED_FUNCTION ? VALUE_OTHER : VALUE_UNKNOWN;
}

static void call(struct flow_search *search, struct path path,
                 const struct instruction *instruction)
{
    const struct arch *arch = search->arch;
    enum code_role role = running_code_role(search->code, instruction->target);

    if (role != CODE_PRESERVING_THUNK && role != CODE_NORETURN) {
        enum value returned = pass_to_callee(search, &path, role);
        set_registers(&path, ~(arch->preserved_registers | REGISTER_BIT(arch->stack_pointer)),
                      VALUE_UNKNOWN);
        path.values[arch->return_value] = returned;
    }
    reach(search, path, running_code_next(search->code, instruction));
}

static void leave(struct flow_search *search, const struct path *path,
                  const struct instruction *instruction)
{
    if (instruction->flow != FLOW_BRANCH)
        note_waypoint(search, instruction->address, WAYPOINT_AT_EXIT);
    end_path(search, path, path->values[search->arch->return_value]);
}

static void jump(struct flow_search *search, struct path path,
                 const struct instruction *instruction)
{
    enum code_role role = running_code_role(search->code, instruction->target);

    if (role == CODE_INSIDE)
        reach(search, path, instruction->target);
    else if (role == CODE_RETURN_THUNK)
        leave(search, &path, instruction);
    else if (role == CODE_INDIRECT_THUNK && depends_on_result(&path, UINT64_MAX))
        search->outcomes |= IS_LOST; /* it may be a switch */
    else if (role != CODE_NORETURN)
        end_path(search, &path, pass_to_callee(search, &path, role));
}

static void branch(struct flow_search *search, struct path path,
                   const struct instruction *instruction)
{
    uint64_t next = running_code_next(search->code, instruction);
    bool may_jump = may_hold(&path, instruction), may_fall_through = may_fail(&path, instruction);

    if (!instruction->keeps_flags)
        path.order = 0;
    if (may_jump && may_fall_through) {
        note_waypoint(search, instruction->target, WAYPOINT_ON_THE_WAY);
        note_waypoint(search, next, WAYPOINT_ON_THE_WAY);
    }
    if (may_jump)
        jump(search, path, instruction);
    if (may_fall_through)
        reach(search, path, next);
}

static void step(struct flow_search *search, struct path path)
{
    const struct instruction *instruction = running_code_at(search->code, path.address);
    if (!instruction) {
        search->outcomes |= IS_LOST;
        return;
    }
    path.order = order_after(search, &path, instruction);
    switch (instruction->flow) {
    case FLOW_NEXT:
        return compute(search, path, instruction);
    case FLOW_CALL:
        return call(search, path, instruction);
    case FLOW_BRANCH:
        return branch(search, path, instruction);
    case FLOW_JUMP:
        return jump(search, path, instruction);
    case FLOW_RETURN:
        return leave(search, &path, instruction);
    case FLOW_STOP: /* padding, or another tool's breakpoint */
        search->outcomes |= depends_on_result(&path, UINT64_MAX) ? IS_LOST : 0;
    }
}

/* Whether the remaining paths can no longer change the fate. */
static bool is_settled(const struct flow_search *search)
{
    unsigned outcomes = search->outcomes;

    if (search->waypoints || search->route)
        return false;
    if (search->assumes_success)
        return outcomes & (MAY_RECOVER | RETURNS_RESULT);
    if (outcomes & MAY_KEEP)
        return outcomes & IS_OBSCURE;
    return (outcomes & MAY_RECOVER) && !search->with_result.length;
}

/* The paths that still have the result go first, as most callers soon lose it or return it. */
static unsigned find_outcomes(struct flow_search search)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(hash_path, paths_are_equal, g_free, NULL);
    struct path first = {0};

    search.seen = seen;
    search.arch = running_code_arch(search.code);
    if (search.route)
        set_registers(&first, search.route->other_registers, VALUE_OTHER);
    first.values[search.arch->return_value] = VALUE_RESULT;
    reach(&search, first, search.call.return_address);
    for (unsigned steps = 0; !is_settled(&search); steps++) {
        const struct path *path =
            g_queue_pop_head(&search.with_result) ?: g_queue_pop_head(&search.without_result);
        if (!path)
            break;
        if (steps == MOST_STEPS) {
            search.outcomes |= IS_LOST;
            break;
        }
        step(&search, *path);
    }
    g_queue_clear(&search.with_result);
    g_queue_clear(&search.without_result);
    return search.outcomes;
}

enum result_fate result_fate(struct running_code *code, struct failed_call call)
{
    unsigned outcomes = find_outcomes((struct flow_search){.code = code, .call = call});

    if (!(outcomes & MAY_KEEP) && (outcomes & MAY_RECOVER))
        return FATE_DROPPED;
    if ((outcomes & ~(RETURNS_OTHER | ESCAPES)) == RETURNS_RESULT)
        return FATE_PASSED_ON;
    if (outcomes != RETURNS_SAME_NUMBER)
        return FATE_UNSURE;
    unsigned on_success =
        find_outcomes((struct flow_search){.code = code, .call = call, .assumes_success = true});
    return on_success & (MAY_RECOVER | RETURNS_RESULT) ? FATE_PASSED_ON : FATE_UNSURE;
}

GHashTable *result_waypoints(struct running_code *code, struct failed_call call)
{
    GHashTable *waypoints = g_hash_table_new(NULL, NULL);

    g_hash_table_insert(waypoints, KEY(call.return_address), KEY(WAYPOINT_ON_THE_WAY));
    find_outcomes((struct flow_search){.code = code, .call = call, .waypoints = waypoints});
    return waypoints;
}

enum result_fate result_fate_on_route(struct running_code *code, struct failed_call call,
                                      const struct route *route)
{
    unsigned outcomes =
        find_outcomes((struct flow_search){.code = code, .call = call, .route = route});
    /* The route is known to have returned the error, so no path that returns a constant did. */
    unsigned returned = outcomes & ~(ESCAPES | RETURNS_OTHER);

    if (returned == RETURNS_RESULT)
        return FATE_PASSED_ON;
    if (returned == RETURNS_SAME_NUMBER || (returned && !(outcomes & MAY_KEEP)))
        return FATE_DROPPED;
    return FATE_UNSURE;
}
