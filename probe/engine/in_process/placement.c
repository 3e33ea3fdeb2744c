#include "placement.h"

#include "binary/go_code.h"

struct file_draft {
    struct image *image;
    GArray *sites; /* struct patch_site */
};

static void free_file(void *data)
{
    struct patched_file *file = data;

    g_array_unref(file->patches);
    g_byte_array_unref(file->trampolines);
    g_array_unref(file->references);
    g_free(file);
}

/* One file may have been opened under two names. */
static void add_to_draft(GArray *drafts, const struct target *target, struct patch_site site)
{
    const struct stat *own = &binary_file(target->image->binary)->status;

    FOR_EACH (struct file_draft, draft, drafts) {
        const struct stat *other = &binary_file(draft->image->binary)->status;
        if (other->st_dev == own->st_dev && other->st_ino == own->st_ino) {
            g_array_append_val(draft->sites, site);
            return;
        }
    }
    struct file_draft draft = {.image = target->image, .sites = ARRAY_OF(struct patch_site)};
    g_array_append_val(draft.sites, site);
    g_array_append_val(drafts, draft);
}

/* Without uprobes a site is better patched with some values unread, than not recorded at all. */
static bool can_be_patched(const struct engine_site *site, enum uprobe_access uprobes)
{
    struct unmet_needs unmet = site->layout.unmet;

    return !site_has_return_probe(&site->site) && !site->site.marker.semaphore &&
           site->watch.stack_mode != STACK_FRAME_POINTERS &&
           site->layout.recipe.bytes <= MOST_COPIED_BYTES &&
           (uprobes == WITHOUT_UPROBES || (!unmet.pointers && !unmet.kernel));
}

/*
 * Go's runtime must know every address that a thread can be at. A restartable sequence is atomic
 * only at its own addresses.
 */
static bool can_move_code_of(struct binary *binary)
{
    return !binary_has_go_code(binary) && !binary_section_named(binary, "__rseq_cs");
}

static int compare_addresses(const void *a, const void *b)
{
    return COMPARE(((const struct patch_site *)a)->address,
                   ((const struct patch_site *)b)->address);
}

static void add_file(GPtrArray *files, struct file_draft draft)
{
    struct patched_file *file = g_new(struct patched_file, 1);

    *file = (struct patched_file){.image = draft.image,
                                  .patches = ARRAY_OF(struct code_patch),
                                  .trampolines = g_byte_array_new(),
                                  .references = ARRAY_OF(uint32_t)};
    g_array_sort(draft.sites, compare_addresses);
    if (can_move_code_of(draft.image->binary))
        patches_plan(file, draft.sites);
    g_array_unref(draft.sites);
    if (file->patches->len)
        g_ptr_array_add(files, file);
    else
        free_file(file);
}

GPtrArray *sites_patch(GArray *sites, enum uprobe_access uprobes)
{
    g_autoptr(GArray) drafts = ARRAY_OF(struct file_draft);
    GPtrArray *files = g_ptr_array_new_with_free_func(free_file);

    /* As in the kernel, the newest probe at an address runs first. */
    for (unsigned index = sites->len; index-- > 0;) {
        struct engine_site *own = &g_array_index(sites, struct engine_site, index);
        const struct site *site = &own->site;

        if (!target_is_program(site->target))
            continue;
        own->layout.recipe.site = index;
        add_to_draft(
            drafts, site->target,
            (struct patch_site){.address = site->address,
                                .layout = can_be_patched(own, uprobes) ? &own->layout : NULL,
                                .is_patched = &own->is_patched});
        if (uprobes == WITH_UPROBES && own->layout.unmet.entry && site->link.address)
            add_to_draft(drafts, site_home(site),
                         (struct patch_site){.address = site->link.address});
    }
    FOR_EACH (struct file_draft, draft, drafts)
        add_file(files, *draft);
    return files;
}

bool site_add_as_uprobe(struct engine *bpf, const struct engine_site *own, GError **error)
{
    struct site site = own->site;
    struct watch watch = own->watch;
    struct entry_link link = site.link;

    site.link = (struct entry_link){0};
    if (own->layout.unmet.entry)
        site.link = (struct entry_link){.address = link.address,
                                        .frame_there = link.frame_there,
                                        .frame_here = link.frame_here,
                                        .owner = link.owner,
                                        .home = link.home};
    site.test = NULL;
    watch.is_tallied = false;
    return bpf->operations->add_site(bpf, &site, &watch, error);
}
