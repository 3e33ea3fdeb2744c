#include "stack_rows.h"

static void clear_row(void *row)
{
    stack_unref(((struct stack_row *)row)->stack);
}

struct stack_rows stack_rows_new(struct arena *arena, size_t row_size)
{
    return (struct stack_rows){.table = ADOPT(arena, table_new(row_size, clear_row), table_free),
                               .key = arena_pointer_array(arena)};
}

void *stack_rows_get(const struct stack_rows *rows, const struct stack *stack)
{
    GPtrArray *key = rows->key;

    g_ptr_array_set_size(key, (int)stack->frames->len);
    for (unsigned i = 0; i < stack->frames->len; i++)
        key->pdata[i] = (void *)g_array_index(stack->frames, struct frame, i).code;

    struct stack_row *row = table_row(rows->table, bytes_at(key->pdata, key->len * sizeof(void *)));
    row->stack = row->stack ?: stack_ref(stack);
    return row;
}
