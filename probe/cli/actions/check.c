/* Implements `cprobe check`, which resolves specs against several targets without probing them. */
#include "../options/options.h"
#include "../options/stack_options.h"

#include "engine/verdict.h"

#include <stdlib.h>

enum { FORMAT = FIRST_OWN_OPTION };
enum format { TABLE, JUNIT, JSON_LINES };

static const struct option_entry own_options[] = {
    {.name = "format",
     .id = FORMAT,
     .value = "table|junit|json",
     .help = "how to print the results"},
    {0},
};

/* One target that the specs are checked against. */
struct subject {
    struct target_request request;
    const char *vmlinux, *source_folder;
    struct targets *targets;
    GArray *verdicts; /* one for each spec */
};

struct check {
    struct common_options common;
    GArray *subjects;
    int format;
    /* a -s followed a target, so each -s applies to the target before it */
    bool has_subject_source;
};

static void clear_subject(void *data)
{
    struct subject *subject = data;
    g_clear_pointer(&subject->verdicts, g_array_unref);
    targets_free(subject->targets);
}

static const char *subject_name(const struct subject *subject)
{
    return subject->request.name ?: "the running kernel";
}

static bool take_option(void *state, int id, const char *value, GError **error)
{
    static const char *const formats[] = {
        [TABLE] = "table", [JUNIT] = "junit", [JSON_LINES] = "json", NULL};
    struct check *check = state;
    struct subject subject = {
        .request = id == 'k' ? (struct target_request){.kind = BINARY_KERNEL, .name = value}
                             : check->common.target,
        .vmlinux = check->common.targets.vmlinux,
        .source_folder = check->common.targets.search.source_folder};
    struct subject *last = check->subjects->len ? &g_array_index(check->subjects, struct subject,
                                                                 check->subjects->len - 1)
                                                : NULL;

    if (id == 'k' || id == 'x' || id == 'm') {
        subject.source_folder = check->has_subject_source ? NULL : subject.source_folder;
        g_array_append_val(check->subjects, subject);
    } else if (id == 's' && last && !last->source_folder) {
        last->source_folder = value;
        check->has_subject_source = true;
    }
    if (id == OPTION_WORD)
        return requests_add_file(&check->common, value, error);
    return id != FORMAT || option_choice("--format", value, formats, &check->format, error);
}

static struct verdict verdict_on(const struct subject *subject, const struct request *request,
                                 struct plan_options options)
{
    g_autofree char *text = g_strdup(request->text);
    g_autoptr(GError) error = NULL;
    struct stack_request stack = {0};

    if (!spec_stack_terms_take(text, &stack, &error))
        return verdict_of_failure(error);
    struct verdict_request wanted = {.target = subject->request,
                                     .spec_text = text,
                                     .options = options,
                                     .needs_trace = stack.mode != STACK_UNSET || stack.depth};
    return verdict_for(subject->targets, &wanted);
}

static void resolve_specs(const struct check *check, struct subject *subject)
{
    struct target_options options = check->common.targets;

    options.vmlinux = subject->vmlinux;
    options.search.source_folder = subject->source_folder;
    subject->targets = targets_new(&options);
    subject->verdicts = ARRAY_OF(struct verdict);
    g_array_set_clear_func(subject->verdicts, (GDestroyNotify)verdict_clear);
    FOR_EACH (struct request, request, check->common.requests) {
        struct verdict verdict = verdict_on(subject, request, check->common.plan);
        g_array_append_val(subject->verdicts, verdict);
    }
}

static char *describe(const struct request *request, const struct verdict *verdict)
{
    if (verdict->failure)
        return g_strconcat(request->origin, verdict->failure, NULL);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%u site%s%s", verdict->sites, verdict->sites == 1 ? "" : "s",
                    verdict->needs_trace ? " (trace only)" : "");
    FOR_EACH (struct omission, omission, verdict->omissions)
        g_string_append_printf(text, ", %s missing at %u", omission->name, omission->sites);
    if (verdict->file)
        g_string_append_printf(text, "  %s:%u", verdict->file, verdict->line);
    if (verdict->text)
        g_string_append_printf(text, ": %s", verdict->text);
    return g_string_free(text, false);
}

static void print_row(const struct check *check, const struct request *request,
                      const struct subject *subject, const struct verdict *verdict)
{
    int width = 0;
    FOR_EACH (struct subject, other, check->subjects)
        width = MAX(width, (int)strlen(subject_name(other)));
    g_autofree char *name = g_strdup_printf("  %-*s  ", width, subject_name(subject));
    g_autofree char *description = describe(request, verdict);
    g_autoptr(GString) row = g_string_new(NULL);

    append_safe(row, name);
    append_coloured(row, verdict->failure ? COLOUR_BAD : COLOUR_GOOD,
                    verdict->failure ? "FAIL  " : "ok    ");
    append_safe(row, description);
    print_built(g_string_append_c(row, '\n'));
    if (!output_is_verbose())
        return;
    FOR_EACH (struct diagnostic, diagnostic, verdict->diagnostics->list) {
        g_autofree char *text = diagnostic_text(diagnostic);
        print_line("%*s%s", width + 10, "", text);
    }
}

