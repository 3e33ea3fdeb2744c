#include "changes.h"

struct known_variable {
    struct datum *value; /* from data_copy() */
    unsigned declared_line;
    bool was_shown; /* until then, it may hold only what was left on the stack */
};

struct watched {
    GArray *variables; /* struct known_variable */
};

static void clear_variable(void *variable)
{
    g_rc_box_release(((struct known_variable *)variable)->value);
}

struct watched *watched_new(void)
{
    struct watched *watched = g_new(struct watched, 1);
    watched->variables = ARRAY_OF(struct known_variable);
    g_array_set_clear_func(watched->variables, clear_variable);
    return watched;
}

void watched_free(struct watched *watched)
{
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

static struct known_variable *find_variable(const struct watched *watched, const char *name,
                                            unsigned declared_line)
{
    FOR_EACH (struct known_variable, variable, watched->variables) {
        if (variable->declared_line == declared_line && strcmp(variable->value->name, name) == 0)
            return variable;
    }
    return NULL;
}

/* As in "int sum = 0" or "sum := 0", and not "p->sum = 0" or "sum == 0". */
static bool assigns(const char *text, const char *name)
{
    for (const char *at = text; at && *name && (at = strstr(at, name)); at++) {
        const char *after = at + strlen(name);
        bool is_own_word = at == text || !(g_ascii_isalnum(at[-1]) || strchr("_.>", at[-1]));
        after += strspn(after, " \t:");
        if (is_own_word && after[0] == '=' && after[1] != '=')
            return true;
    }
    return false;
}

/* A variable may come into view as its block begins, or by a bare declaration, and still be unset.
 */
static bool may_have_set(const struct line_probe *line, unsigned declared_line)
{
    if (declared_line == line->site.place.line)
        return !line->text || strpbrk(line->text, "=({");
    return declared_line && declared_line < line->site.place.line;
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

void watched_update(struct watched *watched, const struct line_hit *hit,
                    const struct line_probe *last, GPtrArray *changes)
{
    for (unsigned i = 0; i < hit->value_count; i++) {
        const struct datum *value = &hit->values[i];
        unsigned declared_line = hit->probe->declared_lines[i];
        struct known_variable *variable = find_variable(watched, value->name, declared_line);
        bool has_changed;

        if (value->kind == DATUM_NULL)
            continue;
        if (!variable) {
            variable = add_variable(watched, value, declared_line);
            has_changed = last && may_have_set(last, declared_line);
        } else if (datum_equal(variable->value, value)) {
            has_changed = last && !variable->was_shown && assigns(last->text, value->name);
        } else {
            g_rc_box_release(variable->value);
            variable->value = data_copy(value, 1);
            has_changed = last;
        }
        if (has_changed)
            note_change(changes, variable);
    }
}
