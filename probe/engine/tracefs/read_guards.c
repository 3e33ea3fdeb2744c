#include "read_guards.h"

#include "base/units.h"
#include "tracefs/probes.h"

enum { PAGE_BYTES = 4096, MOST_READS_GUARDED_APART = 8 };

/* Added to almost any number, this gives an address that the kernel refuses without a page fault.
 */
#define FAR_OFFSET "-2000000000"

struct guards {
    enum guard_method method;
    GArray *by_slot; /* struct guard */
    int sentinel;    /* A last string that is always readable; or NO_SLOT. */
};

/* The bytes from `first` to `last` past a pointer. */
struct pointer_range {
    char *pointer;
    bool is_user;
    int64_t first, last;
};

static void clear_range(void *range)
{
    g_free(((struct pointer_range *)range)->pointer);
}

static bool is_string_type(const char *type)
{
    return strstr(type, "str");
}

/* "u32", "b3@2/16", "symbol", "s16[4]" */
static unsigned bytes_of_type(const char *type)
{
    const char *container = strchr(type, '/'), *count = strchr(type, '[');
    unsigned bits = g_ascii_strtoull(container ? container + 1 : type + 1, NULL, 10);
    unsigned bytes = bits ? bits / 8 : g_str_has_prefix(type, "char") ? 1 : WORD_BYTES;
    return count ? bytes * g_ascii_strtoull(count + 1, NULL, 10) : bytes;
}

static const char *type_of(const char *fetch)
{
    const char *colon = strrchr(fetch, ':');
    return colon ? colon + 1 : "x64";
}

/* Returns false if the fetch does not read a number through a pointer. */
static bool range_of_fetch(const char *fetch, struct pointer_range *range)
{
    const char *type = type_of(fetch), *open = strchr(fetch, '('), *close = strrchr(fetch, ')');
    if (is_string_type(type))
        return false;
    if (fetch[0] == '@' && g_ascii_isdigit(fetch[1])) {
        *range = (struct pointer_range){
            .pointer = g_strdup_printf("\\%.*s", (int)strcspn(fetch + 1, ":"), fetch + 1)};
    } else if (open && close > open && strchr("+-", fetch[0])) {
        bool is_user = fetch[1] == 'u';
        int64_t distance = g_ascii_strtoll(fetch + 1 + is_user, NULL, 0);
        *range = (struct pointer_range){.pointer = g_strndup(open + 1, close - open - 1),
                                        .is_user = is_user,
                                        .first = fetch[0] == '-' ? -distance : distance};
    } else {
        return false;
    }
    range->last = range->first + bytes_of_type(type) - 1;
    return true;
}

/* If both ends of a range smaller than a page are readable, so is everything between them. */
static bool can_join(const struct pointer_range *a, const struct pointer_range *b)
{
    return strcmp(a->pointer, b->pointer) == 0 && a->is_user == b->is_user &&
           (a->first < 0) == (b->first < 0) &&
           MAX(a->last, b->last) - MIN(a->first, b->first) < PAGE_BYTES;
}

/* These two take ownership of the range, and return the index of the range that covers it. */
static int cover_apart(GArray *ranges, struct pointer_range range)
{
    g_array_append_val(ranges, range);
    return (int)ranges->len - 1;
}

static int cover_jointly(GArray *ranges, struct pointer_range range)
{
    for (unsigned i = 0; i < ranges->len; i++) {
        struct pointer_range *known = &g_array_index(ranges, struct pointer_range, i);
        if (!can_join(known, &range))
            continue;
        known->first = MIN(known->first, range.first);
        known->last = MAX(known->last, range.last);
        clear_range(&range);
        return (int)i;
    }
    return cover_apart(ranges, range);
}

static char *guard_fetch(enum guard_method method, const struct pointer_range *range,
                         int64_t offset)
{
    g_autofree char *read = g_strdup_printf("%c%s%" PRId64 "(%s)", offset < 0 ? '-' : '+',
                                            range->is_user ? "u" : "", ABS(offset), range->pointer);
    if (method == GUARD_BY_STRING)
        return g_strconcat(read, ":string", NULL);
    bool fits = strlen(read) + strlen(FAR_OFFSET "():ustring") <= MOST_FETCH_BYTES;
    return g_strdup_printf("%s(%s):ustring", fits ? FAR_OFFSET : "+0", read);
}

/* Returns NO_SLOT if the fetch is too long. */
static int add_guard_slot(GPtrArray *fetches, unsigned first_guard, char *text)
{
    g_autofree char *fetch = text;
    if (strlen(fetch) > MOST_FETCH_BYTES)
        return NO_SLOT;
    for (unsigned slot = first_guard; slot < fetches->len; slot++) {
        if (strcmp(fetches->pdata[slot], fetch) == 0)
            return (int)slot;
    }
    g_ptr_array_add(fetches, g_steal_pointer(&fetch));
    return (int)fetches->len - 1;
}

