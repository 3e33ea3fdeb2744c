#include "value/container.h"

struct container container_of_value(const struct type_origin *origin, struct value value)
{
    return (struct container){0};
}

const struct expr *alternative_test(struct arena *trees, const struct container *choice,
                                    unsigned index)
{
    const struct expr *test = choice->alternatives[index].when;
    if (test)
        return test;
    test = expr_constant(trees, 1);
    for (unsigned i = 0; i < index; i++)
        test = expr_binary(trees, EXPR_BOTH, test, expr_not(trees, choice->alternatives[i].when));
    return test;
}
