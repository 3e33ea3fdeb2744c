/* A small made-up recording of each command. The views' tests and the reader's fuzzer use them. */
#pragma once

#include "base/units.h"
#include "made_up_events.h"
#include "stream/failure.h"

#include <errno.h>
#include <signal.h>

struct made_up {
    struct event_stream *stream;
    struct event_sink *sink;
};

/* It sends all of a stream's events, including the end. */
typedef void stream_script(const struct made_up *run);

#define DATA(...) ((const struct datum[]){__VA_ARGS__})
#define FIELDS(...) .fields = DATA(__VA_ARGS__), .field_count = G_N_ELEMENTS(DATA(__VA_ARGS__))
#define ELEMENTS(...) .elements = DATA(__VA_ARGS__), .size = G_N_ELEMENTS(DATA(__VA_ARGS__))
#define SITE(run, ...) event_stream_add_site((run)->stream, (struct event_site){__VA_ARGS__})
#define SEND(run, microseconds, ...) send_at(run, microseconds, (struct event){__VA_ARGS__})
#define FINISH(run, ...)                                                                           \
    SEND(run, 9000, .kind = EVENT_END, .local_time = 3723,                                         \
         .outcome = &(struct recording_result){__VA_ARGS__})

static inline struct origin made_up_origin(int tid, uint64_t microseconds)
{
    return (struct origin){.time = microseconds * NANOSECONDS_PER_MICROSECOND,
                           .pid = 10,
                           .tid = tid ?: 11,
                           .cpu = 1,
                           .comm = "prog"};
}

static inline void send_at(const struct made_up *run, uint64_t microseconds, struct event event)
{
    event.origin = made_up_origin(event.origin.tid, microseconds);
    sink_take(run->sink, &event);
}

static inline struct datum integer(const char *name, int64_t number)
{
    return (struct datum){.name = name, .kind = DATUM_SIGNED, .size = 4, .number = number};
}

static inline struct datum meant(struct datum datum, enum meaning_kind kind)
{
    datum.meaning.kind = kind;
    return datum;
}

enum made_up_stack { IN_MAIN, IN_PARSE, IN_UNKNOWN_CODE, WITHOUT_FRAMES };

static inline const struct stack *stack_in(const struct made_up *run, enum made_up_stack which)
{
    static const struct code_frame unknown,
        outer = {.function = "main", .file = "a.c", .line = 9},
        inner = {.function = "parse", .file = "b.c", .line = 4, .is_inlined = true};
    struct frame frames[] = {{.code = &inner, .object = "/prog", .address = 0x1010},
                             {.code = &outer, .object = "/prog", .address = 0x1020},
                             {.code = &unknown, .address = 0x30}};
    unsigned first[] = {[IN_MAIN] = 1, [IN_PARSE] = 0, [IN_UNKNOWN_CODE] = 2, [WITHOUT_FRAMES] = 0};
    unsigned counts[] = {
        [IN_MAIN] = 1, [IN_PARSE] = 2, [IN_UNKNOWN_CODE] = 1, [WITHOUT_FRAMES] = 0};
    g_autoptr(GArray) array =
        g_array_append_vals(ARRAY_OF(struct frame), frames + first[which], counts[which]);

    return stack_table_add(run->stream->stacks, array);
}

