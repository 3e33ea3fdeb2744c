#include "stream/stack_table.h"

#include "base/bytes.h"

/* The stacks that nobody holds may take about 6 MB. */
enum { MOST_RECENT_FRAMES = 1 << 18, FRAMES_OF_OVERHEAD = 4 };

struct stack_table {
    GHashTable *stacks; /* a set, compared by their frames */
    GPtrArray *recent;  /* It holds a reference to each. */
    size_t recent_frames;
    uint64_t last_number;
};

static struct bytes bytes_of_stack(const struct stack *stack)
{
    return bytes_at(stack->frames->data, stack->frames->len * sizeof(struct frame));
}

static unsigned hash_stack(const void *stack)
{
    return bytes_hash(bytes_of_stack(stack));
}

static int have_same_frames(const void *a, const void *b)
{
    return bytes_compare(bytes_of_stack(a), bytes_of_stack(b)) == 0;
}

struct stack_table *stack_table_new(void)
{
    struct stack_table *table = g_new0(struct stack_table, 1);
    table->stacks = g_hash_table_new(hash_stack, have_same_frames);
    table->recent = g_ptr_array_new_with_free_func((GDestroyNotify)stack_unref);
    return table;
}

void stack_table_free(struct stack_table *table)
{
    g_ptr_array_unref(table->recent);
    g_hash_table_unref(table->stacks);
    g_free(table);
}

static void forget_recent(struct stack_table *table)
{
    g_ptr_array_set_size(table->recent, 0);
    table->recent_frames = 0;
}

const struct stack *stack_table_add(struct stack_table *table, const GArray *frames)
{
    struct stack *stack =
        g_hash_table_lookup(table->stacks, &(struct stack){.frames = (GArray *)frames});
    if (stack)
        return stack;

    if (table->recent_frames > MOST_RECENT_FRAMES)
        forget_recent(table);
    stack = g_new(struct stack, 1);
    *stack = (struct stack){.number = ++table->last_number,
                            .frames = g_array_copy((GArray *)frames),
                            .references = 1,
                            .table = table};
    g_hash_table_add(table->stacks, stack);
    g_ptr_array_add(table->recent, stack);
    table->recent_frames += frames->len + FRAMES_OF_OVERHEAD;
    return stack;
}

const struct stack *stack_ref(const struct stack *stack)
{
    if (stack)
        ((struct stack *)stack)->references++;
    return stack;
}

void stack_unref(const struct stack *shared)
{
    struct stack *stack = (struct stack *)shared;

    if (!stack || --stack->references)
        return;
    if (stack->table)
        g_hash_table_remove(stack->table->stacks, stack);
    g_array_unref(stack->frames);
    g_free(stack);
}

/* Rewritten stacks may be equal to each other, so they leave the set. */
void stack_table_rewrite(struct stack_table *table,
                         GArray *(*rewrite)(void *state, const GArray *frames), void *state)
{
    GHashTableIter iterator;

    forget_recent(table);
    g_hash_table_iter_init(&iterator, table->stacks);
    for (struct stack *stack; g_hash_table_iter_next(&iterator, (void **)&stack, NULL);) {
        g_autoptr(GArray) old = stack->frames;
        g_hash_table_iter_remove(&iterator);
        stack->table = NULL;
        stack->frames = rewrite(state, old);
    }
}
