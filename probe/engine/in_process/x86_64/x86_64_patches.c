/* Writes the patches and the trampolines of x86-64. */
#include "../patches.h"

#include "moved_code.h"
#include "windows.h"

const uint64_t trampoline_reach = INT32_MAX;

struct patcher {
    struct patched_file *file;
    const GArray *sites;
    struct entrances *entrances;
    /* The instructions of each function so far. Symbols can overlap, but windows must not. */
    GHashTable *seen;
    /* These are for one function. */
    GHashTable
        *copies; /* the trampoline of each WINDOW_OF_COPY, by its address; 0 until it is written */
    GArray *links; /* struct link */
};

/* A jump to a copy, whose distance is filled in once all the copies are written. */
struct link {
    uint32_t end; /* of the jump, in the trampolines */
    uint64_t target;
};

static void append(struct patched_file *file, const void *bytes, size_t size)
{
    g_byte_array_append(file->trampolines, bytes, size);
}

static const struct patch_site *site_at(const struct patcher *patcher, size_t index)
{
    return &g_array_index(patcher->sites, struct patch_site, index);
}

static void add_hit(struct patched_file *file, uint32_t recipe)
{
    APPEND_CODE(file, "\x48\x8d\x64\x24\x80"); /* lea -128(%rsp), %rsp */
    APPEND_CODE(file, "\x68");                 /* push $recipe */
    append(file, &recipe, sizeof(recipe));
    int32_t distance = (int32_t)(stub_entry - stub_start - file->trampolines->len - JUMP_BYTES);
    append(file, &(uint8_t){OPCODE_CALL}, 1);
    append(file, &distance, sizeof(distance));
    APPEND_CODE(file, "\x48\x8d\xa4\x24\x88\x00\x00\x00"); /* lea 136(%rsp), %rsp */
}

/* Returns false if the target has no copy. Without `jump`, the jump has no condition. */
static bool add_link(const struct patcher *patcher, const struct instruction *jump, uint64_t target)
{
    if (!g_hash_table_contains(patcher->copies, KEY(target)))
        return false;
    trampolines_add_open_jump(patcher->file, jump);
    struct link link = {.end = patcher->file->trampolines->len, .target = target};
    g_array_append_val(patcher->links, link);
    return true;
}

static void close_links(const struct patcher *patcher)
{
    FOR_EACH (const struct link, link, patcher->links) {
        int32_t distance =
            (int32_t)(GPOINTER_TO_SIZE(g_hash_table_lookup(patcher->copies, KEY(link->target))) -
                      link->end);
        memcpy(patcher->file->trampolines->data + link->end - sizeof(distance), &distance,
               sizeof(distance));
    }
    g_array_set_size(patcher->links, 0);
    g_hash_table_remove_all(patcher->copies);
}

/* Returns the trampoline's offset. Its recipes come before it. */
static uint32_t add_trampoline(const struct patcher *patcher, const struct window *window,
                               const struct instruction *first)
{
    struct patched_file *file = patcher->file;
    const struct instruction *last = first + window->count - 1;
    struct range sites = patch_sites_in(patcher->sites, first->address, last->address);
    uint32_t recipe = file->trampolines->len;

    recipes_append(file, patcher->sites, sites);
    uint32_t start = file->trampolines->len;
    if (window->kind == WINDOW_OF_CALL)
        APPEND_CODE(file, "\x48\x8d\x64\x24\x08"); /* lea 8(%rsp), %rsp */
    for (const struct instruction *at = first; at <= last; at++) {
        for (; sites.start < sites.end && site_at(patcher, sites.start)->address == at->address;
             sites.start++) {
            const struct patch_site *site = site_at(patcher, sites.start);
            add_hit(file, recipe);
            recipe += recipe_bytes(site->layout);
            *site->is_patched = true;
        }
        if (!add_link(patcher, at, at->target))
            trampolines_add_moved(file, first, at);
    }
    if ((last->flow == FLOW_NEXT || last->flow == FLOW_BRANCH) &&
        !add_link(patcher, NULL, last->address + last->size))
        trampolines_add_jump(file, last->address + last->size);
    return start;
}

