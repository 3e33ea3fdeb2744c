/* Made-up recordings of `leaks --get`. Its tests and the reader's fuzzer use them. */
#pragma once

#include "made_up_streams.h"

struct counted_run {
    const struct made_up *run;
    const struct event_site *get, *put, *allocation, *release;
};

static inline struct counted_run begin_counting(const struct made_up *run)
{
    struct counted_run counted = {.run = run};

    counted.get = SITE(run, .role = SITE_GET, .name = "get", .key_field = "ptr");
    counted.put = SITE(run, .role = SITE_PUT, .name = "put", .key_field = "ptr");
    return counted;
}

/* The constructor is `parse`. */
static inline struct counted_run begin_counting_lives(const struct made_up *run)
{
    struct counted_run counted = begin_counting(run);

    counted.allocation =
        SITE(run, .role = SITE_ALLOCATION, .name = "new", .function = "parse", .key_field = "ptr");
    counted.release = SITE(run, .role = SITE_FREE, .name = "free", .key_field = "ptr");
    return counted;
}

#define HIT(counted, which, key, where, ...)                                                       \
    SEND((counted).run, 1, .site = (counted).which, .stack = stack_in((counted).run, where),       \
         FIELDS(datum_of_address("ptr", key)), __VA_ARGS__)

static inline void script_of_imbalances(const struct made_up *run)
{
    struct counted_run counted = begin_counting(run);

    /* The first object at 0x10 is balanced, and its stacks do not belong to the second. */
    HIT(counted, get, 0x10, IN_MAIN);
    HIT(counted, put, 0x10, IN_MAIN);
    HIT(counted, get, 0x10, IN_PARSE);
    HIT(counted, get, 0x20, IN_PARSE);
    HIT(counted, get, 0x20, IN_PARSE);
    HIT(counted, get, 0x30, IN_MAIN);
    HIT(counted, put, 0x30, IN_PARSE, .origin.tid = 12);
    HIT(counted, put, 0x30, IN_MAIN);
    HIT(counted, put, 0, IN_MAIN);
    HIT(counted, get, -ENOENT, IN_MAIN);
    FINISH(run, 0);
}

static inline void script_of_lives(const struct made_up *run)
{
    struct counted_run counted = begin_counting_lives(run);

    /* This constructor calls the get function itself. */
    HIT(counted, get, 0x10, IN_PARSE);
    HIT(counted, allocation, 0x10, IN_MAIN);
    HIT(counted, put, 0x10, IN_MAIN);
    HIT(counted, release, 0x10, IN_MAIN);
    /* One object is freed while it is in use, and the next one's free is not seen. */
    HIT(counted, allocation, 0x10, IN_MAIN);
    HIT(counted, release, 0x10, IN_MAIN);
    HIT(counted, allocation, 0x10, IN_MAIN);
    HIT(counted, allocation, 0x10, IN_MAIN);
    /* The last one is put again after its free. */
    HIT(counted, put, 0x10, IN_MAIN);
    HIT(counted, release, 0x10, IN_MAIN);
    HIT(counted, put, 0x10, IN_MAIN);
    HIT(counted, put, 0x20, IN_MAIN);
    FINISH(run, 0);
}
