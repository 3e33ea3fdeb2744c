#include "stream/failure.h"

static struct datum datum_of_candidates(const GArray *candidates, struct datum *storage)
{
    for (size_t i = 0; i < candidates->len; i++) {
        struct datum *members = storage + candidates->len + 2 * i;
        const struct candidate *candidate = &g_array_index(candidates, struct candidate, i);
        members[0] = datum_of_text("name", candidate->name);
        members[1] = datum_of_address("return_address", candidate->return_address);
        storage[i] = (struct datum){.kind = DATUM_RECORD, .size = 2, .elements = members};
    }
    return (struct datum){
        .name = "candidates", .kind = DATUM_ARRAY, .size = candidates->len, .elements = storage};
}

bool failure_send(const struct failure *failure, struct event model, struct event_sink *sink)
{
    enum { DATA_PER_CANDIDATE = 3 };
    g_autofree struct datum *storage =
        g_new(struct datum, (size_t)failure->candidates->len * DATA_PER_CANDIDATE);
    struct datum fields[] = {
        datum_of_text(failure->returned_by ? "returned_by" : "syscall", failure_subject(failure)),
        {.name = "errno",
         .kind = DATUM_SIGNED,
         .size = sizeof(int),
         .number = failure->error,
         .meaning = {.kind = MEANING_ERRNO, .is_outright = true}},
        datum_of_text("function", failure->function),
        datum_of_text("module", failure->module),
        datum_of_address("address", failure->address),
        datum_of_candidates(failure->candidates, storage)};

    model.kind = EVENT_HIT;
    model.fields = fields;
    model.field_count = G_N_ELEMENTS(fields);
    return sink_take(sink, &model);
}

static const char *interned_text(const struct datum *datum)
{
    g_autofree char *text =
        datum && datum->kind == DATUM_STRING ? g_strndup(datum->text, datum->size) : NULL;
    return g_intern_string(text);
}

/* A saved event may come from anywhere, so no field is taken for granted. */
struct failure failure_of_event(const struct event *event)
{
    const uint64_t *error = event_number(event, "errno"), *address = event_number(event, "address");
    const struct datum *candidates = event_field(event, "candidates");
    const char *returned_by = interned_text(event_field(event, "returned_by"));
    struct failure failure = {.syscall = returned_by ? NULL : interned_text(event_field(event, "syscall")) ?: "?",
    .returned_by = returned_by,
                              .error = error ? *error : 0,
                              .function = interned_text(event_field(event, "function")),
                              .module = interned_text(event_field(event, "module")),
                              .address = address ? *address : 0,
                              .candidates = ARRAY_OF(struct candidate)};

    for (unsigned i = 0; candidates && i < datum_element_count(candidates); i++) {
        const struct datum *record = &candidates->elements[i];
        if (datum_element_count(record) != 2)
            continue;
        struct candidate candidate = {.name = interned_text(&record->elements[0]) ?: "?",
                                      .return_address = record->elements[1].number};
        g_array_append_val(failure.candidates, candidate);
    }
    return failure;
}

void failure_clear(struct failure *failure)
{
    g_clear_pointer(&failure->candidates, g_array_unref);
}

char *spell_errno(unsigned error)
{
    return errno_name(error) ? g_strdup(errno_name(error)) : g_strdup_printf("%u", error);
}

/* The cast lets it fit a function that returns a pointer too. */
char *failure_condition(const struct failure *failure)
{
    g_autofree char *error = spell_errno(failure->error);
    return g_strdup_printf("(int)$retval == -%s", error);
}
