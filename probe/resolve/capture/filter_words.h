/* Evaluates the keywords that expressions inherit from the kernel's event filters. */
#pragma once

#include "resolve/evaluation.h"

#define CPUS_USAGE                                                                                 \
    "A list of CPUs tests a number or a cpumask with &, == or !=, as in cpu & CPUS{0-3,8}."

/* Returns whether the name is common_type, common_flags or common_preempt_count. */
bool is_header_field(const char *name);
bool operand_of_header_field(const struct evaluation *evaluation, const char *name,
                             struct operand *result, GError **error);

/* Returns whether `member` is the filter suffix `name`, rather than a member of the object. */
bool is_filter_suffix(const struct syntax *member, const char *name, const struct operand *object);
/* Evaluates "pointer.ustring". The result replaces `pointer`. */
bool apply_ustring(const struct evaluation *evaluation, struct operand *pointer, GError **error);
/* Evaluates "address.function == name". The result replaces `address`. */
bool compare_with_function(const struct evaluation *evaluation, const struct syntax *comparison,
                           struct operand *address, GError **error);
/* Evaluates "cpu & CPUS{1-3,8}" or "cpumask == CPUS{1}". The result replaces `subject`. */
bool compare_with_cpus(const struct evaluation *evaluation, const struct syntax *comparison,
                       struct operand *subject, GError **error);
