/*
 * Finds functions by name. One pass over all units indexes the names that each defines, and a
 * search then parses only the units that have a wanted name. A search for one exact name can skip
 * that pass, and scan each unit's raw bytes for the name's offset in .debug_str. Every step runs on
 * all cores.
 */
#include "../files/compile_units.h"
#include "../instances_private.h"
#include "../variables/operations.h"
#include "name_words.h"
#include "scanner.h"

enum { BYTES_PER_THREAD = 1 << 20, MOST_THREADS = 8, MOST_DIRECT_SEARCHES = 2 };

struct indexed_unit {
    uint64_t offset;
    enum scan_result result;
    const char **names;
    unsigned name_count;
    GArray *matches; /* struct scanned_instance, during a search */
};

struct name_index {
    struct debug_info *info;
    GPtrArray *units;
    GMutex lock;
    uint64_t next; /* the first unclaimed offset while indexing, or unit while searching */
    const struct function_query *query;
    struct word_set words;    /* a unit that has the name contains one of these words */
    GHashTable *forced_units; /* the offsets of units to search even without such a word */
    GHashTable *answers;      /* by name: the instances that an earlier search has found */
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
    g_hash_table_unref(index->answers);
    g_mutex_clear(&index->lock);
    g_free(index);
}

static void run_on_all_cores(struct name_index *index, GThreadFunc work)
{
    size_t worthwhile = index->info->raw.info.size / BYTES_PER_THREAD;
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

static struct scanner *scanner_for(struct debug_info *info)
{
    bool is_program = binary_kind(info->binary) == BINARY_PROGRAM;
    return scanner_new(&info->raw, is_program ? SCAN_NESTED_FUNCTIONS : SCAN_OUTER_FUNCTIONS);
}

/*
 * Each thread finds the next unit as it claims it. A separate walk of the headers would fault in
 * every page.
 */
static struct indexed_unit *claim_new_unit(struct name_index *index)
{
    struct bytes info = index->info->raw.info;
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
    g_autoptr(Scanner) scanner = scanner_for(index->info);
    g_autoptr(GPtrArray) names = g_ptr_array_new();

    for (struct indexed_unit *unit; (unit = claim_new_unit(index));) {
        g_ptr_array_set_size(names, 0);
        unit->result = scan_names(scanner, unit->offset, names);
        unit->names = g_memdup2(names->pdata, names->len * sizeof(char *));
        unit->name_count = names->len;
    }
    return NULL;
}

static struct name_index *new_index(struct debug_info *info)
{
    struct name_index *index = arena_adopt(info->arena, g_new0(struct name_index, 1), free_index);
    index->info = info;
    index->units = g_ptr_array_new_with_free_func(free_indexed_unit);
    index->answers =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_mutex_init(&index->lock);
    return index;
}

/* The index has no units until index_of() is first called. */
static struct name_index *cached_index(struct debug_info *info)
{
    info->names = info->names ?: new_index(info);
    return info->names;
}

static struct name_index *index_of(struct debug_info *info)
{
    if (!cached_index(info)->units->len)
        run_on_all_cores(info->names, index_units);
    return info->names;
}

static void search_unit(const struct name_index *index, struct scanner *scanner,
                        struct indexed_unit *unit)
{
    unit->matches = ARRAY_OF(struct scanned_instance);
    unit->result = scan_instances(scanner, unit->offset, index->query, unit->matches);
}

static void *search_directly(void *data)
{
    struct name_index *index = data;
    g_autoptr(Scanner) scanner = scanner_for(index->info);

    for (struct indexed_unit *unit; (unit = claim_new_unit(index));) {
        struct cursor cursor = cursor_at(index->info->raw.info, unit->offset);
        cursor_enter_unit(&cursor);
        if (cursor.failed || cursor_number(&cursor, 2) - 2 > 3)
            unit->result = SCAN_DAMAGED;
        else if (g_hash_table_contains(index->forced_units, KEY(unit->offset)) ||
                 word_set_occurs_in(&index->words, (struct bytes){.data = cursor.at,
                                                                  .size = cursor_left(&cursor)}))
            search_unit(index, scanner, unit);
    }
    return NULL;
}

static void *search_units(void *data)
{
    struct name_index *index = data;
    g_autoptr(Scanner) scanner = scanner_for(index->info);

    for (uint64_t i;
         (i = __atomic_fetch_add(&index->next, 1, __ATOMIC_RELAXED)) < index->units->len;) {
        struct indexed_unit *unit = index->units->pdata[i];
        for (unsigned n = 0; n < unit->name_count && unit->result == SCAN_DONE; n++) {
            if (!index->query->test(unit->names[n], index->query->data))
                continue;
            search_unit(index, scanner, unit);
            break;
        }
    }
    return NULL;
}

static bool append_matches(struct debug_info *info, GArray *matches, GPtrArray *instances)
{
    FOR_EACH (struct scanned_instance, match, matches) {
        struct nested_dies dies;
        if (!dwarf_offdie(info->dwarf, match->die, &dies.die) ||
            !dwarf_offdie(info->dwarf, match->caller, &dies.caller) ||
            !dwarf_offdie(info->dwarf, match->function, &dies.function))
            return false;
        g_ptr_array_add(instances, (void *)instance_of_dies(info, dies));
    }
    return true;
}

/* Drops functions that the linker discarded, and the second description of any that it merged. */
static GPtrArray *keep_linked(struct debug_info *info, const GPtrArray *instances)
{
    g_autoptr(GHashTable) described_by = g_hash_table_new(NULL, NULL);
    GPtrArray *kept = g_ptr_array_new();

    FOR_EACH_POINTER (const struct instance, instance, instances) {
        uint64_t entry = instance->function->entry;
        Dwarf_CU *own = instance_die(instance->function)->cu;
        Dwarf_CU *first = g_hash_table_lookup(described_by, KEY(entry));
        if (!binary_is_code(info->binary, entry) || (first && first != own) ||
            !binary_is_code(info->binary, instance->entry))
            continue;
        g_hash_table_insert(described_by, KEY(entry), own);
        g_ptr_array_add(kept, (void *)instance);
    }
    return kept;
}

/* The result includes functions that the linker discarded. */
static GPtrArray *search(struct debug_info *info, const struct function_query *query,
                         GError **error)
{
    const char *name = query->only;
    struct word_set words = {0};
    g_autoptr(GHashTable) forced_units = g_hash_table_new(NULL, NULL);
    /*
     * Building the index costs as much as a few direct searches, and makes all later searches
     * nearly free.
     */
    bool is_direct = name && !cached_index(info)->units->len &&
                     info->direct_searches++ < MOST_DIRECT_SEARCHES &&
                     (name_words_find(info, name, &words) ||
                      go_function_words_find(info, name, &words, forced_units));
    struct name_index *index = is_direct ? new_index(info) : index_of(info);
    g_autoptr(GPtrArray) instances = g_ptr_array_new();
    const struct indexed_unit *damaged = NULL;

    index->query = query;
    index->words = words;
    index->forced_units = forced_units;
    run_on_all_cores(index, is_direct ? search_directly : search_units);
    FOR_EACH_POINTER (struct indexed_unit, indexed, index->units) {
        g_autoptr(GArray) matches = g_steal_pointer(&indexed->matches);
        struct unit *unit =
            indexed->result == SCAN_FOREIGN ? unit_at_offset(info, indexed->offset) : NULL;
        if (unit)
            collect_instances(info, unit, query, instances);
        else if (indexed->result != SCAN_DONE ||
                 (matches && !append_matches(info, matches, instances)))
            damaged = damaged ?: indexed;
    }
    if (damaged && damaged->result == SCAN_TOO_DEEP)
        return FAIL_NULL(error, ERROR_FAILED,
                         "The scopes in %s nest deeper than cprobe's limit of %d, in the unit at "
                         ".debug_info+%#" PRIx64 ".",
                         debug_info_file(info)->path, MOST_DIE_DEPTH, damaged->offset);
    if (damaged || !index->units->len)
        return FAIL_NULL(error, ERROR_FAILED,
                         "The debug information in %s is damaged: the unit at .debug_info+%#" PRIx64
                         " cannot be read.",
                         debug_info_file(info)->path, damaged ? damaged->offset : 0);
    return g_steal_pointer(&instances);
}

static bool is_name_or_instantiation(const char *name, const void *wanted)
{
    const char *rest = wanted;
    for (; *rest && *rest == *name; rest++)
        name++;
    return !*rest && (!*name || *name == '<' || *name == ' ');
}

/* One name may be sought for each of a glob's many matches, so the answer is kept. */
static const GPtrArray *search_once(struct debug_info *info, const char *name, GError **error)
{
    GHashTable *answers = cached_index(info)->answers;
    struct function_query query = {.test = is_name_or_instantiation, .data = name, .only = name};
    GPtrArray *instances = g_hash_table_lookup(answers, name);

    if (!instances && (instances = search(info, &query, error)))
        g_hash_table_insert(answers, g_strdup(name), instances);
    return instances;
}

static GPtrArray *search_by_name(struct debug_info *info, const struct function_query *query,
                                 GError **error)
{
    const GPtrArray *all = search_once(info, query->only, error);
    if (!all)
        return NULL;
    GPtrArray *passed = g_ptr_array_new();

    FOR_EACH_POINTER (const struct instance, instance, all) {
        if (query->test(instance->name, query->data))
            g_ptr_array_add(passed, (void *)instance);
    }
    return passed;
}

GPtrArray *debug_find_instances(struct debug_source *source, const struct function_query *query,
                                GError **error)
{
    struct debug_info *info = (struct debug_info *)source;
    if (!debug_info_dwarf(info, error))
        return NULL;
    g_autoptr(GPtrArray) instances = (query->only ? search_by_name : search)(info, query, error);
    return instances ? keep_linked(info, instances) : NULL;
}

GPtrArray *instances_find_plainly(struct debug_info *info, const struct function_query *query,
                                  GError **error)
{
    if (!debug_info_dwarf(info, error))
        return NULL;
    g_autoptr(GPtrArray) instances = g_ptr_array_new();
    GPtrArray *units = units_all(info);
    FOR_EACH_POINTER (struct unit, unit, units)
        collect_instances(info, unit, query, instances);
    return keep_linked(info, instances);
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

void debug_each_function_name(struct debug_source *source,
                              void (*visit)(const char *name, void *data), void *data)
{
    struct debug_info *info = (struct debug_info *)source;
    struct visitor visitor = {.visit = visit, .data = data};
    struct function_query query = {.test = visit_and_decline, .data = &visitor};

    if (!debug_info_dwarf(info, NULL))
        return;
    GPtrArray *units = index_of(info)->units;
    /*
     * A header's inline functions recur in every unit, so this has a bit for each offset in
     * .debug_str that was visited.
     */
    g_autofree uint8_t *visited = g_malloc0(info->raw.str.size / 8 + 1);
    FOR_EACH_POINTER (struct indexed_unit, indexed, units) {
        struct unit *unit =
            indexed->result == SCAN_FOREIGN ? unit_at_offset(info, indexed->offset) : NULL;
        if (unit)
            collect_instances(info, unit, &query, NULL);
        for (unsigned i = 0; i < indexed->name_count; i++) {
            size_t offset = (uintptr_t)indexed->names[i] - (uintptr_t)info->raw.str.data;
            bool is_shared = offset < info->raw.str.size;
            if (is_shared && (visited[offset / 8] & 1 << offset % 8))
                continue;
            if (is_shared)
                visited[offset / 8] |= 1 << offset % 8;
            visit(indexed->names[i], data);
        }
    }
}
