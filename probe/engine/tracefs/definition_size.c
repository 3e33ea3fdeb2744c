/* Estimates whether a site's values fit in one probe definition, for the planner. */
#include "planning.h"

#include "fetch_layouts.h"
#include "probe_definitions.h"
#include "tracefs_engine_private.h"

enum {
    FEW_CAPTURES = 8,
    /*
     * These are for the names of the group and the event, and for the fields that the recorder
     * adds.
     */
    RESERVED_BYTES = 256,
    RESERVED_FETCHES = 2,
};

static double fraction_of_definition(const struct site *site, size_t length)
{
    g_autofree char *address = site_address_text(site);
    return (double)(RESERVED_BYTES + strlen(address) + length) / MOST_DEFINITION_BYTES;
}

/* A recording also fetches the inputs of computed values, and the guards of reads that can fail. */
static double fraction_in_recording(const struct tracefs_engine *own, const struct site *site)
{
    struct watch watch = {.name = site->function};
    g_autoptr(Layout) layout = layout_new(&watch, 0);
    size_t length = 0;

    layout_add_site(layout, &own->features, site, &watch);
    layout_finish(layout, GUARD_BY_STRING, &watch, NULL);
    for (unsigned i = 0; i < layout->names->len; i++)
        length +=
            strlen(" =") + strlen(layout->names->pdata[i]) + strlen(layout->fetches->pdata[i]);
    double of_text = fraction_of_definition(site, length);
    return MAX(of_text, (double)(layout->fetches->len + RESERVED_FETCHES) / MOST_FETCHES);
}

double tracefs_size_fraction(const struct capabilities *capabilities, const struct site *site)
{
    const struct tracefs_engine *own = tracefs_engine_of((const struct engine *)capabilities);

    if (site->captures->len <= FEW_CAPTURES)
        return 0;
    if (capabilities->is_recording)
        return fraction_in_recording(own, site);
    g_autofree char *arguments = site_arguments_text(&own->features, site);
    return fraction_of_definition(site, strlen(arguments));
}