static struct guard guard_range(enum guard_method method, const struct pointer_range *range,
                                GPtrArray *fetches, unsigned first_guard)
{
    int64_t first = range->first, last = range->last;
    struct guard guard = {0};

    if (method == GUARD_BY_CHAIN && range->is_user) {
        /* A user pointer may be unaligned, but one of the two words stays within the page. */
        guard.needs_only_one = last - first < WORD_BYTES;
        last -= WORD_BYTES - 1;
    } else if (method == GUARD_BY_CHAIN) {
        first &= -WORD_BYTES;
        last &= -WORD_BYTES;
    }
    /* A long string can fill the record, so the more informative guard goes first. */
    guard.last = add_guard_slot(fetches, first_guard, guard_fetch(method, range, last));
    guard.first = add_guard_slot(fetches, first_guard, guard_fetch(method, range, first));
    return guard;
}

/* A string's end is known only from the start of the next one. See record_bytes(). */
static int add_sentinel(GPtrArray *fetches)
{
    FOR_EACH_POINTER (const char, fetch, fetches) {
        if (!is_string_type(type_of(fetch)))
            continue;
        g_ptr_array_add(fetches, g_strdup("$comm:string"));
        return (int)fetches->len - 1;
    }
    return NO_SLOT;
}

struct guards *guards_add(enum guard_method method, GPtrArray *fetches, const GArray *fallible,
                          int *too_long)
{
    unsigned first_guard = fetches->len;
    g_autoptr(GArray) ranges = ARRAY_OF(struct pointer_range);
    g_autoptr(GArray) by_slot = ARRAY_OF(struct guard);
    g_autofree int *range_of_slot = g_new(int, first_guard);
    struct pointer_range range;

    g_array_set_clear_func(ranges, clear_range);
    for (unsigned slot = 0; slot < first_guard; slot++)
        range_of_slot[slot] = -1;
    FOR_EACH (int, slot, fallible) {
        if (range_of_fetch(fetches->pdata[*slot], &range))
            range_of_slot[*slot] = fallible->len > MOST_READS_GUARDED_APART
                                       ? cover_jointly(ranges, range)
                                       : cover_apart(ranges, range);
    }
    for (unsigned slot = 0; slot < first_guard; slot++) {
        struct guard guard = {.first = NO_SLOT, .last = NO_SLOT};
        if (range_of_slot[slot] >= 0) {
            guard = guard_range(method,
                                &g_array_index(ranges, struct pointer_range, range_of_slot[slot]),
                                fetches, first_guard);
            *too_long = (int)slot;
            if (guard.first == NO_SLOT || guard.last == NO_SLOT)
                return NULL;
        }
        g_array_append_val(by_slot, guard);
    }
    struct guards *guards = g_new(struct guards, 1);
    *guards = (struct guards){
        .method = method, .by_slot = g_steal_pointer(&by_slot), .sentinel = add_sentinel(fetches)};
    return guards;
}

void guards_free(struct guards *guards)
{
    g_array_unref(guards->by_slot);
    g_free(guards);
}

static bool has_text(const struct format_field *slot, struct bytes record)
{
    return record_bytes(record, slot).size > 0;
}

/* After a failed dereference, the string keeps its preset length but occupies no bytes. */
static bool is_chain_whole(const struct format_field *slot, struct bytes record)
{
    return has_text(slot, record) || record_stated_length(record, slot) == 0;
}

bool guards_pass(const struct guards *guards, int slot, const struct format_field *slots,
                 struct bytes record)
{
    const struct guard *guard = &g_array_index(guards->by_slot, struct guard, slot);
    if (guard->first == NO_SLOT)
        return true;
    const struct format_field *first = &slots[guard->first], *last = &slots[guard->last];
    bool is_record_full = record_stated_length(record, &slots[guards->sentinel]) == 0;

    if (guards->method == GUARD_BY_STRING)
        return has_text(last, record) && (has_text(first, record) || is_record_full);
    if (is_record_full)
        return false;
    return guard->needs_only_one ? is_chain_whole(first, record) || is_chain_whole(last, record)
                                 : is_chain_whole(first, record) && is_chain_whole(last, record);
}

const char *guards_full_string_area_end(const struct guards *guards,
                                        const struct format_field *slots, struct bytes record)
{
    if (guards->sentinel == NO_SLOT || record_stated_length(record, &slots[guards->sentinel]))
        return NULL;
    return (const char *)record_bytes(record, &slots[guards->sentinel]).data;
}
