#include "changes.h"

/* How far back a change is traced, in code whose variables come into view late. */
enum { RECENT_LINES = 16 };

struct known_variable {
    struct datum *value; /* from data_copy() */
    unsigned declared_line;
    uint64_t last_seen; /* how many lines had begun by then */
    bool was_shown;     /* until then, it may hold only what was left on the stack */
};

struct recent_line {
    const struct line_probe *probe;
    GPtrArray *changes;
};

struct watched {
    GArray *variables;                      /* struct known_variable */
    struct recent_line lines[RECENT_LINES]; /* a ring */
    uint64_t line_count;
};

static void clear_variable(void *variable)
{
    g_rc_box_release(((struct known_variable *)variable)->value);
}

struct watched *watched_new(void)
{
    struct watched *watched = g_new0(struct watched, 1);
    watched->variables = ARRAY_OF(struct known_variable);
    g_array_set_clear_func(watched->variables, clear_variable);
    return watched;
}

void watched_free(struct watched *watched)
{
    for (unsigned i = 0; i < RECENT_LINES; i++)
        g_clear_pointer(&watched->lines[i].changes, g_ptr_array_unref);
    g_array_unref(watched->variables);
    g_free(watched);
}

static struct known_variable *add_variable(struct watched *watched, const struct datum *value,
                                           unsigned declared_line)
{
    struct known_variable variable = {
        .value = data_copy(value, 1), .declared_line = declared_line, .was_shown = !declared_line};
    g_array_append_val(watched->variables, variable);
    return &g_array_index(watched->variables, struct known_variable, watched->variables->len - 1);
}

void watched_begin(struct watched *watched, const struct line_hit *call)
{
    for (unsigned i = 0; i < call->value_count; i++) {
        if (call->values[i].kind != DATUM_NULL)
            add_variable(watched, &call->values[i], 0);
    }
}

void watched_begin_line(struct watched *watched, const struct line_probe *line, GPtrArray *changes)
{
    struct recent_line *slot = &watched->lines[watched->line_count++ % RECENT_LINES];
    g_clear_pointer(&slot->changes, g_ptr_array_unref);
    *slot = (struct recent_line){.probe = line, .changes = g_ptr_array_ref(changes)};
}

/* The last line is 0 back. NULL if that one is not kept. */
static const struct recent_line *line_back(const struct watched *watched, uint64_t steps)
{
    return steps < MIN(watched->line_count, RECENT_LINES)
               ? &watched->lines[(watched->line_count - 1 - steps) % RECENT_LINES]
               : NULL;
}

void watched_close_earlier_lines(struct watched *watched)
{
    GPtrArray *changes = line_back(watched, 0)->changes;
    for (unsigned i = 0; i < MIN(watched->line_count, RECENT_LINES); i++) {
        g_autoptr(GPtrArray) closed G_GNUC_UNUSED = watched->lines[i].changes;
        watched->lines[i].changes = g_ptr_array_ref(changes);
    }
}

static struct known_variable *find_variable(const struct watched *watched, const char *name,
                                            unsigned declared_line)
{
    FOR_EACH (struct known_variable, variable, watched->variables) {
        if (variable->declared_line == declared_line && strcmp(variable->value->name, name) == 0)
            return variable;
    }
    return NULL;
}

static bool is_in_name(char character)
{
    return g_ascii_isalnum(character) || character == '_';
}

/* What follows the name's next use from `from` on, other than as a member; or NULL. */
static const char *past_use(const char *text, const char *from, const char *name)
{
    for (const char *at = from; at && *name && (at = strstr(at, name)); at++) {
        bool is_member =
            at > text && (at[-1] == '.' || (at > text + 1 && g_str_has_prefix(at - 2, "->")));
        if ((at == text || !is_in_name(at[-1])) && !is_member && !is_in_name(at[strlen(name)]))
            return at + strlen(name);
    }
    return NULL;
}

static bool mentions(const char *text, const char *name)
{
    return past_use(text, text, name);
}

