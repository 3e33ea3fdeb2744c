#include "variable_changes.h"

struct known_variable {
    struct datum *value; /* from data_copy() */
    unsigned declared_line;
    unsigned seen_at_line; /* the line of the probe that last saw it */
    uint64_t last_seen;    /* how many lines had begun before that hit */
    bool was_shown;        /* Until it is shown, it may hold only stale stack contents. */
    bool awaits_store;     /* The instructions after that probe write to it. */
};

struct watched {
    GHashTable *variables;         /* a set of struct known_variable, which owns them */
    const struct line_probe *line; /* the line that began last; or NULL */
    GArray *changes;               /* the changes of that line */
    uint64_t line_count;
};

static void clear_change(void *change)
{
    g_rc_box_release(((struct change *)change)->value);
}

GArray *changes_new(void)
{
    GArray *changes = ARRAY_OF(struct change);
    g_array_set_clear_func(changes, clear_change);
    return changes;
}

static unsigned hash_variable(const void *data)
{
    const struct known_variable *variable = data;
    return g_str_hash(variable->value->name) + variable->declared_line;
}

static int is_same_variable(const void *a, const void *b)
{
    const struct known_variable *first = a, *second = b;
    return first->declared_line == second->declared_line &&
           strcmp(first->value->name, second->value->name) == 0;
}

static void free_variable(void *variable)
{
    g_rc_box_release(((struct known_variable *)variable)->value);
    g_free(variable);
}

struct watched *watched_new(void)
{
    struct watched *watched = g_new0(struct watched, 1);
    watched->variables =
        g_hash_table_new_full(hash_variable, is_same_variable, free_variable, NULL);
    return watched;
}

void watched_free(struct watched *watched)
{
    g_clear_pointer(&watched->changes, g_array_unref);
    g_hash_table_unref(watched->variables);
    g_free(watched);
}

static struct known_variable *add_variable(struct watched *watched, const struct datum *value,
                                           unsigned declared_line)
{
    struct known_variable *variable = g_new(struct known_variable, 1);
    *variable = (struct known_variable){
        .value = data_copy(value, 1), .declared_line = declared_line, .was_shown = !declared_line};
    g_hash_table_add(watched->variables, variable);
    return variable;
}

void watched_begin(struct watched *watched, const struct line_hit *call)
{
    for (unsigned i = 0; i < call->value_count; i++) {
        if (call->values[i].kind != DATUM_NULL)
            add_variable(watched, &call->values[i], 0)->seen_at_line =
                call->probe->copy->listing->number;
    }
}

void watched_begin_line(struct watched *watched, const struct line_probe *line, GArray *changes)
{
    g_clear_pointer(&watched->changes, g_array_unref);
    watched->changes = g_array_ref(changes);
    watched->line = line;
    watched->line_count++;
}

/* One variable in one hit. */
struct observation {
    const struct datum *value;
    const struct watched_variable *watch;
    unsigned line;
    bool is_in_shared_code; /* There, a register's location may describe another path. */
};

static void note_change(struct watched *watched, struct known_variable *variable,
                        struct line_pair between)
{
    struct change change = {.value = g_rc_box_acquire(variable->value), .between = between};

    for (unsigned i = watched->changes->len; i-- > 0;) {
        const struct change *earlier = &g_array_index(watched->changes, struct change, i);
        if (strcmp(earlier->value->name, variable->value->name) == 0)
            g_array_remove_index(watched->changes, i);
    }
    g_array_append_val(watched->changes, change);
    variable->was_shown = true;
}

/* A variable that has never been shown may have got its value at any time since its declaration. */
static void note_first_value(struct watched *watched, struct known_variable *variable,
                             const struct observation *observation)
{
    unsigned line = watched->line->site.place.line;
    bool is_next_line = observation->line == line || observation->line == line + 1;
    struct line_pair between = {.from = variable->declared_line, .to = observation->line};

    if (variable->declared_line == line &&
        (observation->watch->has_one_location || is_next_line || watched->line->runs_straight))
        note_change(watched, variable, (struct line_pair){0});
    else if (variable->declared_line <= line)
        note_change(watched, variable, between);
}

/* Before its declaration its storage may hold another variable. At the end it is destroyed. */
static bool is_alive(const struct known_variable *variable, const struct line_probe *line,
                     const struct watched_variable *watch)
{
    return !(line->ends_function && watch->may_have_destructor) &&
           (variable->was_shown || variable->declared_line <= line->site.place.line);
}

/* A probe that begins a line fires before that line is counted. */
static bool was_seen_in_last_line(const struct watched *watched,
                                  const struct known_variable *variable)
{
    return watched->line && variable->last_seen + 1 >= watched->line_count &&
           variable->seen_at_line == watched->line->site.place.line;
}

/*
 * An optimizer may leave a line without a probe, or move a register's update away from its line.
 * Only markers say where among the instructions such an assignment takes effect.
 */
static bool is_change_of(const struct line_probe *line, const struct observation *observation)
{
    const struct watched_variable *watch = observation->watch;
    return (watch->is_in_memory && watch->has_one_location) ||
           (line->runs_straight && !observation->is_in_shared_code) ||
           (line->evidence == LINE_BY_MARKER && watch->declared_line == line->site.place.line);
}

static void take_value(struct watched *watched, struct known_variable *variable,
                       const struct observation *observation)
{
    bool is_changed = !datum_equal(variable->value, observation->value);
    struct line_pair between = {.from = variable->seen_at_line, .to = observation->line};

    if (is_changed) {
        g_rc_box_release(variable->value);
        variable->value = data_copy(observation->value, 1);
    }
    if (!watched->line || !is_alive(variable, watched->line, observation->watch))
        return;
    if (was_seen_in_last_line(watched, variable) && is_change_of(watched->line, observation))
        between = (struct line_pair){0};
    if (is_changed || (!variable->was_shown && variable->awaits_store))
        note_change(watched, variable, between);
    else if (!variable->was_shown && !observation->watch->is_in_memory)
        note_first_value(watched, variable, observation);
}

/* Returns NULL if the variable is new, which includes re-entering its block. */
static struct known_variable *find_variable(struct watched *watched,
                                            const struct observation *observation)
{
    struct known_variable key = {.value = (struct datum *)observation->value,
                                 .declared_line = observation->watch->declared_line};
    struct known_variable *variable = g_hash_table_lookup(watched->variables, &key);

    if (!variable || was_seen_in_last_line(watched, variable) ||
        !observation->watch->is_in_memory || observation->line > variable->declared_line)
        return variable;
    g_hash_table_remove(watched->variables, &key);
    return NULL;
}

void watched_update(struct watched *watched, const struct line_hit *hit, enum certainty certainty)
{
    for (unsigned i = 0; i < hit->value_count; i++) {
        const struct watched_variable *watch = &hit->probe->variables[i];
        struct observation observation = {.value = &hit->values[i],
                                          .watch = watch,
                                          .line = hit->probe->site.place.line,
                                          .is_in_shared_code = certainty == HIT_AMBIGUOUS};
        if (observation.value->kind == DATUM_NULL)
            continue;

        struct known_variable *variable = find_variable(watched, &observation);
        if (variable) {
            take_value(watched, variable, &observation);
        } else {
            variable = add_variable(watched, observation.value, watch->declared_line);
            if (watched->line && watch->declared_line &&
                (!watch->is_in_memory || watch->is_set_when_in_scope))
                note_first_value(watched, variable, &observation);
        }
        variable->last_seen = watched->line_count;
        variable->seen_at_line = observation.line;
        variable->awaits_store = watch->is_stored_next;
    }
}