static inline void script_of_kinds(const struct made_up *run)
{
    const struct event_site *site = SITE(run, .name = "p:f");
    struct datum text = datum_of_text(NULL, "hi");

    SEND(run, 1, .site = site,
         FIELDS(integer("s", -3), datum_of_unsigned("u", UINT64_MAX),
                {.name = "x", .kind = DATUM_HEX, .size = 2, .number = 255},
                datum_of_address("p", 16), {.name = "gone"},
                {.name = "f", .kind = DATUM_FLOAT, .size = 4, .number = 0x3dcccccd},
                {.name = "d", .kind = DATUM_FLOAT, .size = 8, .number = 0x7ff0000000000000}));
    SEND(
        run, 2, .site = site,
        FIELDS(
            {.name = "t", .kind = DATUM_STRING, .text = "a\n\033", .size = 3, .is_cut = true},
            datum_of_text("empty", ""),
            {.name = "c", .kind = DATUM_ADDRESS, .size = 8, .number = 32, .caption = &text},
            {.name = "bad", .kind = DATUM_ADDRESS, .size = 8, .number = 1, .lacks_caption = true}));
    SEND(run, 3, .site = site,
         FIELDS({.name = "a",
                 .kind = DATUM_ARRAY,
                 ELEMENTS(integer(NULL, 1), integer(NULL, 2)),
                 .is_cut = true},
                {.name = "r", .kind = DATUM_RECORD, ELEMENTS(integer("x", 3), {.name = "y"})},
                {.name = "t", .kind = DATUM_TUPLE, ELEMENTS(text, integer(NULL, 4))},
                {.name = "v", .kind = DATUM_VARIANT, .label = "Some", ELEMENTS(integer(NULL, 5))},
                {.name = "n", .kind = DATUM_VARIANT, .label = "None"}));
    FINISH(run, 0);
}

static inline bool label_one(const struct labeler *labeler, GString *text, uint64_t number)
{
    return number == 1 && g_string_append(text, "ONE");
}

static inline struct datum colour(const struct made_up *run, const char *name, int number)
{
    static const struct enumerator colours[] = {{.name = "RED", .value = 0},
                                                {.name = "BLUE", .value = 3}};
    struct arena *arena = run->stream->arena;
    GArray *enumerators = arena_array(arena, sizeof(*colours));
    struct datum datum = meant(integer(name, number), MEANING_ENUMERATOR);

    g_array_append_vals(enumerators, colours, G_N_ELEMENTS(colours));
    datum.meaning.enumeration =
        type_of_enumeration(arena, "colour", type_of_integer(TYPE_SIGNED, 4), enumerators);
    return datum;
}

static inline void script_of_meanings(const struct made_up *run)
{
    static const struct labeler labeler = {.append = label_one};
    const struct event_site *site = SITE(run, .name = "p:f");
    struct meaning formatted = {.kind = MEANING_FORMATTED, .labeler = &labeler};
    struct datum bytes[16];

    for (unsigned i = 0; i < G_N_ELEMENTS(bytes); i++)
        bytes[i] = integer(NULL, i == 15);
    SEND(run, 1, .site = site,
         FIELDS(colour(run, "c", 3), colour(run, "other", 8),
                {.name = "f", .kind = DATUM_UNSIGNED, .size = 4, .number = 1, .meaning = formatted},
                {.name = "g", .kind = DATUM_UNSIGNED, .size = 4, .number = 2, .meaning = formatted},
                meant(integer("e", ENOENT), MEANING_ERRNO),
                meant(integer("r", -EINVAL), MEANING_ERROR),
                meant(integer("mode", 0644), MEANING_OCTAL)));
    SEND(run, 2, .site = site,
         FIELDS({.name = "port",
                 .kind = DATUM_UNSIGNED,
                 .size = 2,
                 .number = 0x5000,
                 .meaning = {.kind = MEANING_NETWORK_ORDER, .is_outright = true}},
                meant(integer("v4", 0x0100007f), MEANING_IPV4),
                {.name = "v6",
                 .kind = DATUM_ARRAY,
                 .elements = bytes,
                 .size = G_N_ELEMENTS(bytes),
                 .meaning = {.kind = MEANING_IPV6, .is_outright = true}},
                {.name = "fn",
                 .kind = DATUM_ADDRESS,
                 .size = 8,
                 .number = 64,
                 .label = "main+0x4",
                 .meaning = {.kind = MEANING_SYMBOL}},
                meant(datum_of_address("err", 0), MEANING_NIL),
                {.name = "wide",
                 .kind = DATUM_TUPLE,
                 .meaning = {.kind = MEANING_WIDE_INTEGER},
                 ELEMENTS(datum_of_unsigned(NULL, 0), integer(NULL, -1))}));
    FINISH(run, 0);
}

