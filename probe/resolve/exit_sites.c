#include "exit_sites.h"

#include "binary/code.h"
#include "binary/go_code.h"
#include "binary/symbols.h"
#include "dwarf/frames.h"
#include "entry_links.h"
#include "resolve/refusals.h"
#include "return_safety.h"

enum { MOST_BODIES = 16, TABLE_LOOKUP_INSTRUCTIONS = 4 };

struct exit_search {
    const struct site *model;
    struct image *image;
    GArray *sites;
    GArray *bodies;       /* uint64_t: the function, its fragments, and all that they jump to */
    bool leaves_own_code; /* so some exits are other functions' too */
};

void site_prefer_exits(struct site *site)
{
    struct binary *binary = site->target->image->binary;
    g_autoptr(Code) code =
        site->is_return && unwinding_danger(site) ? code_around(binary, site->address, NULL) : NULL;

    if (!code || !code->is_complete)
        return;
    site->exit = EXIT_RETURN;
    if (go_entry_past_stack_check(binary, site->address) != site->address)
        site->place.address = go_entry_past_stack_check(binary, site->address);
}

static bool is_known_at_tail_call(const struct capture *capture)
{
    enum known_value known = capture_known_value(capture);
    return capture->is_from_entry || (capture->shape && capture->shape->is_at_entry) ||
           (known != KNOWN_NOT && known != KNOWN_DURATION);
}

/* The callee has yet to run, so the result, the time and all memory are still to come. */
static void add_tail_call(struct exit_search *search, uint64_t address)
{
    struct site site = *search->model;
    bool is_tested_here =
        site.test ? site.test->op != EXPR_SAVED : site.condition_use == CONDITION_AT_SITE;

    if (is_tested_here)
        return;
    site.address = address;
    site.exit = EXIT_TAIL_CALL;
    site.captures = g_array_copy(site.captures);
    FOR_EACH (struct capture, capture, site.captures) {
        if (!is_known_at_tail_call(capture))
            *capture = (struct capture){
                .name = capture->name, .argument = capture->argument, .form = capture->form};
    }
    g_array_append_val(search->sites, site);
}

static void add_return(struct exit_search *search, uint64_t address)
{
    struct site site = *search->model;
    site.address = address;
    g_array_ref(site.captures);
    g_array_append_val(search->sites, site);
}

/* Rust jumps to its own functions through the GOT. 0 if it is known only at run time. */
static uint64_t destination_of(struct binary *binary, const struct instruction *jump)
{
    const struct section *table =
        jump->loads_reference ? binary_section_at(binary, jump->reference) : NULL;
    uint64_t pointer =
        table && strcmp(table->name, ".got") == 0 ? binary_pointer_at(binary, jump->reference) : 0;
    const struct symbol *symbol = pointer ? symbol_at(binary, pointer) : NULL;

    return symbol && symbol->type == SYMBOL_FUNCTION && symbol_is_rust(symbol) ? pointer
                                                                               : jump->target;
}

static void follow_jump(struct exit_search *search, const struct instruction *jump,
                        uint64_t destination)
{
    struct binary *binary = search->image->binary;
    const struct symbol *symbol = symbol_at(binary, destination);
    const struct section *section = binary_section_at(binary, destination);

    FOR_EACH (uint64_t, body, search->bodies) {
        if (symbol && *body == symbol->address)
            return;
    }
    if (symbol && section && !strstr(section->name, "plt") && search->bodies->len < MOST_BODIES) {
        search->leaves_own_code |= !symbol_is_fragment(symbol) || strstr(symbol->name, ".part");
        g_array_append_val(search->bodies, symbol->address);
    } else if (jump->flow == FLOW_JUMP) {
        add_tail_call(search, jump->address);
    }
}

/* A switch jumps through a register too, but in its function's frame, and by way of a table. */
static bool is_indirect_tail_call(const struct exit_search *search, const struct code *code,
                                  const struct instruction *jump)
{
    struct debug_info *info = search->image->info;
    const struct instruction *first = (const void *)code->instructions->data;

    if (!expr_equal(frame_address_at(info, jump->address), frame_address_at_entry(info)))
        return false;
    for (const struct instruction *at = jump; at >= first && jump - at <= TABLE_LOOKUP_INSTRUCTIONS;
         at--) {
        if (at->reads_table)
            return false;
    }
    return true;
}

static void search_body(struct exit_search *search, const struct code *code)
{
    FOR_EACH (struct instruction, at, code->instructions) {
        bool jumps = at->flow == FLOW_JUMP || at->flow == FLOW_BRANCH;
        uint64_t destination = jumps ? destination_of(search->image->binary, at) : 0;
        if (destination && !code_at(code, destination))
            follow_jump(search, at, destination);
        else if (at->flow == FLOW_RETURN)
            add_return(search, at->address);
        else if (jumps && !destination && is_indirect_tail_call(search, code, at))
            add_tail_call(search, at->address);
    }
}

GArray *exit_sites_new(const struct site *model)
{
    g_autoptr(GArray) bodies = g_array_append_vals(ARRAY_OF(uint64_t), &model->address, 1);
    struct exit_search search = {.model = model,
                                 .image = model->target->image,
                                 .sites = ARRAY_OF(struct site),
                                 .bodies = bodies};
    g_autoptr(GHashTable) searched = g_hash_table_new(NULL, NULL);

    for (unsigned i = 0; i < bodies->len; i++) {
        g_autoptr(Code) code =
            code_around(search.image->binary, g_array_index(bodies, uint64_t, i), NULL);
        /* A cold part's code is its whole function's. */
        if (code && code->instructions->len &&
            g_hash_table_add(searched,
                             KEY(g_array_index(code->instructions, struct instruction, 0).address)))
            search_body(&search, code);
    }
    FOR_EACH (struct site, site, search.sites) {
        site->link.is_required = search.leaves_own_code;
        site_link_entry(site);
    }
    return search.sites;
}
