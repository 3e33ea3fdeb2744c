/* Prints a made-up stream live and from a saved file, and compares both with the expected text. */
#pragma once

#include "../../probe/cli/options/view_parsing.h"
#include "../../probe/cli/views/view.h"
#include "made_up_streams.h"
#include "store/recording_writer.h"

#include <getopt.h>
#include <glib/gstdio.h>

struct view_case {
    const char *name;
    enum command_kind command;
    stream_script *script;
    const char *options; /* of the live run, each as "NAME" or "NAME=VALUE" */
    /* If `report` has options of its own, the live run's output is not compared. */
    const char *report_options;
    /* NULL means nothing. A backtick stands for a double quote. */
    const char *results, *messages;
    int status;                            /* of `report` */
    char *(*decode)(struct bytes printed); /* turns binary results into text; or NULL */
};

struct capture_files {
    char *results, *recording;
    char *messages;
    size_t message_size;
    FILE *real_stderr;
};

static inline void begin_capture(struct capture_files *files)
{
    g_unlink(files->results);
    files->real_stderr = stderr;
    stderr = open_memstream(&files->messages, &files->message_size);
}

static inline void assert_text(const char *actual, const char *expected)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(expected ?: ""), "`", '"');
    g_assert_cmpstr(actual, ==, quoted);
}

/* Returns the results. The caller has to free the messages too. */
static inline GBytes *end_capture(struct capture_files *files)
{
    char *results;
    size_t size;

    output_close(EXIT_SUCCESS);
    fclose(stderr);
    stderr = files->real_stderr;
    g_assert_true(g_file_get_contents(files->results, &results, &size, NULL));
    return g_bytes_new_take(results, size);
}

static inline GStrv words_of(const char *text)
{
    GStrv words = NULL;
    return text && g_shell_parse_argv(text, NULL, &words, NULL) ? words : g_new0(char *, 1);
}

static inline void run_live(const struct view_case *test, const struct capture_files *files)
{
    g_autoptr(EventStream) stream = event_stream_new();
    g_auto(GStrv) words = words_of(test->options);
    struct arena *arena = stream->arena;
    struct view_parser parser = view_parser_new(arena, test->command);
    struct recording_writer *writer = recording_writer_new(stream, files->recording, NULL);

    for (char **word = words; *word; word++) {
        g_auto(GStrv) parts = g_strsplit(*word, "=", 2);
        g_assert_true(view_parser_take(&parser, view_option_named(parts[0]), parts[1], NULL));
    }
    stream->header.command = test->command;
    stream->header.view_options = parser.words;
    g_assert_nonnull(writer);
    g_assert_true(output_open(files->results, NULL));
    output_set_verbosity(NORMAL);
    test->script(
        &(struct made_up){.stream = stream,
                          .sink = sink_tee(arena, sink_new(arena, recording_writer_take, writer),
                                           view_new(stream, &parser.options, stream->messages))});
    g_assert_true(recording_writer_finish(writer, NULL));
}

static inline int run_report(const struct view_case *test, const struct capture_files *files)
{
    g_autofree char *recording = g_shell_quote(files->recording),
                    *results = g_shell_quote(files->results);
    g_autofree char *line =
        g_strdup_printf("report %s -o %s %s", recording, results, test->report_options ?: "");
    g_auto(GStrv) words = words_of(line);

    optind = 0;
    return report_command.run(&report_command, (int)g_strv_length(words), words);
}

static inline void check_view(const void *data)
{
    const struct view_case *test = data;
    g_autofree char *folder = g_dir_make_tmp("cprobe-views-XXXXXX", NULL);
    g_autofree char *results = g_build_filename(folder, "results", NULL);
    g_autofree char *recording = g_build_filename(folder, "run.db", NULL);
    struct capture_files files = {.results = results, .recording = recording};

    begin_capture(&files);
    run_live(test, &files);
    g_autoptr(GBytes) live = end_capture(&files);
    g_autofree char *live_messages = files.messages;

    begin_capture(&files);
    int status = run_report(test, &files);
    g_autoptr(GBytes) saved = end_capture(&files);
    g_autofree char *messages = files.messages;
    struct bytes printed = bytes_at(g_bytes_get_data(saved, NULL) ?: "", g_bytes_get_size(saved));
    g_autofree char *text =
        test->decode ? test->decode(printed) : g_strndup((const char *)printed.data, printed.size);

    g_unlink(results);
    g_unlink(recording);
    g_assert_cmpint(g_rmdir(folder), ==, 0);
    assert_text(text, test->results);
    assert_text(messages, test->messages);
    g_assert_cmpint(status, ==, test->status);
    if (test->report_options)
        return;
    g_assert_true(g_bytes_equal(live, saved));
    g_assert_cmpstr(live_messages, ==, messages);
}

static inline void add_view_cases(const char *group, const struct view_case *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = g_strdup_printf("/%s/%s", group, cases[i].name);
        g_test_add_data_func(path, &cases[i], check_view);
    }
}

/* These are the parts that many expected texts share. */
#define HIT_AT(microsecond) "      prog    11 [001]     0.00000" #microsecond ": "
#define JSON_AT(time) "{`time`:" #time ",`cpu`:1,`pid`:10,`tid`:11,`comm`:`prog`,"
#define MAIN_FRAME "\t            1020 main a.c:9 (/prog)\n"
#define PARSE_FRAME "\t            1010 parse b.c:4 (inlined)\n"