static inline void script_of_one_return(const struct made_up *run)
{
    struct field_source source = {.field = "ns", .expression = "$duration"};
    const struct event_site *site =
        SITE(run, .name = "p:f", .file = "a.c", .line = 7, .sources = &source, .source_count = 1);
    struct value_change change = {.value = DATA(integer("n", 0)), .is_earlier = true};

    SEND(run, 5, .site = site, FIELDS(integer("n", 8), datum_of_unsigned("ns", 1500)),
         .changes = &change, .change_count = 1, .stack = stack_in(run, IN_MAIN));
    SEND(run, 6, .kind = EVENT_LOST, .count = 2);
    FINISH(run, .lost = 2);
}

/* The last fields are what a live table of `--by fd --hist size` would have recorded. */
static inline void script_of_reads(const struct made_up *run)
{
    const struct event_site *site = SITE(run, .name = "p:read");

    SEND(run, 1, .site = site, FIELDS(integer("fd", 3), integer("size", 1)));
    SEND(run, 2, .site = site, FIELDS(integer("fd", 3), integer("size", 5)));
    SEND(run, 3, .site = site, FIELDS(integer("fd", 3), integer("size", 5)));
    SEND(run, 4, .site = site, FIELDS(integer("fd", 4), {.name = "size"}));
    FINISH(run, 0);
}

static inline void script_of_periods(const struct made_up *run)
{
    const struct event_site *site = SITE(run, .name = "p:read", .extra_count = 1);

    SEND(run, 1, .site = site, FIELDS(integer("fd % 2", 1)));
    SEND(run, 2, .kind = EVENT_PERIOD, .local_time = 3722);
    SEND(run, 3, .site = site, FIELDS(integer("fd % 2", 0)));
    FINISH(run, 0);
}

static inline void script_of_stacks(const struct made_up *run)
{
    const struct event_site *site = SITE(run, .name = "p:f");

    SEND(run, 1, .site = site, FIELDS(integer("size", 10)), .stack = stack_in(run, IN_PARSE));
    SEND(run, 2, .site = site, FIELDS(integer("size", 20)), .stack = stack_in(run, IN_PARSE));
    SEND(run, 3, .site = site, FIELDS(integer("size", 7)), .stack = stack_in(run, IN_UNKNOWN_CODE));
    SEND(run, 4, .site = site, FIELDS({.name = "size"}), .stack = stack_in(run, WITHOUT_FRAMES));
    FINISH(run, 0);
}

static inline void script_of_calls(const struct made_up *run)
{
    const struct event_site *outer = made_up_function(run->stream, "main");
    const struct event_site *inner = made_up_function(run->stream, "step");

    SEND(run, 100, .kind = EVENT_CALL, .site = outer);
    SEND(run, 110, .kind = EVENT_CALL, .site = inner, .depth = 1, FIELDS(integer("n", 1)));
    SEND(run, 112, .kind = EVENT_RETURN, .site = inner, .depth = 1, .duration = 2000,
         .result = DATA(integer(NULL, 7)));
    SEND(run, 120, .kind = EVENT_CALL, .site = inner, .depth = 1, FIELDS(integer("n", 2)));
    SEND(run, 122, .kind = EVENT_RETURN, .site = inner, .depth = 1, .duration = 2000,
         .result = DATA(integer(NULL, -1)));
    SEND(run, 150, .kind = EVENT_RETURN, .site = outer, .duration = 50000,
         .result = DATA(integer(NULL, 0)));
    FINISH(run, 0);
}

static inline void script_of_crash(const struct made_up *run)
{
    const struct event_site *outer = made_up_function(run->stream, "main");
    const struct event_site *inner = made_up_function(run->stream, "step");
    GArray *killed = arena_array(run->stream->arena, sizeof(struct killed_process));

    g_array_append_vals(killed, &(struct killed_process){.pid = 10, .signal = SIGSEGV}, 1);
    SEND(run, 100, .kind = EVENT_CALL, .site = outer);
    SEND(run, 101, .kind = EVENT_CALL, .site = inner, .origin.tid = 12);
    SEND(run, 104, .kind = EVENT_RETURN, .site = inner, .origin.tid = 12,
         .ending = ENDING_TAIL_CALL);
    SEND(run, 110, .kind = EVENT_CALL, .site = inner, .depth = 1);
    SEND(run, 111, .kind = EVENT_GAP);
    SEND(run, 112, .kind = EVENT_LOST, .count = 3);
    SEND(run, 115, .kind = EVENT_RETURN, .site = inner, .depth = 1, .ending = ENDING_UNWOUND);
    FINISH(run, .lost = 3, .killed = killed);
}

