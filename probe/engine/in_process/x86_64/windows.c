#include "windows.h"

#include "binary/symbols.h"
#include "dwarf/frames.h"
#include "moved_code.h"

enum { MOST_STEPS_BACK = 4, FUNCTION_ALIGNMENT = 16, NO_WINDOW = -1 };
/* Each try reads all of the function's instructions. */
enum { MOST_COPIES_IN_A_ROW = 16, MOST_TRIES_TO_COPY = 4096 };

struct chooser {
    const struct window_request *request;
    const struct instruction *all;
    unsigned count;
    GArray *windows;
    int *owners;        /* each instruction's window, or NO_WINDOW */
    bool *is_jumped_to; /* by a jump of this function */
    GPtrArray *copied;  /* the struct instructions that only moved ones lead to */
    unsigned tries_left;
};

/* A window that is to start at an instruction, cover another, and have at least so many bytes. */
struct window_wish {
    unsigned first, covered, least_bytes;
};

static struct window *window_at(const struct chooser *chooser, int index)
{
    return &g_array_index(chooser->windows, struct window, index);
}

static bool is_entered(const struct chooser *chooser, uint64_t start, uint64_t end)
{
    return entrances_are_in(chooser->request->entrances,
                            (struct range){.start = start, .end = end});
}

static bool writes_register(const struct instruction *instruction, unsigned number)
{
    return instruction->writes & REGISTER_BIT(number);
}

/* No jump table leads to the instructions that set up a function's frame. */
static bool is_in_prologue(const struct chooser *chooser, unsigned first, unsigned index)
{
    struct image *image = chooser->request->image;
    const struct arch *arch = binary_arch(image->binary);

    return frame_is_entry(image->info, chooser->all[first].address) &&
           chooser->all[index].flow == FLOW_NEXT &&
           (writes_register(&chooser->all[index], arch->stack_pointer) ||
            writes_register(&chooser->all[index], arch->frame_pointer));
}

/* A window may grow over itself, but over no other. */
static bool is_available(const struct chooser *chooser, unsigned first, unsigned index)
{
    return chooser->request->roles[index] != ROLE_IS_PINNED &&
           (chooser->owners[index] == NO_WINDOW ||
            window_at(chooser, chooser->owners[index])->first == first);
}

static bool can_join(const struct chooser *chooser, unsigned first, unsigned index)
{
    const struct window_request *request = chooser->request;
    const struct instruction *at = &chooser->all[index];
    bool is_first = index == first;

    if (!is_available(chooser, first, index) || !instruction_is_movable(request->image, at) ||
        is_entered(chooser, at->address + is_first, at->address + at->size))
        return false;
    return is_first || (code_next(request->code, at - 1) == at && !chooser->is_jumped_to[index] &&
                        (!instruction_may_fault(request->image, at) ||
                         words_to_undo(request->image, &chooser->all[first], at) >= 0) &&
                        (request->has_all_entrances || is_in_prologue(chooser, first, index)));
}

/* Padding behind the function ends where the next function could be aligned. */
static unsigned dead_bytes_at(const struct chooser *chooser, unsigned first, uint64_t address)
{
    const struct window_request *request = chooser->request;
    const struct instruction *inside = code_at(request->code, address);
    unsigned size = padding_at(request->image->binary, address);
    bool is_dead =
        inside ? request->has_all_entrances &&
                     !chooser->is_jumped_to[code_index_of(request->code, inside)] &&
                     is_available(chooser, first, code_index_of(request->code, inside))
               : address % FUNCTION_ALIGNMENT && !frame_address_at(request->image->info, address);

    return is_dead && !is_entered(chooser, address, address + size) ? size : 0;
}

/* The patch overwrites the word below the stack, which a frame that is still growing may use. */
static bool can_end_in_call(const struct chooser *chooser, const struct window *window)
{
    struct image *image = chooser->request->image;
    unsigned stack = binary_arch(image->binary)->stack_pointer;

    for (unsigned i = 0; i + 1 < window->count; i++) {
        const struct instruction *at = &chooser->all[window->first + i];
        if ((writes_register(at, stack) && !frame_is_entry(image->info, window->bytes.start)) ||
            at->flow != FLOW_NEXT)
            return false;
    }
    return window->bytes.end - window->bytes.start >= JUMP_BYTES &&
           window->bytes.end - window->bytes.start <= MOST_PATCH_BYTES;
}

