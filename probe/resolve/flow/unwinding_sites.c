#include "resolve/unwinding_sites.h"

#include "../points/landings.h"
#include "resolve/goroutines.h"

const GArray *unwinding_sites_new(const struct site *start, struct arena *arena)
{
    const struct target *home = site_home(start);
    GArray *sites = arena_array(arena, sizeof(struct site));
    struct go_runtime go;
    bool is_go = capture_of_goroutine(start).expr && go_runtime_of(home, "", &go, NULL);

    g_array_set_clear_func(sites, site_clear);
    if (!target_is_program(home))
        return sites;
    g_autoptr(GArray) landings =
        is_go ? landings_of_goroutines(home, &go.layout) : landings_of_threads(home);

    FOR_EACH (struct landing, landing, landings) {
        struct capture fields[UNWINDING_FIELD_COUNT] = {
            [UNWINDING_STACK_POINTER] = capture_of_address("", landing->stack_pointer),
            [UNWINDING_GOROUTINE] = capture_of_address(
                "", is_go ? goroutine_identity(&go, goroutine_of_thread(&go)) : NULL)};
        struct site site = {.target = landing->target,
                            .address = landing->address,
                            .is_pinned = true,
                            .place = {.address = landing->address},
                            .function = "unwinding",
                            .captures = g_array_append_vals(ARRAY_OF(struct capture), fields,
                                                            G_N_ELEMENTS(fields))};

        g_array_append_val(sites, site);
    }
    return sites;
}
