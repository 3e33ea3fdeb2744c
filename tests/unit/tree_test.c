/* Call trees and their totals, from made-up calls. */
#include "analyze/call_tree.h"
#include "made_up_events.h"

static GString *story;

static void check_story(const char *expected)
{
    g_assert_cmpstr(g_strchomp(story->str), ==, expected);
    g_string_assign(story, "");
}

static bool tell_event(void *state, const struct event *event)
{
    if (event->kind == EVENT_CALL)
        g_string_append_printf(story, "%s{ ", event->site->function);
    else if (event->kind == EVENT_LOST)
        g_string_append_printf(story, "lost:%" PRIu64 " ", event->count);
    else if (event->kind == EVENT_RETURN)
        g_string_append_printf(story, "%s%s%" PRIu64 "%s%s ", event->is_leaf ? "" : "}",
                               event->site->function, event->duration, event->spans_gap ? "~" : "",
                               event->ending == ENDING_UNFINISHED ? "..." : "");
    return true;
}

/* Each word is "TID>NAME@TIME" for a call, "TID<@TIME" for a return, or "lose". */
static struct call_tree *tree_of(struct event_stream *stream, struct tree_options options,
                                 const char *script)
{
    options.shows_calls = true;
    struct call_tree *tree =
        call_tree_new(stream->arena, options, sink_new(stream->arena, tell_event, NULL));
    g_auto(GStrv) words = g_strsplit(script, " ", -1);

    g_string_assign(story, "");
    for (char **word = words; *word; word++) {
        if (strcmp(*word, "lose") == 0) {
            call_tree_take(tree, &(struct event){.kind = EVENT_LOST, .count = 5});
            continue;
        }
        g_auto(GStrv) parts = g_strsplit(*word + 2, "@", 2);
        struct origin origin = {
            .tid = (*word)[0] - '0', .time = g_ascii_strtoull(parts[1], NULL, 10), .comm = "test"};
        call_tree_take(tree, &(struct event){.kind = (*word)[1] == '>' ? EVENT_CALL : EVENT_RETURN,
                                             .origin = origin,
                                             .site = made_up_function(stream, parts[0])});
    }
    call_tree_take(tree, &(struct event){.kind = EVENT_END});
    return tree;
}

static void check_steps(struct tree_options options, const char *script, const char *expected)
{
    g_autoptr(EventStream) stream = event_stream_new();

    tree_of(stream, options, script);
    check_story(expected);
}

static void test_steps(void)
{
    static const char script[] = "1>a@0 1>b@10 1>c@11 1<@12 1<@30 1>c@40 1<@45 1<@100";
    check_steps((struct tree_options){0}, script, "a{ b{ c{ }c1 }b20 c{ }c5 }a100");
    check_steps((struct tree_options){.joins_leaves = true}, script, "a{ b{ c1 }b20 c5 }a100");
    check_steps((struct tree_options){.joins_leaves = true, .depth = 2}, script, "a{ b20 c5 }a100");
    check_steps((struct tree_options){.joins_leaves = true, .least_time = 6}, script,
                "a{ b20 }a100");
}

static void test_losses(void)
{
    struct tree_options options = {.joins_leaves = true};
    check_steps(options, "1>a@0 1>b@1 lose 1<@5 1>c@6 1<@8 1<@9", "a{ b{ lost:5 }b4~ c2 }a9~");
    check_steps(options, "1<@1 1>a@2 1>b@3 1<@7", "a{ b4 }a5...");
}

static void test_disorder(void)
{
    struct tree_options options = {.joins_leaves = true};
    check_steps(options, "1>a@10 2>b@5 1<@20 2<@8", "a10 b3");
    /* Two CPUs' clocks may disagree, and a thread may move between them. */
    check_steps(options, "1>a@10 1<@9", "a0");
}

static void tell_path(void *state, const GArray *frames, const struct row *row)
{
    for (unsigned i = frames->len; i-- > 0;)
        g_string_append(story, g_array_index(frames, struct frame, i).code->function);
    g_string_append_printf(story, "=%" PRIu64 " ", row->sum);
}

static void test_totals_and_paths(void)
{
    g_autoptr(EventStream) stream = event_stream_new();
    const struct call_tree *tree = tree_of(stream, (struct tree_options){.wants_paths = true},
                                           "1>a@0 1>a@10 1>b@20 1<@25 1<@40 1<@100 2>b@0 2<@7");
    g_autoptr(GPtrArray) totals = call_tree_totals(tree, SORT_AS_USUAL);

    g_string_assign(story, "");
    FOR_EACH_POINTER (const struct function_total, total, totals)
        g_string_append_printf(story, "%s:%" PRIu64 ",%" PRIu64 ",%" PRIu64 " ", total->function,
                               total->row.count, total->row.sum, total->self);
    check_story("a:2,100,95 b:2,12,12");
    call_tree_each_path(tree, tell_path, NULL);
    check_story("a=70 aa=25 aab=5 b=7");
}

int main(int count, char **words)
{
    story = g_string_new(NULL);
    g_test_init(&count, &words, NULL);
    g_test_add_func("/tree/steps", test_steps);
    g_test_add_func("/tree/losses", test_losses);
    g_test_add_func("/tree/disorder", test_disorder);
    g_test_add_func("/tree/totals_and_paths", test_totals_and_paths);
    return g_test_run();
}
