/* A table with a row for each call stack. One stack in two processes has one row. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "stream/stack_table.h"

/* The key is the code of each frame. `stack` is the first stack that had this key. */
struct stack_row {
    struct row row;
    const struct stack *stack;
};

struct stack_rows {
    struct table *table;
    GPtrArray *key; /* a buffer */
};

/* The rows may be larger than a struct stack_row, and then begin with one. The arena owns them. */
struct stack_rows stack_rows_new(struct arena *arena, size_t row_size);
/* Returns the stack's row, which is zeroed if it is new. */
void *stack_rows_get(const struct stack_rows *rows, const struct stack *stack);