/* Only the ticks tell a view that the call is slow, so the file has to keep them. */
static inline void script_of_slow_call(const struct made_up *run)
{
    const struct event_site *site = made_up_function(run->stream, "wait");

    SEND(run, 0, .kind = EVENT_CALL, .site = site);
    for (uint64_t time = 100000; time < 3000000; time += 100000)
        SEND(run, time, .kind = EVENT_TICK);
    SEND(run, 3000000, .kind = EVENT_RETURN, .site = site, .duration = 3000000000);
    FINISH(run, 0);
}

static inline void script_of_lines(const struct made_up *run)
{
    static const char *const texts[] = {"int f(int n)", "{", "\tn++;", "\treturn n;", "\tabort();"};
    const struct event_site *listed[G_N_ELEMENTS(texts)], *lines[G_N_ELEMENTS(texts)];

    for (unsigned i = 0; i < G_N_ELEMENTS(texts); i++) {
        struct event_site site = {.role = SITE_LISTED_LINE,
                                  .name = "f",
                                  .function = "f",
                                  .file = "a.c",
                                  .line = i + 1,
                                  .text = texts[i],
                                  .begins_listing = i == 0,
                                  .has_code = i > 0,
                                  .is_opening = i == 1,
                                  .has_refusal = i == 4};
        listed[i] = site.listed = event_stream_add_site(run->stream, site);
        site.role = SITE_LINE;
        lines[i] = event_stream_add_site(run->stream, site);
    }
    const struct event_site *function =
        SITE(run, .role = SITE_FUNCTION, .name = "f", .function = "f", .listed = listed[0]);
    struct value_change late = {.value = DATA(integer("m", 9)), .between = {.from = 2, .to = 4}};

    SEND(run, 1, .kind = EVENT_CALL, .site = function, FIELDS(integer("n", 1)));
    SEND(run, 2, .kind = EVENT_LINE, .site = lines[2], FIELDS(integer("n", 2)));
    SEND(run, 3, .kind = EVENT_LINE, .site = lines[3], .is_ambiguous = true, .changes = &late,
         .change_count = 1);
    SEND(run, 4, .kind = EVENT_RETURN, .site = function, .duration = 3000,
         .result = DATA(integer(NULL, 2)));
    FINISH(run, 0);
}

static inline void send_allocation(const struct made_up *run, const struct event_site *site,
                                   uint64_t address, uint64_t size, enum made_up_stack stack)
{
    SEND(run, address, .site = site, .space = 1, .stack = stack_in(run, stack),
         FIELDS(datum_of_address("key", address), datum_of_unsigned("size", size)));
}

static inline void script_of_leaks(const struct made_up *run)
{
    const struct event_site *allocation =
        SITE(run, .role = SITE_ALLOCATION, .name = "get", .key_field = "key", .size_field = "size");
    const struct event_site *release =
        SITE(run, .role = SITE_FREE, .name = "put", .key_field = "key");

    send_allocation(run, allocation, 1, 100, IN_PARSE);
    send_allocation(run, allocation, 2, 8, IN_MAIN);
    send_allocation(run, allocation, 3, 8, IN_MAIN);
    send_allocation(run, allocation, 4, 500, WITHOUT_FRAMES);
    SEND(run, 5, .site = release, .space = 1, FIELDS(datum_of_address("key", 4)));
    SEND(run, 6, .site = allocation, .space = 2, .stack = stack_in(run, IN_MAIN),
         FIELDS(datum_of_address("key", 1), datum_of_unsigned("size", 64)));
    SEND(run, 7, .kind = EVENT_TASK_ENDED);
    SEND(run, 8, .kind = EVENT_SPACE_REPLACED, .space = 2);
    FINISH(run, 0);
}

