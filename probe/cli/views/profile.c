#include "profile.h"

#include "pprof.h"

struct profile {
    const struct view_context *context;
    GString *line;
    bool has_sums, has_clamped;
    struct pprof *pprof; /* NULL for folded lines */
};

struct profile *profile_new(const struct view_context *context, struct profile_units units)
{
    struct profile profile = {.context = context, .line = context->line, .has_sums = units.summed};

    if (context->options->format == FORMAT_PPROF) {
        profile.pprof = pprof_new(context->arena);
        pprof_add_sample_type(profile.pprof, units.counted, "count");
        if (units.summed)
            pprof_add_sample_type(profile.pprof, units.summed, units.sum_unit);
    }
    return arena_copy(context->arena, &profile, sizeof(profile));
}

/* A semicolon separates the frames, so one inside a name becomes a colon. */
static void append_folded_name(GString *text, const char *name)
{
    size_t start = text->len ? g_string_append_c(text, ';')->len : 0;
    append_safe(text, name);
    g_strdelimit(text->str + start, ";", ':');
}

void append_folded_stack(GString *text, const struct profile_sample *sample)
{
    if (sample->root)
        append_folded_name(text, sample->root);
    for (unsigned i = sample->frames ? sample->frames->len : 0; i-- > 0;)
        append_folded_name(text, g_array_index(sample->frames, struct frame, i).code->function
                                     ?: "[unknown]");
    if (!text->len)
        g_string_append(text, "[unknown]");
}

void profile_add(struct profile *profile, const struct profile_sample *sample)
{
    if (profile->pprof) {
        int64_t values[] = {(int64_t)MIN(sample->count, INT64_MAX),
                            (int64_t)CLAMP(sample->sum, INT64_MIN, INT64_MAX)};
        profile->has_clamped |= values[1] != sample->sum;
        return pprof_add_sample(profile->pprof, sample->root, sample->frames, values);
    }
    g_autofree char *weight = spell_amount(profile->has_sums ? sample->sum : sample->count);

    append_folded_stack(profile->line, sample);
    g_string_append_printf(profile->line, " %s\n", weight);
    print_built(profile->line);
}

void profile_add_comment(struct profile *profile, const char *text)
{
    if (profile->pprof)
        pprof_add_comment(profile->pprof, text);
}

static void comment_on_count(struct profile *profile, const char *what, uint64_t count)
{
    g_autofree char *text = g_strdup_printf("%s: %" PRIu64, what, count);

    if (count)
        profile_add_comment(profile, text);
}

/* A profile is often read without the warnings of its run. */
static void comment_on_missing_events(struct profile *profile)
{
    const struct recording_result *result = profile->context->outcome;

    comment_on_count(profile, "Events lost", result->lost);
    comment_on_count(profile, "Hits that the kernel missed", result->missed);
    comment_on_count(profile, "Calls lost because their table was full",
                     result_total_counts(result).dropped);
    comment_on_count(profile, "Earlier events that --last left out", result->skipped);
    if (is_incomplete(profile->context, NULL))
        profile_add_comment(profile, "The results are incomplete: probes were throttled.");
    if (result->is_truncated)
        profile_add_comment(profile, "The recording is incomplete.");
}

void profile_finish(struct profile *profile)
{
    if (!profile->pprof)
        return;
    if (profile->has_clamped)
        say("Warning: pprof holds only 64-bit numbers, so some sums are too small. --format folded "
            "has them whole.");
    comment_on_missing_events(profile);
    pprof_append_file(profile->pprof, profile->line);
    print_built(profile->line);
}
