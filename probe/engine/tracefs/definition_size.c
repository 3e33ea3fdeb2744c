/* Whether a site's values will fit in a definition, which the planner asks before any is made. */
#include "planning.h"

#include "fetch_layouts.h"
#include "probe_definitions.h"
#include "tracefs_engine_private.h"

enum {
    FEW_CAPTURES = 8,
    /* For the names of the group and the event, and for the fields that a recorder adds. */
    RESERVED_BYTES = 256,
    RESERVED_FETCHES = 2,
};

static double room_of_text(const struct site *site, size_t length)
{
    g_autofree char *address = site_address_text(site);
    return (double)(RESERVED_BYTES + strlen(address) + length) / MOST_DEFINITION_BYTES;
}

/* A recording also fetches what it computes values from, and the guards of what may fail. */
static double room_in_recording(const struct tracefs_engine *own, const struct site *site)
{
    struct watch watch = {.name = site->function};
    g_autoptr(Layout) layout = layout_new(&watch, 0);
    size_t length = 0;

    layout_add_site(layout, &own->features, site, &watch);
    layout_finish(layout, GUARD_BY_STRING, &watch, NULL);
    for (unsigned i = 0; i < layout->names->len; i++)
        length +=
            strlen(" =") + strlen(layout->names->pdata[i]) + strlen(layout->fetches->pdata[i]);
    double of_text = room_of_text(site, length);
    return MAX(of_text, (double)(layout->fetches->len + RESERVED_FETCHES) / MOST_FETCHES);
}

double tracefs_room_taken(const struct capabilities *capabilities, const struct site *site)
{
    const struct tracefs_engine *own = tracefs_engine_of((const struct engine *)capabilities);

    if (site->captures->len <= FEW_CAPTURES)
        return 0;
    if (capabilities->is_recording)
        return room_in_recording(own, site);
    g_autofree char *arguments = site_arguments_text(&own->features, site);
    return room_of_text(site, strlen(arguments));
}
