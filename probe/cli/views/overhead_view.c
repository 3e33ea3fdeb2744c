#include "overhead_view.h"

#include "../output/output.h"

enum { MOST_NAMES_LISTED = 6, PERCENT = 100, NANOSECONDS_PER_MILLISECOND = 1000000 };
/* Less than this is not worth a word, whatever share it is of a very short run. */
enum { LEAST_SAID_MILLISECONDS = 50, LEAST_SAID_PERCENT = 5 };

bool overhead_take_option(const char *value, struct workload_options *options, GError **error)
{
    char *end;
    double percent = g_ascii_strtod(value, &end);

    options->most_overhead = strcmp(value, "off") == 0 ? PERCENT : percent;
    return strcmp(value, "off") == 0 ||
           ((!*end || strcmp(end, "%") == 0) && percent > 0 && percent <= PERCENT) ||
           FAIL(error, ERROR_USAGE,
                "Error: --max-overhead takes a percentage above 0 and up to 100, or off, not '%s'.",
                value);
}

char *list_of_names(const GPtrArray *names)
{
    unsigned shown = output_is_verbose() ? names->len : MIN(names->len, MOST_NAMES_LISTED);
    GString *list = g_string_new(NULL);

    for (unsigned i = 0; i < shown; i++)
        g_string_append_printf(list, "%s%s", i ? ", " : "", (const char *)names->pdata[i]);
    if (shown < names->len)
        g_string_append_printf(list, " and %u more (-v lists all)", names->len - shown);
    return g_string_free(list, false);
}

static void print_json_throttling(const struct throttling *throttling)
{
    FOR_EACH_POINTER (const char, name, throttling->names) {
        json_object *object = json_object_new_object();
        json_put(object, "event", json_text("throttled"));
        json_put(object, "probe", json_text(name));
        print_json(object);
    }
    if (!throttling->pause_end)
        return;
    json_object *pause = json_object_new_object();
    json_put(pause, "event", json_text("paused"));
    json_put(pause, "time", json_object_new_uint64(throttling->pause_start));
    json_put(pause, "duration",
             json_object_new_uint64(throttling->pause_end - throttling->pause_start));
    print_json(pause);
}

void show_throttling(const struct throttling *throttling, enum remark_format format)
{
    g_autofree char *names = list_of_names(throttling->names);
    g_autofree char *pause =
        throttling->pause_end
            ? g_strdup_printf(" The other probes were off for %" PRIu64 " ms too.",
                              (throttling->pause_end - throttling->pause_start) /
                                  NANOSECONDS_PER_MILLISECOND)
            : NULL;

    if (format == REMARKS_AS_JSON)
        print_json_throttling(throttling);
    else if (format == REMARKS_AS_TEXT)
        print_line("... throttled, so the results are incomplete: %s ...", names);
    output_flush();
    say("Warning: the probes took %.0f%% of their tasks' CPU time, over the limit of %g%%. %s: "
        "%s.%s "
        "Results that depend on them are incomplete. Probe less, or change the limit with "
        "--max-overhead PERCENT|off.",
        throttling->share * PERCENT, throttling->limit * PERCENT,
        throttling->leaves_none ? "They all came off" : "The costliest came off", names,
        pause ?: "");
}

void say_overhead(const struct recording_result *result)
{
    uint64_t whole = MAX(result->task_time, result->probe_time);
    uint64_t milliseconds = result->probe_time / NANOSECONDS_PER_MILLISECOND;

    if (milliseconds >= LEAST_SAID_MILLISECONDS &&
        result->probe_time * PERCENT > whole * LEAST_SAID_PERCENT)
        say("Note: the probes cost about %" PRIu64 " ms of CPU time, %" PRIu64
            "%% of what their tasks used.",
            milliseconds, result->probe_time * PERCENT / whole);
}

char *overhead_remark(uint64_t overhead, uint64_t duration, uint64_t least_time)
{
    enum { SHARE_OF_DURATION = 10 };
    uint64_t noticeable = (uint64_t)LEAST_SAID_MILLISECONDS * NANOSECONDS_PER_MILLISECOND;

    if (overhead < MIN(noticeable, least_time ?: noticeable) ||
        overhead < duration / SHARE_OF_DURATION)
        return NULL;
    return g_strdup_printf("about %" PRIu64 "%% probe cost", overhead * PERCENT / duration);
}

void json_mark_incomplete(json_object *object, const struct recording_result *result,
                          const char *name)
{
    if (recording_is_incomplete(result, name))
        json_put(object, "incomplete", json_object_new_boolean(true));
}
