#include "matches.h"

enum match match_of_hit(struct recorded_expression *condition, const struct event *hit)
{
    struct datum value;

    if (!recorded_expression_evaluate(condition, hit, &value))
        return MATCH_UNFIT;
    if (value.kind == DATUM_NULL)
        return MATCH_UNDECIDED;
    return value.number ? MATCH_YES : MATCH_NO;
}

enum match match_so_far(struct recorded_expression *condition, const struct event *hit)
{
    struct datum value;

    if (!recorded_expression_try(condition, hit, &value))
        return MATCH_UNFIT;
    if (value.kind == DATUM_NULL)
        return MATCH_PENDING;
    return value.number ? MATCH_YES : MATCH_NO;
}

void match_counts_explain(const struct match_counts *counts, struct diagnostics *diagnostics)
{
    bool has_fitted = counts->of[MATCH_NO] || counts->of[MATCH_UNDECIDED];
    uint64_t rejected = counts->of[has_fitted ? MATCH_NO : MATCH_UNFIT];
    g_autofree char *note =
        g_strdup_printf("there are no events, because --where rejected all %" PRIu64 ".", rejected);

    if (counts->of[MATCH_UNDECIDED])
        diagnostics_warn(
            diagnostics, WARNING_MISSED_HITS, NULL,
            "--where could not be evaluated for %" PRIu64 " of the events or calls, which are "
            "left out: a value was unreadable or cut, a call had not returned, or a divisor was 0.",
            counts->of[MATCH_UNDECIDED]);
    if (rejected && !counts->of[MATCH_YES])
        diagnostics_add(diagnostics, (struct diagnostic){.severity = SEVERITY_NOTE,
                                                         .code = WARNING_MISSED_HITS,
                                                         .message = note});
}
