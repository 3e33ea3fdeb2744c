#include "stream/spans.h"

#include "base/bytes.h"

enum { MOST_SPARE_SPANS = 64 };

struct span_table {
    struct span_table_options options;
    GHashTable *owners; /* struct span_owner, by id */
    GHashTable *index;  /* a set of struct open_span; or NULL */
    size_t count;
    /* Most events in a row are of one thread, and open a span soon after they have closed one. */
    struct span_owner *latest_owner; /* or NULL */
    struct open_span *spares;        /* linked by `outer` */
    unsigned spare_count;
};

static unsigned hash_span(const void *data)
{
    const struct open_span *span = data;
    uint64_t words[] = {span->owner->id, span->key};
    return bytes_hash(bytes_at(words, sizeof(words)));
}

static int have_same_id(const void *a, const void *b)
{
    const struct open_span *first = a, *second = b;
    return first->key == second->key && first->kind == second->kind &&
           first->owner->id == second->owner->id;
}

struct span_table *span_table_new(struct span_table_options options)
{
    struct span_table *table = g_new(struct span_table, 1);

    options.span_size = options.span_size ?: sizeof(struct open_span);
    options.owner_size = options.owner_size ?: sizeof(struct span_owner);
    *table = (struct span_table){
        .options = options,
        .owners = g_hash_table_new(NULL, NULL),
        .index = options.is_indexed ? g_hash_table_new(hash_span, have_same_id) : NULL};
    return table;
}

void span_table_free(struct span_table *table)
{
    g_clear_pointer(&table->index, g_hash_table_unref);
    span_close_all(table);
    for (struct open_span *spare; (spare = table->spares); g_free(spare))
        table->spares = spare->outer;
    g_hash_table_unref(table->owners);
    g_free(table);
}

void *span_owner(const struct span_table *table, uint64_t owner)
{
    return table->latest_owner && table->latest_owner->id == owner
               ? table->latest_owner
               : g_hash_table_lookup(table->owners, KEY(owner));
}

void *span_innermost(const struct span_table *table, uint64_t owner)
{
    const struct span_owner *found = span_owner(table, owner);
    return found ? found->innermost : NULL;
}

static struct open_span *allocate_span(struct span_table *table)
{
    struct open_span *span = table->spares;

    if (!span)
        return g_malloc0(table->options.span_size);
    table->spares = span->outer;
    table->spare_count--;
    return memset(span, 0, table->options.span_size);
}

static void free_span(struct span_table *table, struct open_span *span)
{
    if (table->spare_count == MOST_SPARE_SPANS)
        return g_free(span);
    span->outer = table->spares;
    table->spares = span;
    table->spare_count++;
}

void *span_open(struct span_table *table, struct span_id id)
{
    if (table->options.most_spans && table->count >= table->options.most_spans)
        return NULL;
    struct span_owner *owner = span_owner(table, id.owner);
    if (!owner) {
        owner = g_malloc0(table->options.owner_size);
        owner->id = id.owner;
        g_hash_table_insert(table->owners, KEY(id.owner), owner);
    }

    struct open_span *span = allocate_span(table);
    table->latest_owner = owner;
    *span = (struct open_span){
        .owner = owner, .key = id.key, .kind = id.kind, .outer = owner->innermost};
    *(span->outer ? &span->outer->inner : &owner->outermost) = span;
    owner->innermost = span;
    owner->count++;
    table->count++;
    if (table->index)
        g_hash_table_add(table->index, span);
    return span;
}

void *span_find(const struct span_table *table, struct span_id id)
{
    struct span_owner owner = {.id = id.owner};
    struct open_span sought = {.owner = &owner, .key = id.key, .kind = id.kind};
    return table->count ? g_hash_table_lookup(table->index, &sought) : NULL;
}

void span_close(struct span_table *table, void *data)
{
    struct open_span *span = data;
    struct span_owner *owner = span->owner;

    if (table->index)
        g_hash_table_remove(table->index, span);
    if (table->options.clear_span)
        table->options.clear_span(span);
    *(span->outer ? &span->outer->inner : &owner->outermost) = span->inner;
    *(span->inner ? &span->inner->outer : &owner->innermost) = span->outer;
    free_span(table, span);
    table->count--;
    if (--owner->count)
        return;
    table->latest_owner = NULL;
    g_hash_table_remove(table->owners, KEY(owner->id));
    if (table->options.clear_owner)
        table->options.clear_owner(owner);
    g_free(owner);
}

void span_close_owner(struct span_table *table, uint64_t owner)
{
    for (void *span; (span = span_innermost(table, owner));)
        span_close(table, span);
}

void span_close_all(struct span_table *table)
{
    g_autoptr(GPtrArray) owners = span_owners(table, NULL, NULL);
    FOR_EACH_POINTER (const struct span_owner, owner, owners)
        span_close_owner(table, owner->id);
}

static int compare_owners(const void *a, const void *b)
{
    return COMPARE((*(const struct span_owner *const *)a)->id,
                   (*(const struct span_owner *const *)b)->id);
}

GPtrArray *span_owners(const struct span_table *table, span_owner_test *test, const void *data)
{
    GPtrArray *owners = g_ptr_array_new();
    GHashTableIter iterator;

    g_hash_table_iter_init(&iterator, table->owners);
    for (void *owner; g_hash_table_iter_next(&iterator, NULL, &owner);) {
        if (!test || test(owner, data))
            g_ptr_array_add(owners, owner);
    }
    g_ptr_array_sort(owners, compare_owners);
    return owners;
}
