/* The DWARF implementations of struct debug_operations. */
#pragma once

#include "dwarf/debug_info.h"
#include "value/debug_source.h"

GPtrArray *debug_find_instances(struct debug_source *source, const struct function_query *query,
                                GError **error);
GPtrArray *debug_instances_at(struct debug_source *source, uint64_t address);
void debug_each_function_name(struct debug_source *source,
                              void (*visit)(const char *name, void *data), void *data);

const char *debug_qualified_name(const struct instance *instance);
enum language debug_language(const struct instance *instance);
struct position debug_declaration(const struct instance *instance);
const struct prototype *debug_prototype(const struct instance *instance);
bool debug_is_fragment(const struct instance *instance);

/* The debug information must be loaded. */
GPtrArray *debug_types_named(struct debug_info *info, const struct type_query *query);
bool debug_has_same_origin(const struct instance *a, const struct instance *b);
const char *debug_code_shared_with(const struct instance *function);
void debug_list_variables(const struct place *place, enum variable_scope scope, GArray *variables);
bool debug_find_variable(const struct place *place, const char *name, struct variable *variable);
bool debug_look_up(const struct place *place, const char *name, struct named_value *found,
                   GError **error);
const struct type *debug_variable_type(const struct place *place, const struct variable *variable);
struct location debug_variable_location(const struct place *place, const struct variable *variable);
GArray *debug_variable_ranges(const struct place *place, const struct variable *variable);
void debug_skip_prologue(struct place *place);
