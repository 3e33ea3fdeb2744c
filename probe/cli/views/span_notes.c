#include "span_notes.h"

void say_unpaired_hits(const struct view_context *context, const struct recording_result *result)
{
    struct span_counts counts = result_total_counts(result).spans;

    if (counts.dropped && context->stream->header.command == COMMAND_FOLLOW)
        say("Warning: %" PRIu64 " object%s not followed, because the table of objects was full. "
            "--where chooses objects, and --until ends them.",
            counts.dropped, counts.dropped == 1 ? " was" : "s were");
    else if (counts.dropped)
        say("Warning: %" PRIu64 " span%s lost, because the table of open spans was full. Their "
            "closing hits count as having no opening.",
            counts.dropped, counts.dropped == 1 ? " was" : "s were");
    if (counts.keyless)
        say("Warning: the key could not be read for %" PRIu64 " hit%s, which %s left out.",
            counts.keyless, plural(counts.keyless), counts.keyless == 1 ? "is" : "are");
    if (counts.reopened)
        say("Note: %" PRIu64 " opening hit%s replaced an open span with the same key.",
            counts.reopened, plural(counts.reopened));
    if (counts.unopened)
        say("Note: %" PRIu64 " closing hit%s had no opening.", counts.unopened,
            plural(counts.unopened));
    if (counts.open)
        say("Note: %" PRIu64 " span%s never closed.%s", counts.open, plural(counts.open),
            context->has_open_spans ? "" : " --open lists such spans.");
}