static void add_patches(struct patched_file *file, const struct window *window, uint32_t trampoline)
{
    bool is_call = window->kind == WINDOW_OF_CALL;
    struct code_patch jump = {.address = window->jump_address,
                              .size =
                                  is_call ? window->bytes.end - window->bytes.start : JUMP_BYTES,
                              .leads_to_trampoline = true};
    int32_t distance = (int32_t)(trampoline - jump.address - jump.size);

    memset(jump.bytes, OPCODE_NOP, jump.size);
    jump.bytes[jump.size - JUMP_BYTES] = is_call ? OPCODE_CALL : OPCODE_JUMP;
    memcpy(jump.bytes + jump.size - sizeof(distance), &distance, sizeof(distance));
    g_array_append_val(file->patches, jump);
    if (window->kind != WINDOW_OF_SHORT_JUMP)
        return;
    struct code_patch short_jump = {
        .address = window->bytes.start,
        .size = SHORT_JUMP_BYTES,
        .bytes = {OPCODE_SHORT_JUMP, jump.address - window->bytes.start - SHORT_JUMP_BYTES}};
    g_array_append_val(file->patches, short_jump);
}

static enum instruction_role role_of(const struct patcher *patcher, const struct instruction *at)
{
    struct range sites = patch_sites_at(patcher->sites, at->address);

    if (!g_hash_table_add(patcher->seen, KEY(at->address)))
        return ROLE_IS_PINNED;
    for (size_t i = sites.start; i < sites.end; i++) {
        if (!site_at(patcher, i)->layout)
            return ROLE_IS_PINNED;
    }
    return sites.start < sites.end ? ROLE_IS_SITE : ROLE_IS_FREE;
}

static void patch_function(struct patcher *patcher, const struct code *code)
{
    g_autofree enum instruction_role *roles = g_new(enum instruction_role, code->instructions->len);
    const struct instruction *all = (const void *)code->instructions->data;

    for (unsigned i = 0; i < code->instructions->len; i++)
        roles[i] = role_of(patcher, &all[i]);
    g_autoptr(GArray) windows = windows_choose(&(struct window_request){
        .image = patcher->file->image,
        .code = code,
        .roles = roles,
        .entrances = patcher->entrances,
        .has_all_entrances = entrances_add_function(patcher->entrances, code)});
    FOR_EACH (struct window, window, windows) {
        if (window->kind == WINDOW_OF_COPY)
            g_hash_table_insert(patcher->copies, KEY(all[window->first].address), NULL);
    }
    FOR_EACH (struct window, window, windows) {
        uint32_t trampoline = add_trampoline(patcher, window, &all[window->first]);

        if (window->kind == WINDOW_OF_COPY)
            g_hash_table_insert(patcher->copies, KEY(all[window->first].address), KEY(trampoline));
        else
            add_patches(patcher->file, window, trampoline);
    }
    close_links(patcher);
}

static int compare_patches(const void *a, const void *b)
{
    return COMPARE(((const struct code_patch *)a)->address,
                   ((const struct code_patch *)b)->address);
}

void patches_plan(struct patched_file *file, const GArray *sites)
{
    g_autoptr(Entrances) entrances = entrances_new(file->image->binary);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) copies = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) links = ARRAY_OF(struct link);
    struct patcher patcher = {.file = file,
                              .links = links,
                              .sites = sites,
                              .entrances = entrances,
                              .seen = seen,
                              .copies = copies};

    append(file, stub_start, stub_end - stub_start);
    FOR_EACH (struct patch_site, site, sites) {
        if (!site->layout || g_hash_table_contains(seen, KEY(site->address)))
            continue;
        g_autoptr(Code) code = code_around(file->image->binary, site->address, NULL);
        if (code)
            patch_function(&patcher, code);
    }
    g_array_sort(file->patches, compare_patches);
}

static void add_to_distance(uint8_t *bytes, int64_t amount)
{
    uint32_t distance;

    memcpy(&distance, bytes, sizeof(distance));
    distance += (uint32_t)amount;
    memcpy(bytes, &distance, sizeof(distance));
}

void patch_relocate(struct code_patch *patch, int64_t distance)
{
    if (patch->leads_to_trampoline)
        add_to_distance(patch->bytes + patch->size - sizeof(int32_t), distance);
}

void reference_relocate(uint8_t *reference, int64_t distance)
{
    add_to_distance(reference, -distance);
}
