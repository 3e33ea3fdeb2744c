/*
 * Finding functions by name. One pass over all units notes the names that each defines; a search
 * then reads in full only the units that have a name it wants. A search for one known name can do
 * without that pass: it looks for the name's offset in .debug_str among the raw bytes of each unit.
 * Every step uses every core.
 */
#include "scanner.h"
#include "units.h"
#include "word_search.h"

enum { BYTES_PER_THREAD = 1 << 20, MOST_THREADS = 8, MOST_DIRECT_SEARCHES = 2 };

struct indexed_unit {
    uint64_t offset;
    enum scan_result result;
    const char **names;
    unsigned name_count;
    GArray *matches; /* struct scanned_instance, during a search */
};

struct name_index {
    struct image *image;
    GPtrArray *units;
    GMutex lock;
    uint64_t next; /* the first unclaimed offset while indexing, or unit while searching */
    name_filter *filter;
    const void *filter_data;
    struct word_set words; /* one of which is in any unit that has the name */
};

static void free_indexed_unit(void *data)
{
    g_free((void *)((struct indexed_unit *)data)->names);
    g_free(data);
}

static void free_index(void *data)
{
    struct name_index *index = data;
    g_ptr_array_unref(index->units);
    g_mutex_clear(&index->lock);
    g_free(index);
}

static void run_on_all_cores(struct name_index *index, GThreadFunc work)
{
    size_t worthwhile = index->image->raw.info.size / BYTES_PER_THREAD;
    size_t count = MIN(MIN(worthwhile, MOST_THREADS), g_get_num_processors());
    GThread *threads[MOST_THREADS] = {0};

    index->next = 0;
    for (size_t i = 1; i < count; i++)
        threads[i] = g_thread_try_new("scan", work, index, NULL);
    work(index);
    for (size_t i = 1; i < count; i++) {
        if (threads[i])
            g_thread_join(threads[i]);
    }
}

static struct scanner *scanner_for(struct image *image)
{
    return scanner_new(&image->raw, image->kind != IMAGE_PROGRAM);
}

/* Units are found as they are claimed: a walk of their headers alone would map every page. */
static struct indexed_unit *claim_new_unit(struct name_index *index)
{
    struct bytes info = index->image->raw.info;
    struct indexed_unit *unit = NULL;

    g_mutex_lock(&index->lock);
    if (index->next < info.size) {
        struct cursor cursor = cursor_at(info, index->next);
        unit = g_new0(struct indexed_unit, 1);
        unit->offset = index->next;
        g_ptr_array_add(index->units, unit);
        cursor_enter_unit(&cursor);
        index->next = cursor.end - info.data;
    }
    g_mutex_unlock(&index->lock);
    return unit;
}

static void *index_units(void *data)
{
    struct name_index *index = data;
    g_autoptr(Scanner) scanner = scanner_for(index->image);
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (struct indexed_unit *unit; (unit = claim_new_unit(index));) {
        g_ptr_array_set_size(names, 0);
        unit->result = scan_names(scanner, unit->offset, names);
        unit->names = g_memdup2(names->pdata, names->len * sizeof(char *));
        unit->name_count = names->len;
    }
    return NULL;
}

static struct name_index *new_index(struct image *image)
{
    struct name_index *index = image_adopt(image, g_new0(struct name_index, 1), free_index);
    index->image = image;
    index->units = g_ptr_array_new_with_free_func(free_indexed_unit);
    g_mutex_init(&index->lock);
    return index;
}

static struct name_index *index_of(struct image *image)
{
    if (!image->names) {
        image->names = new_index(image);
        run_on_all_cores(image->names, index_units);
    }
    return image->names;
}

static void search_unit(const struct name_index *index, struct scanner *scanner,
                        struct indexed_unit *unit)
{
    unit->matches = ARRAY_OF(struct scanned_instance);
    unit->result =
        scan_instances(scanner, unit->offset, index->filter, index->filter_data, unit->matches);
}

/* Mind the tails of longer strings, which the linker merges, and names written into the DIE itself.
 */
static bool find_words(struct image *image, const char *name, struct word_set *words)
{
    struct bytes strings = image->raw.str;
    size_t length = strlen(name);
    uint32_t start;

    if (length < sizeof(start) || strings.size > UINT32_MAX || image->alternate_dwarf)
        return false;
    memcpy(&start, name, sizeof(start));
    *words = (struct word_set){{start}, 1, sizeof(start)};
    for (const uint8_t *at = strings.data;
         at && (at = memmem(at, strings.data + strings.size - at, name, length)); at++) {
        if ((!at[length] || at[length] == '<') && !word_set_add(words, at - strings.data))
            return false;
    }
    /* A name that is not there at all is misspelt, and suggesting others takes the index. */
    return words->count > 1 && scan_has_nothing_foreign(&image->raw);
}

static void *search_directly(void *data)
{
    struct name_index *index = data;
    g_autoptr(Scanner) scanner = scanner_for(index->image);

    for (struct indexed_unit *unit; (unit = claim_new_unit(index));) {
        struct cursor cursor = cursor_at(index->image->raw.info, unit->offset);
        cursor_enter_unit(&cursor);
        if (cursor.failed || cursor_number(&cursor, 2) - 2 > 3)
            unit->result = SCAN_DAMAGED;
        else if (word_set_occurs_in(&index->words, (struct bytes){cursor.at, cursor_left(&cursor)}))
            search_unit(index, scanner, unit);
    }
    return NULL;
}

