/* The tracefs engine's decoder, on records laid out as the kernel would. */
#include "../../probe/engine/tracefs/decode.h"

enum { RDI = 5, RSI = 4, SLOT_BYTES = 8, RECORD_BYTES = 512, STRINGS_AT = 256, STALE = 0x5a };

/* A made-up kernel event for one site, and one record of it. */
struct fixture {
    struct targets *targets;
    struct site site;
    struct arena *trees;
    struct layout *layout;
    struct event_format format;
    struct decoder *decoder;
    uint8_t record[RECORD_BYTES];
    unsigned next_string;
};

static char *name_symbol(void *state, uint64_t address)
{
    return address == 0xffff0010 ? g_strdup("known+0x10") : NULL;
}

static void set_up(struct fixture *fixture, const void *data)
{
    struct target_request request = {.kind = BINARY_PROGRAM, .name = "build/programs/fib"};
    fixture->targets = targets_new(&(struct target_options){0});
    fixture->site.target = targets_get(fixture->targets, request, NULL);
    g_assert_nonnull(fixture->site.target);
    fixture->site.captures = ARRAY_OF(struct capture);
    fixture->trees = fixture->site.target->image->trees;
    fixture->format.fields = ARRAY_OF(struct format_field);
    fixture->decoder = decoder_new((struct kernel_names){.symbol = name_symbol}, SLIDE_UNKNOWN);
    fixture->next_string = STRINGS_AT;
    memset(fixture->record, STALE, sizeof(fixture->record));
}

static void tear_down(struct fixture *fixture, const void *data)
{
    g_clear_pointer(&fixture->layout, layout_free);
    decoder_free(fixture->decoder);
    g_array_unref(fixture->format.fields);
    g_array_unref(fixture->site.captures);
    targets_free(fixture->targets);
}

static void add_capture(struct fixture *fixture, struct capture capture)
{
    g_array_append_val(fixture->site.captures, capture);
}

/* Each slot gets a word of the record, whatever its size. */
static void lay_out(struct fixture *fixture)
{
    struct watch watch = {.name = "test"};
    struct kernel_features features = ALL_KERNEL_FEATURES;
    fixture->layout = layout_new(&watch, 0);
    layout_add_site(fixture->layout, &features, &fixture->site, &watch);
    g_assert_true(layout_finish(fixture->layout, GUARD_BY_STRING, &watch, NULL));

    unsigned next_dynamic = 0;
    g_array_set_size(fixture->format.fields, fixture->layout->fetches->len);
    for (unsigned slot = fixture->layout->fetches->len; slot-- > 0;) {
        const char *type = strrchr(fixture->layout->fetches->pdata[slot], ':') + 1;
        bool is_string = strcmp(type, "string") == 0;
        g_array_index(fixture->format.fields, struct format_field, slot) = (struct format_field){
            .offset = slot * SLOT_BYTES,
            .size = is_string ? sizeof(uint32_t) : g_ascii_strtoull(type + 1, NULL, 10) / 8,
            .is_string = is_string,
            .is_dynamic = is_string,
            .next_dynamic = is_string ? next_dynamic : 0};
        next_dynamic = is_string ? slot * SLOT_BYTES : next_dynamic;
    }
}

static uint8_t *slot_of(struct fixture *fixture, const char *fetch)
{
    unsigned slot;
    if (!g_ptr_array_find_with_equal_func(fixture->layout->fetches, fetch, g_str_equal, &slot))
        g_error("nothing fetches %s", fetch);
    return fixture->record + (size_t)slot * SLOT_BYTES;
}

static void put_number(struct fixture *fixture, const char *fetch, uint64_t number)
{
    memcpy(slot_of(fixture, fetch), &number, sizeof(number));
}

/* Strings must come in the order of their slots. */
static void put_location(struct fixture *fixture, const char *fetch, size_t length)
{
    uint32_t location = length << 16 | fixture->next_string;
    memcpy(slot_of(fixture, fetch), &location, sizeof(location));
}

static void put_string(struct fixture *fixture, const char *fetch, const char *text)
{
    put_location(fixture, fetch, strlen(text) + 1);
    memcpy(fixture->record + fixture->next_string, text, strlen(text) + 1);
    fixture->next_string += strlen(text) + 1;
}

static const struct datum *decode(struct fixture *fixture)
{
    decode_site(fixture->decoder, fixture->layout, &fixture->format,
                bytes_at(fixture->record, sizeof(fixture->record)));
    g_assert_cmpuint(fixture->decoder->data->len, ==, fixture->site.captures->len);
    fixture->next_string = STRINGS_AT;
    return (const void *)fixture->decoder->data->data;
}

static void check_text(const struct datum *datum, const char *expected)
{
    g_assert_cmpint(datum->kind, ==, DATUM_STRING);
    g_assert_cmpmem(datum->text, datum->size, expected, strlen(expected));
}