static void print_json_row(const struct request *request, const struct subject *subject,
                           const struct verdict *verdict)
{
    json_object *object = json_object_new_object(), *missing = json_object_new_object(),
                *warnings = json_object_new_array();
    g_autofree char *origin = g_strndup(request->origin, strlen(request->origin) - strlen(": "));
    FOR_EACH (struct omission, omission, verdict->omissions)
        json_put(missing, omission->name, json_object_new_int64(omission->sites));
    FOR_EACH (struct diagnostic, diagnostic, verdict->diagnostics->list) {
        g_autofree char *text = diagnostic_text(diagnostic);
        json_object_array_add(warnings, json_text(text));
    }
    json_put(object, "spec", json_text(request->text));
    json_put(object, "target", json_text(subject_name(subject)));
    json_put(object, "ok", json_object_new_boolean(!verdict->failure));
    json_put(object, "sites", json_object_new_int64(verdict->sites));
    json_put(object, "missing", missing);
    json_put(object, "trace_only", json_object_new_boolean(verdict->needs_trace));
    json_put(object, "file", json_text(verdict->file));
    json_put(object, "line", verdict->line ? json_object_new_int64(verdict->line) : NULL);
    json_put(object, "text", json_text(verdict->text));
    json_put(object, "warnings", warnings);
    json_put(object, "error", json_text(verdict->failure));
    if (verdict->failure)
        json_put(object, "origin", json_text(origin));
    print_json(object);
}

static char *xml_text(const char *text)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    append_safe(safe, text);
    return g_markup_escape_text(safe->str, -1);
}

static unsigned count_failures(const struct subject *subject)
{
    unsigned failures = 0;
    FOR_EACH (struct verdict, verdict, subject->verdicts)
        failures += verdict->failure != NULL;
    return failures;
}

static void print_junit(const struct check *check, unsigned failures)
{
    GArray *requests = check->common.requests;
    print_line("<?xml version=\"1.0\" encoding=\"UTF-8\"?>");
    print_line("<testsuites name=\"cprobe check\" tests=\"%u\" failures=\"%u\">",
               requests->len * check->subjects->len, failures);
    FOR_EACH (struct subject, subject, check->subjects) {
        g_autofree char *target = xml_text(subject_name(subject));
        print_line("  <testsuite name=\"%s\" tests=\"%u\" failures=\"%u\">", target, requests->len,
                   count_failures(subject));
        for (unsigned i = 0; i < requests->len; i++) {
            const struct request *request = &g_array_index(requests, struct request, i);
            const struct verdict *verdict = &g_array_index(subject->verdicts, struct verdict, i);
            g_autofree char *description = describe(request, verdict);
            g_autofree char *spec = xml_text(request->text);
            g_autofree char *detail = xml_text(description);
            print_line("    <testcase classname=\"%s\" name=\"%s\">", target, spec);
            print_line(verdict->failure ? "      <failure message=\"%s\"/>"
                                        : "      <system-out>%s</system-out>",
                       detail);
            print_line("    </testcase>");
        }
        print_line("  </testsuite>");
    }
    print_line("</testsuites>");
}

static void print_rows(const struct check *check)
{
    for (unsigned i = 0; i < check->common.requests->len; i++) {
        const struct request *request = &g_array_index(check->common.requests, struct request, i);
        if (check->format == TABLE)
            print_line("%s", request->text);
        FOR_EACH (struct subject, subject, check->subjects) {
            const struct verdict *verdict = &g_array_index(subject->verdicts, struct verdict, i);
            if (check->format == TABLE)
                print_row(check, request, subject, verdict);
            else
                print_json_row(request, subject, verdict);
        }
    }
}

static int check_all(struct check *check)
{
    unsigned failures = 0;

    check->common.plan.lists_each_omission = true;
    if (!check->subjects->len)
        g_array_append_val(
            check->subjects,
            ((struct subject){.request = {.kind = BINARY_KERNEL},
                              .source_folder = check->common.targets.search.source_folder}));
    FOR_EACH (struct subject, subject, check->subjects) {
        resolve_specs(check, subject);
        failures += count_failures(subject);
    }
    check->format = check->common.json ? JSON_LINES : check->format;
    if (check->format == JUNIT)
        print_junit(check, failures);
    else
        print_rows(check);
    output_flush();
    if (check->format == TABLE)
        say("%u ok, %u failed", check->common.requests->len * check->subjects->len - failures,
            failures);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GArray) subjects = ARRAY_OF(struct subject);
    g_autoptr(GError) error = NULL;
    struct check check = {.subjects = subjects};

    g_array_set_clear_func(subjects, clear_subject);
    bool is_parsed =
        options_parse(command, count, words, &check.common, take_option, &check, &error) &&
        ((check.common.requests->len && !check.common.command) ||
         FAIL(&error, ERROR_USAGE, "Error: check needs a file of specs. See --help."));
    int status = is_parsed ? check_all(&check) : error ? report(error) : EXIT_SUCCESS;
    common_options_clear(&check.common);
    return status;
}

const struct command check_command = {
    .name = "check",
    .usage = "cprobe check FILE... [-k VMLINUX | -x BINARY | -m MODULE [-s DIR]]...",
    .summary = "Resolves each spec in FILE against each target, offline and without root, and "
               "exits 1 if any fails.",
    .example = "cprobe check probes.txt -k vmlinux-6.1 -s linux-6.1 -k vmlinux-6.12 -s linux-6.12",
    .tables = {own_options, target_options, spec_options, output_options},
    .run = run,
};