static void *search_units(void *data)
{
    struct name_index *index = data;
    g_autoptr(Scanner) scanner = scanner_for(index->image);

    for (uint64_t i;
         (i = __atomic_fetch_add(&index->next, 1, __ATOMIC_RELAXED)) < index->units->len;) {
        struct indexed_unit *unit = index->units->pdata[i];
        for (unsigned n = 0; n < unit->name_count && unit->result == SCAN_DONE; n++) {
            if (!index->filter(unit->names[n], index->filter_data))
                continue;
            search_unit(index, scanner, unit);
            break;
        }
    }
    return NULL;
}

static bool append_matches(struct image *image, GArray *matches, GArray *instances)
{
    FOR_EACH (struct scanned_instance, match, matches) {
        struct instance instance;
        if (!dwarf_offdie(image->dwarf, match->die, &instance.die) ||
            !dwarf_offdie(image->dwarf, match->caller, &instance.caller) ||
            !dwarf_offdie(image->dwarf, match->function, &instance.function))
            return false;
        g_array_append_val(instances, instance);
    }
    return true;
}

/* Drops functions that the linker discarded, and the second description of any that it merged. */
static GArray *keep_linked(struct image *image, GArray *instances)
{
    g_autoptr(GHashTable) described_by = g_hash_table_new(NULL, NULL);
    unsigned kept = 0;

    FOR_EACH (struct instance, instance, instances) {
        uint64_t entry = instance_entry(&(struct instance){.die = instance->function});
        Dwarf_CU *first = g_hash_table_lookup(described_by, KEY(entry));
        if (!image_is_code(image, entry) || (first && first != instance->function.cu) ||
            !image_is_code(image, instance_entry(instance)))
            continue;
        g_hash_table_insert(described_by, KEY(entry), instance->function.cu);
        g_array_index(instances, struct instance, kept++) = *instance;
    }
    return g_array_set_size(instances, kept);
}

GArray *instances_find(struct image *image, const char *name, name_filter *filter, const void *data,
                       GError **error)
{
    if (!image_dwarf(image, error))
        return NULL;
    struct word_set words = {0};
    /* The index costs a few direct searches, and makes all later ones nearly free. */
    bool is_direct = name && !image->names && image->direct_searches++ < MOST_DIRECT_SEARCHES &&
                     find_words(image, name, &words);
    struct name_index *index = is_direct ? new_index(image) : index_of(image);
    g_autoptr(GArray) instances = ARRAY_OF(struct instance);
    const struct indexed_unit *damaged = NULL;

    index->filter = filter;
    index->filter_data = data;
    index->words = words;
    run_on_all_cores(index, is_direct ? search_directly : search_units);
    FOR_EACH_POINTER (struct indexed_unit, indexed, index->units) {
        g_autoptr(GArray) matches = g_steal_pointer(&indexed->matches);
        struct unit *unit =
            indexed->result == SCAN_FOREIGN ? unit_at_offset(image, indexed->offset) : NULL;
        if (unit)
            collect_instances(&unit->die, NULL, filter, data, instances);
        else if (indexed->result != SCAN_DONE ||
                 (matches && !append_matches(image, matches, instances)))
            damaged = damaged ?: indexed;
    }
    if (damaged && damaged->result == SCAN_TOO_DEEP)
        return FAIL_NULL(error, ERROR_FAILED,
                         "The scopes in %s nest deeper than cprobe's limit of %d, in the unit at "
                         ".debug_info+%#" PRIx64 ".",
                         image_debug_file(image)->path, MOST_DIE_DEPTH, damaged->offset);
    if (damaged || !index->units->len)
        return FAIL_NULL(error, ERROR_FAILED,
                         "The debug information in %s is damaged: the unit at .debug_info+%#" PRIx64
                         " cannot be read.",
                         image_debug_file(image)->path, damaged ? damaged->offset : 0);
    return keep_linked(image, g_steal_pointer(&instances));
}

bool instances_exist(struct image *image, const char *name)
{
    g_autoptr(GArray) instances = instances_find(image, name, name_equals, name, NULL);
    return instances && instances->len;
}

GArray *instances_find_plainly(struct image *image, name_filter *filter, const void *data,
                               GError **error)
{
    if (!image_dwarf(image, error))
        return NULL;
    GArray *instances = ARRAY_OF(struct instance);
    GPtrArray *units = units_all(image);
    FOR_EACH_POINTER (struct unit, unit, units)
        collect_instances(&unit->die, NULL, filter, data, instances);
    return keep_linked(image, instances);
}

struct visitor {
    void (*visit)(const char *name, void *data);
    void *data;
};

static bool visit_and_decline(const char *name, const void *data)
{
    const struct visitor *visitor = data;
    visitor->visit(name, visitor->data);
    return false;
}

void instances_each_name(struct image *image, void (*visit)(const char *name, void *data),
                         void *data)
{
    if (!image_dwarf(image, NULL))
        return;
    GPtrArray *units = index_of(image)->units;
    /* A header's inline functions recur in every unit. A bit for each offset in .debug_str. */
    g_autofree uint8_t *visited = g_malloc0(image->raw.str.size / 8 + 1);
    FOR_EACH_POINTER (struct indexed_unit, indexed, units) {
        struct unit *unit =
            indexed->result == SCAN_FOREIGN ? unit_at_offset(image, indexed->offset) : NULL;
        if (unit)
            collect_instances(&unit->die, NULL, visit_and_decline, &(struct visitor){visit, data},
                              NULL);
        for (unsigned i = 0; i < indexed->name_count; i++) {
            size_t offset = (uintptr_t)indexed->names[i] - (uintptr_t)image->raw.str.data;
            bool is_shared = offset < image->raw.str.size;
            if (is_shared && (visited[offset / 8] & 1 << offset % 8))
                continue;
            if (is_shared)
                visited[offset / 8] |= 1 << offset % 8;
            visit(indexed->names[i], data);
        }
    }
}