/* As in "int sum = 0" or "sum := 0", and not "p->sum = 0" or "sum == 0". */
static bool assigns(const char *text, const char *name)
{
    for (const char *after = text; (after = past_use(text, after, name));) {
        const char *sign = after + strspn(after, " \t:");
        if (sign[0] == '=' && sign[1] != '=')
            return true;
    }
    return false;
}

/* The latest line to name the variable since it was last seen, if that one assigns it; or NULL. */
static const struct recent_line *assigning_line(const struct watched *watched,
                                                const struct known_variable *variable)
{
    const char *name = variable->value->name;
    const struct recent_line *line;

    for (uint64_t steps = 0;
         steps < watched->line_count - variable->last_seen && (line = line_back(watched, steps));
         steps++) {
        if (mentions(line->probe->text, name))
            return assigns(line->probe->text, name) ? line : NULL;
    }
    return NULL;
}

/*
 * A variable may come into view as its block begins, by a bare declaration or wherever the
 * optimizer finds it room, and still be unset. A constant is never that.
 */
static bool may_have_set(const struct line_probe *line, const struct known_variable *variable,
                         const struct capture *capture)
{
    bool is_constant = capture->expr && capture->expr->op == EXPR_CONSTANT;

    if (line->text && !is_constant && !mentions(line->text, variable->value->name))
        return false;
    if (variable->declared_line == line->site.place.line)
        return !line->text || strpbrk(line->text, "=({");
    return variable->declared_line && variable->declared_line < line->site.place.line;
}

static void note_change(GPtrArray *changes, struct known_variable *variable)
{
    for (unsigned i = changes->len; i-- > 0;) {
        if (strcmp(((struct datum *)changes->pdata[i])->name, variable->value->name) == 0)
            g_ptr_array_remove_index(changes, i);
    }
    g_ptr_array_add(changes, g_rc_box_acquire(variable->value));
    variable->was_shown = true;
}

/* Before its declaration its room may serve another, and at a block's end it is destroyed. */
static bool is_alive(const struct known_variable *variable, const struct line_probe *line)
{
    bool ends_block = line->text && !line->text[strspn(line->text, " \t}")];
    return !ends_block && (variable->was_shown || variable->declared_line <= line->site.place.line);
}

/* Takes a known variable's value, and returns the line that has changed it; or NULL. */
static const struct recent_line *take_value(const struct watched *watched,
                                            struct known_variable *variable,
                                            const struct datum *value)
{
    const struct recent_line *last = line_back(watched, 0);

    if (datum_equal(variable->value, value))
        return !variable->was_shown && last && assigns(last->probe->text, value->name) ? last
                                                                                       : NULL;
    g_rc_box_release(variable->value);
    variable->value = data_copy(value, 1);

    const struct recent_line *assigning = assigning_line(watched, variable);
    if (assigning)
        return assigning;
    return last && is_alive(variable, last->probe) ? last : NULL;
}

/* Likewise, for a variable that has just come into view. */
static const struct recent_line *first_setter(const struct watched *watched,
                                              const struct known_variable *variable,
                                              const struct capture *capture)
{
    const struct recent_line *last = line_back(watched, 0);
    const struct recent_line *assigning = assigning_line(watched, variable);

    if (assigning && variable->declared_line <= assigning->probe->site.place.line)
        return assigning;
    return last && may_have_set(last->probe, variable, capture) ? last : NULL;
}

void watched_update(struct watched *watched, const struct line_hit *hit)
{
    for (unsigned i = 0; i < hit->value_count; i++) {
        const struct datum *value = &hit->values[i];
        unsigned declared_line = hit->probe->declared_lines[i];
        struct known_variable *variable = find_variable(watched, value->name, declared_line);
        const struct recent_line *setter;

        if (value->kind == DATUM_NULL)
            continue;
        if (variable) {
            setter = take_value(watched, variable, value);
        } else {
            variable = add_variable(watched, value, declared_line);
            setter = first_setter(watched, variable,
                                  &g_array_index(hit->probe->site.captures, struct capture, i));
        }
        variable->last_seen = watched->line_count;
        if (setter)
            note_change(setter->changes, variable);
    }
}