static bool try_window(const struct chooser *chooser, struct window_wish wish,
                       struct window *window)
{
    uint64_t start = chooser->all[wish.first].address;
    bool goes_on = true;

    *window = (struct window){
        .first = wish.first, .bytes = {.start = start, .end = start}, .jump_address = start};
    while (wish.first + window->count <= wish.covered ||
           window->bytes.end < start + wish.least_bytes) {
        unsigned index = wish.first + window->count;
        if (!goes_on) {
            unsigned size = dead_bytes_at(chooser, wish.first, window->bytes.end);
            if (!size || index <= wish.covered)
                return false;
            window->bytes.end += size;
            continue;
        }
        if (index == chooser->count || !can_join(chooser, wish.first, index))
            return false;
        window->count++;
        window->bytes.end += chooser->all[index].size;
        goes_on = instruction_may_go_on(&chooser->all[index]);
        if (chooser->all[index].flow == FLOW_CALL) {
            window->kind = WINDOW_OF_CALL;
            return index >= wish.covered && wish.least_bytes == JUMP_BYTES &&
                   can_end_in_call(chooser, window);
        }
    }
    window->used_bytes = JUMP_BYTES;
    return true;
}

/* The window replaces any that starts at the same instruction. */
static void keep_window(struct chooser *chooser, struct window window)
{
    int index = chooser->owners[window.first];

    if (index == NO_WINDOW) {
        index = (int)chooser->windows->len;
        g_array_set_size(chooser->windows, index + 1);
    }
    *window_at(chooser, index) = window;
    for (unsigned i = window.first;
         i < chooser->count && chooser->all[i].address < window.bytes.end; i++)
        chooser->owners[i] = index;
}

/* Tries each start from the site backwards. An earlier window is extended as a whole. */
static bool find_window(const struct chooser *chooser, unsigned site, unsigned least_bytes,
                        struct window *window)
{
    for (unsigned back = 0; back <= MIN(site, MOST_STEPS_BACK); back++) {
        int owner = chooser->owners[site - back];
        struct window_wish wish = {.first = owner == NO_WINDOW ? site - back
                                                               : window_at(chooser, owner)->first,
                                   .covered = site,
                                   .least_bytes = least_bytes};

        if (owner != NO_WINDOW)
            return least_bytes == JUMP_BYTES && try_window(chooser, wish, window);
        if (try_window(chooser, wish, window))
            return true;
    }
    return false;
}

static bool is_in_short_reach(uint64_t short_jump, uint64_t target)
{
    int64_t distance = (int64_t)(target - short_jump - SHORT_JUMP_BYTES);
    return distance >= INT8_MIN && distance <= INT8_MAX;
}

/* Makes room for one more jump in a window that starts here. Returns its address, or 0. */
static uint64_t take_room_at(struct chooser *chooser, unsigned index, uint64_t short_jump)
{
    int owner = chooser->owners[index];
    const struct window *old = owner == NO_WINDOW ? NULL : window_at(chooser, owner);
    unsigned used = old ? old->used_bytes : JUMP_BYTES;
    struct window_wish wish = {.first = index,
                               .covered = old ? index + old->count - 1 : index,
                               .least_bytes = used + JUMP_BYTES};
    uint64_t address = chooser->all[index].address + used;
    struct window window;

    if ((old && (old->first != index || old->kind != WINDOW_OF_JUMP)) ||
        !is_in_short_reach(short_jump, address) || !try_window(chooser, wish, &window))
        return 0;
    window.used_bytes = wish.least_bytes;
    keep_window(chooser, window);
    return address;
}

static void add_short_window(struct chooser *chooser, unsigned site)
{
    struct window window;

    if (!find_window(chooser, site, SHORT_JUMP_BYTES, &window))
        return;
    window.kind = WINDOW_OF_SHORT_JUMP;
    window.jump_address = 0;
    keep_window(chooser, window);

    int own = chooser->owners[site];
    /* An instruction has at least one byte, so no other is in reach. */
    for (unsigned i = site - MIN(site, -INT8_MIN); i < MIN(site + INT8_MAX, chooser->count); i++) {
        uint64_t address = take_room_at(chooser, i, window.bytes.start);
        window_at(chooser, own)->jump_address = address;
        if (address)
            return;
    }
    for (unsigned i = window.first; i < chooser->count && chooser->owners[i] == own; i++)
        chooser->owners[i] = NO_WINDOW;
    g_array_remove_index(chooser->windows, own);
}

