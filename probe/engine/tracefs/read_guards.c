#include "read_guards.h"

#include "tracefs/probes.h"

enum { WORD_BYTES = 8, PAGE_BYTES = 4096, MOST_READS_GUARDED_APART = 8 };

/* Added to almost any number, this gives an address that the kernel refuses without a page fault.
 */
#define FAR_OFFSET "-2000000000"

struct guards {
    enum guard_method method;
    GArray *by_slot; /* struct guard */
    int sentinel;    /* a string that can always be read, after all others; or NO_SLOT */
};

/* The bytes from `first` to `last` past a pointer. */
struct stretch {
    char *pointer;
    bool is_user;
    int64_t first, last;
};

static void clear_stretch(void *stretch)
{
    g_free(((struct stretch *)stretch)->pointer);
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

/* False if the fetch reads no number through a pointer. */
static bool stretch_of_fetch(const char *fetch, struct stretch *stretch)
{
    const char *type = type_of(fetch), *open = strchr(fetch, '('), *close = strrchr(fetch, ')');
    if (is_string_type(type))
        return false;
    if (fetch[0] == '@' && g_ascii_isdigit(fetch[1])) {
        *stretch = (struct stretch){
            .pointer = g_strdup_printf("\\%.*s", (int)strcspn(fetch + 1, ":"), fetch + 1)};
    } else if (open && close > open && strchr("+-", fetch[0])) {
        bool is_user = fetch[1] == 'u';
        int64_t distance = g_ascii_strtoll(fetch + 1 + is_user, NULL, 0);
        *stretch = (struct stretch){.pointer = g_strndup(open + 1, close - open - 1),
                                    .is_user = is_user,
                                    .first = fetch[0] == '-' ? -distance : distance};
    } else {
        return false;
    }
    stretch->last = stretch->first + bytes_of_type(type) - 1;
    return true;
}

/* If both ends of a page's worth of bytes can be read, so can all between them. */
static bool can_join(const struct stretch *a, const struct stretch *b)
{
    return strcmp(a->pointer, b->pointer) == 0 && a->is_user == b->is_user &&
           (a->first < 0) == (b->first < 0) &&
           MAX(a->last, b->last) - MIN(a->first, b->first) < PAGE_BYTES;
}

/* These two take the stretch, and return the index of the one that covers it. */
static int cover_apart(GArray *stretches, struct stretch stretch)
{
    g_array_append_val(stretches, stretch);
    return (int)stretches->len - 1;
}

static int cover_jointly(GArray *stretches, struct stretch stretch)
{
    for (unsigned i = 0; i < stretches->len; i++) {
        struct stretch *known = &g_array_index(stretches, struct stretch, i);
        if (!can_join(known, &stretch))
            continue;
        known->first = MIN(known->first, stretch.first);
        known->last = MAX(known->last, stretch.last);
        clear_stretch(&stretch);
        return (int)i;
    }
    return cover_apart(stretches, stretch);
}

static char *guard_fetch(enum guard_method method, const struct stretch *stretch, int64_t offset)
{
    g_autofree char *read =
        g_strdup_printf("%c%s%" PRId64 "(%s)", offset < 0 ? '-' : '+', stretch->is_user ? "u" : "",
                        ABS(offset), stretch->pointer);
    if (method == GUARD_BY_STRING)
        return g_strconcat(read, ":string", NULL);
    bool has_room = strlen(read) + strlen(FAR_OFFSET "():ustring") <= MOST_FETCH_BYTES;
    return g_strdup_printf("%s(%s):ustring", has_room ? FAR_OFFSET : "+0", read);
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

static struct guard guard_stretch(enum guard_method method, const struct stretch *stretch,
                                  GPtrArray *fetches, unsigned first_guard)
{
    int64_t first = stretch->first, last = stretch->last;
    struct guard guard = {0};

    if (method == GUARD_BY_CHAIN && stretch->is_user) {
        /* A user's pointer may have any alignment. One of the two words stays within the page. */
        guard.either_will_do = last - first < WORD_BYTES;
        last -= WORD_BYTES - 1;
    } else if (method == GUARD_BY_CHAIN) {
        first &= -WORD_BYTES;
        last &= -WORD_BYTES;
    }
    /* A long string takes all the room in a record, so the more telling guard goes first. */
    guard.last = add_guard_slot(fetches, first_guard, guard_fetch(method, stretch, last));
    guard.first = add_guard_slot(fetches, first_guard, guard_fetch(method, stretch, first));
    return guard;
}

/* Only the start of the next string tells where one ends: see record_bytes(). */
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
    g_autoptr(GArray) stretches = ARRAY_OF(struct stretch);
    g_autoptr(GArray) by_slot = ARRAY_OF(struct guard);
    g_autofree int *stretch_of_slot = g_new(int, first_guard);
    struct stretch stretch;

    g_array_set_clear_func(stretches, clear_stretch);
    for (unsigned slot = 0; slot < first_guard; slot++)
        stretch_of_slot[slot] = -1;
    FOR_EACH (int, slot, fallible) {
        if (stretch_of_fetch(fetches->pdata[*slot], &stretch))
            stretch_of_slot[*slot] = fallible->len > MOST_READS_GUARDED_APART
                                         ? cover_jointly(stretches, stretch)
                                         : cover_apart(stretches, stretch);
    }
    for (unsigned slot = 0; slot < first_guard; slot++) {
        struct guard guard = {.first = NO_SLOT, .last = NO_SLOT};
        if (stretch_of_slot[slot] >= 0) {
            guard = guard_stretch(method,
                                  &g_array_index(stretches, struct stretch, stretch_of_slot[slot]),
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

/* A broken chain leaves the string's length as it was preset, yet takes up no room. */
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
    bool ran_out_of_room = record_stated_length(record, &slots[guards->sentinel]) == 0;

    if (guards->method == GUARD_BY_STRING)
        return has_text(last, record) && (has_text(first, record) || ran_out_of_room);
    if (ran_out_of_room)
        return false;
    return guard->either_will_do ? is_chain_whole(first, record) || is_chain_whole(last, record)
                                 : is_chain_whole(first, record) && is_chain_whole(last, record);
}

const char *guards_exhausted_room(const struct guards *guards, const struct format_field *slots,
                                  struct bytes record)
{
    if (guards->sentinel == NO_SLOT || record_stated_length(record, &slots[guards->sentinel]))
        return NULL;
    return (const char *)record_bytes(record, &slots[guards->sentinel]).data;
}