static void test_numbers(struct fixture *fixture, const void *data)
{
    const struct expr *first = expr_register(fixture->trees, RDI),
                      *second = expr_register(fixture->trees, RSI);
    add_capture(
        fixture,
        (struct capture){.name = "small", .form = form_of_number(FORM_SIGNED, 2), .expr = first});
    add_capture(fixture, (struct capture){
                             .name = "product",
                             .form = form_of_number(FORM_SIGNED, 4),
                             .expr = expr_binary(fixture->trees, EXPR_MULTIPLY, first, second)});
    add_capture(fixture,
                (struct capture){.name = "quotient",
                                 .form = form_of_number(FORM_SIGNED, 8),
                                 .expr = expr_binary(fixture->trees, EXPR_DIVIDE, first, second)});
    add_capture(fixture, (struct capture){.name = "later", .expr = first, .is_from_entry = true});
    lay_out(fixture);
    put_number(fixture, "%di:s16", 0x1234fffa);
    put_number(fixture, "%di:x64", -6);
    put_number(fixture, "%si:x64", 3);

    const struct datum *fields = decode(fixture);
    g_assert_cmpint((int64_t)fields[0].number, ==, -6);
    g_assert_cmpint((int64_t)fields[1].number, ==, -18);
    g_assert_cmpint((int64_t)fields[2].number, ==, -2);
    g_assert_cmpint(fields[3].kind, ==, DATUM_NULL);
    g_assert_cmpstr(fields[3].name, ==, "later");

    put_number(fixture, "%si:x64", 0);
    g_assert_cmpint(decode(fixture)[2].kind, ==, DATUM_NULL);
}

static void test_a_number_that_was_not_read(struct fixture *fixture, const void *data)
{
    const struct expr *member = expr_load(
        fixture->trees, expr_offset(fixture->trees, expr_register(fixture->trees, RDI), 8), 4);
    add_capture(fixture, (struct capture){.name = "n",
                                          .form = form_of_number(FORM_UNSIGNED, 4),
                                          .expr = member,
                                          .is_behind_pointer = true});
    lay_out(fixture);
    put_number(fixture, "+8(%di):u32", 7);
    put_string(fixture, "+11(%di):string", "");
    put_string(fixture, "+8(%di):string", "\7");
    put_string(fixture, "$comm:string", "test");
    const struct datum *read = decode(fixture);
    g_assert_cmpint(read->kind, ==, DATUM_UNSIGNED);
    g_assert_cmpuint(read->number, ==, 7);

    /* The last hit's 7 is still in the buffer. */
    put_location(fixture, "+11(%di):string", 0);
    put_location(fixture, "+8(%di):string", 0);
    put_string(fixture, "$comm:string", "test");
    g_assert_cmpint(decode(fixture)->kind, ==, DATUM_NULL);
}

static void test_strings(struct fixture *fixture, const void *data)
{
    struct arena *trees = fixture->trees;
    const struct expr *pointer = expr_load(trees, expr_register(trees, RDI), 8);
    add_capture(fixture, (struct capture){.name = "far",
                                          .form = {.kind = FORM_STRING},
                                          .expr = expr_load(trees, pointer, 1)});
    add_capture(fixture, (struct capture){.name = "array",
                                          .form = {.kind = FORM_STRING},
                                          .expr = expr_load(trees, expr_register(trees, RSI), 1),
                                          .most_length = 4});
    lay_out(fixture);

    /* After a broken chain a string keeps its preset length, which is all the room that is left. */
    put_location(fixture, "+0(+0(%di)):string", RECORD_BYTES - STRINGS_AT);
    put_string(fixture, "+0(%si):string", "fourteen");
    put_string(fixture, "$comm:string", "test");
    const struct datum *fields = decode(fixture);
    g_assert_cmpint(fields[0].kind, ==, DATUM_NULL);
    check_text(&fields[1], "four");
}

static void test_an_existing_event(struct fixture *fixture, const void *data)
{
    struct record {
        uint64_t known, unknown;
        int16_t pair[2];
        uint32_t past_the_end;
    } record = {
        .known = 0xffff0010, .unknown = 0x20, .pair = {-1, 2}, .past_the_end = 8 << 16 | 400};
    struct format_field formats[] = {
        {.offset = offsetof(struct record, known), .size = 8, .is_hex = true, .is_symbol = true},
        {.offset = offsetof(struct record, unknown), .size = 8, .is_hex = true, .is_symbol = true},
        {.offset = offsetof(struct record, pair),
         .size = 4,
         .element_size = 2,
         .is_array = true,
         .is_signed = true},
        {.offset = offsetof(struct record, past_the_end),
         .size = 4,
         .is_string = true,
         .is_dynamic = true},
    };
    g_array_append_vals(fixture->format.fields, formats, G_N_ELEMENTS(formats));
    decode_event(fixture->decoder, &fixture->format, bytes_at(&record, sizeof(record)));
    struct datum *fields =
        data_copy((const void *)fixture->decoder->data->data, G_N_ELEMENTS(formats));

    /* The copy must outlast the next record, which is cut short. */
    decode_event(fixture->decoder, &fixture->format, bytes_at(&record, 4));
    check_text(&fields[0], "known+0x10");
    g_assert_cmpint(fields[1].kind, ==, DATUM_ADDRESS);
    g_assert_cmpuint(fields[2].size, ==, 2);
    g_assert_cmpint((int64_t)fields[2].elements[0].number, ==, -1);
    g_assert_cmpint((int64_t)fields[2].elements[1].number, ==, 2);
    g_assert_cmpint(fields[3].kind, ==, DATUM_NULL);
    g_rc_box_release(fields);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add("/decode/numbers", struct fixture, NULL, set_up, test_numbers, tear_down);
    g_test_add("/decode/a_number_that_was_not_read", struct fixture, NULL, set_up,
               test_a_number_that_was_not_read, tear_down);
    g_test_add("/decode/strings", struct fixture, NULL, set_up, test_strings, tear_down);
    g_test_add("/decode/an_existing_event", struct fixture, NULL, set_up, test_an_existing_event,
               tear_down);
    return g_test_run();
}