static bool is_open_site(const struct chooser *chooser, unsigned index)
{
    return chooser->request->roles[index] == ROLE_IS_SITE && chooser->owners[index] == NO_WINDOW;
}

static bool cover(struct chooser *chooser, unsigned index)
{
    struct window window;

    if (chooser->owners[index] == NO_WINDOW && find_window(chooser, index, JUMP_BYTES, &window))
        keep_window(chooser, window);
    if (chooser->owners[index] == NO_WINDOW)
        add_short_window(chooser, index);
    return chooser->owners[index] != NO_WINDOW;
}

/* After a fault the program would go on in the original code, and so pass the copies by. */
static bool can_copy(const struct chooser *chooser, unsigned index)
{
    const struct window_request *request = chooser->request;
    const struct instruction *at = &chooser->all[index];
    const struct symbol *symbol = symbol_at(request->image->binary, at->address);

    return index && code_next(request->code, at - 1) == at && at[-1].flow != FLOW_CALL &&
           at->flow != FLOW_CALL && request->has_all_entrances &&
           request->roles[index] != ROLE_IS_PINNED && !(symbol && symbol->address == at->address) &&
           !is_entered(chooser, at->address, at->address + at->size) &&
           instruction_is_movable(request->image, at) && !instruction_may_fault(request->image, at);
}

/*
 * An instruction needs no room for a patch if every way to it comes from a moved instruction, since
 * those can lead straight to its copy. Returns whether that has been arranged.
 */
static bool copy(struct chooser *chooser, unsigned index, unsigned depth)
{
    const struct instruction *own = &chooser->all[index];
    unsigned ways_in = 0;

    if (g_ptr_array_find(chooser->copied, own, NULL))
        return true;
    if (depth == MOST_COPIES_IN_A_ROW || !chooser->tries_left || !can_copy(chooser, index))
        return false;
    chooser->tries_left--;
    g_ptr_array_add(chooser->copied, (void *)own);
    for (unsigned i = 0; i < chooser->count; i++) {
        const struct instruction *from = &chooser->all[i];

        if (from->target != own->address && !(i + 1 == index && instruction_may_go_on(from)))
            continue;
        if (from->flow == FLOW_CALL || !(cover(chooser, i) || copy(chooser, i, depth + 1)))
            return false;
        ways_in++;
    }
    return ways_in;
}

static void add_copies(struct chooser *chooser)
{
    for (unsigned i = 0; i < chooser->count; i++) {
        unsigned kept = chooser->copied->len;

        if (is_open_site(chooser, i) && !copy(chooser, i, 0))
            g_ptr_array_set_size(chooser->copied, (int)kept);
    }
    /* A window that was chosen later may have taken in some of the instructions. */
    FOR_EACH_POINTER (const struct instruction, at, chooser->copied) {
        struct window window = {.kind = WINDOW_OF_COPY, .first = at - chooser->all, .count = 1};
        if (chooser->owners[window.first] == NO_WINDOW)
            g_array_append_val(chooser->windows, window);
    }
}

GArray *windows_choose(const struct window_request *request)
{
    const GArray *instructions = request->code->instructions;
    g_autofree int *owners = g_new(int, instructions->len);
    g_autofree bool *is_jumped_to = g_new0(bool, instructions->len);
    g_autoptr(GPtrArray) copied = g_ptr_array_new();
    struct chooser chooser = {.request = request,
                              .copied = copied,
                              .tries_left = MOST_TRIES_TO_COPY,
                              .all = (const void *)instructions->data,
                              .count = instructions->len,
                              .windows = ARRAY_OF(struct window),
                              .owners = owners,
                              .is_jumped_to = is_jumped_to};
    struct window window;

    for (unsigned i = 0; i < chooser.count; i++) {
        const struct instruction *target = code_at(request->code, chooser.all[i].target);

        owners[i] = NO_WINDOW;
        if (target)
            is_jumped_to[code_index_of(request->code, target)] = true;
    }
    for (unsigned i = 0; i < chooser.count; i++) {
        if (is_open_site(&chooser, i) && find_window(&chooser, i, JUMP_BYTES, &window))
            keep_window(&chooser, window);
    }
    for (unsigned i = 0; i < chooser.count; i++) {
        if (is_open_site(&chooser, i))
            add_short_window(&chooser, i);
    }
    add_copies(&chooser);
    return chooser.windows;
}