/* `other` is a second candidate for the origin, or NULL. */
static inline void send_failure(const struct made_up *run, enum site_role role, const char *other)
{
    g_auto(Failure) failure = {.syscall = "mount",
                               .error = EINVAL,
                               .function = "parse",
                               .candidates = ARRAY_OF(struct candidate)};
    struct event model = {.origin = made_up_origin(0, 1),
                          .site = SITE(run, .role = role, .name = "error"),
                          .stack = role == SITE_FAILURE ? stack_in(run, IN_MAIN) : NULL};

    if (other)
        g_array_append_vals(failure.candidates, &(struct candidate){.name = other}, 1);
    failure_send(&failure, model, run->sink);
}

static inline void script_of_failures(const struct made_up *run)
{
    g_ptr_array_add(run->stream->header.workload, "--");
    g_ptr_array_add(run->stream->header.workload, "my prog");
    send_failure(run, SITE_FAILURE, "check");
    send_failure(run, SITE_FAILURE, "check");
    FINISH(run, 0);
}

static inline void script_of_rerun(const struct made_up *run)
{
    send_failure(run, SITE_FAILURE, NULL);
    SEND(run, 2, .kind = EVENT_RERUN);
    const struct event_site *function = made_up_function(run->stream, "parse");
    const struct event_site *line = SITE(run, .role = SITE_LINE, .name = "parse",
                                         .function = "parse", .file = "b.c", .line = 4);

    SEND(run, 3, .kind = EVENT_CALL, .site = function);
    SEND(run, 4, .kind = EVENT_LINE, .site = line);
    SEND(run, 5, .kind = EVENT_RETURN, .site = function,
         .result = DATA(meant(integer(NULL, -EINVAL), MEANING_ERROR)));
    send_failure(run, SITE_VERDICT, NULL);
    FINISH(run, 0);
}

static inline void script_of_deepest_stack(const struct made_up *run)
{
    SEND(
        run, 1, .site = SITE(run, .role = SITE_DEEPEST_STACK, .name = "stack"),
        .stack = stack_in(run, IN_PARSE),
        FIELDS(integer("max", 300), {.name = "levels",
                                     .kind = DATUM_ARRAY,
                                     ELEMENTS({.kind = DATUM_RECORD,
                                               ELEMENTS(integer("depth", 300), integer("size", 100),
                                                        datum_of_text("location", "parse+0x1"))},
                                              {.kind = DATUM_RECORD,
                                               ELEMENTS(integer("depth", 200), integer("size", 200),
                                                        datum_of_text("location", "main+0x2"))})}));
    FINISH(run, 0);
}

static inline GArray *one_account(const struct made_up *run, struct event_account account)
{
    return g_array_append_val(arena_array(run->stream->arena, sizeof(account)), account);
}

static inline void script_of_no_hits(const struct made_up *run)
{
    diagnostics_warn(run->stream->messages, WARNING_MISSED_HITS, "Try that.", "This is odd.");
    FINISH(run, .is_narrowed = true,
           .accounts =
               one_account(run, (struct event_account){.name = "p:f", .is_in_kernel = true}));
}

static inline void script_of_losses(const struct made_up *run)
{
    struct event_account account = {
        .name = "p:f",
        .events = 1,
        .counts = {.undecided = 1, .unwound = 2, .open = 3, .unsaved = 4, .dropped = 5}};

    FINISH(run, .accounts = one_account(run, account), .skipped = 6, .lost_notes = 7,
           .probe_time = 100000000, .task_time = 400000000);
}

static inline void script_of_throttling(const struct made_up *run)
{
    struct throttling throttling = {.names = arena_pointer_array(run->stream->arena),
                                    .share = 0.5,
                                    .limit = 0.25,
                                    .pause_start = 1000000,
                                    .pause_end = 3000000};

    g_ptr_array_add(throttling.names, "p:f");
    SEND(run, 1, .site = SITE(run, .name = "p:f"));
    SEND(run, 2, .kind = EVENT_THROTTLED, .throttling = &throttling);
    FINISH(run, .missed = 4);
}
