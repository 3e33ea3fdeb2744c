/* Parses the command line that is compatible with perf probe, and runs the action that it
 * selects. */
#include "../commands.h"
#include "actions.h"

#include "engine/verdict.h"

#include <getopt.h>
#include <stdlib.h>

enum {
    EXTERNS = FIRST_OWN_OPTION,
    RANGE,
    TYPE,
    FILTER,
    DEMANGLE,
    NO_DEMANGLE,
    DEMANGLE_KERNEL,
    NO_DEMANGLE_KERNEL,
    BOOTCONFIG,
    CACHE,
    SHOW_VERSION
};

static const struct option_entry own_options[] = {
    {.name = "add", .id = 'a', .value = "SPEC", .help = "add a probe (also: a bare SPEC)"},
    {.name = "del", .id = 'd', .value = "[GROUP:]EVENT", .help = "delete the probes that match"},
    {.name = "list",
     .id = 'l',
     .value = "[=EVENT]",
     .help = "list the probes; with -v, their inline chains"},
    {.name = "line",
     .id = 'L',
     .value = "RANGE",
     .help = "show source, numbering the lines that can be probed"},
    {.name = "vars", .id = 'V', .value = "POINT", .help = "show the variables at a point"},
    {.name = "funcs",
     .id = 'F',
     .value = "[=FILTER]",
     .help = "list functions and SDT markers, or tracepoints as SYSTEM:*"},
    {.name = "definition",
     .id = 'D',
     .value = "SPEC",
     .help = "print a spec's tracefs lines, without adding it"},
    {.name = "force", .id = 'f', .help = "add a suffix if the event's name is taken"},
    {.name = "dry-run", .id = 'n', .help = "change nothing"},
    {.name = "externs", .id = EXTERNS, .help = "with -V, show globals too"},
    {.name = "range", .id = RANGE, .help = "with -V, show where each variable can be read"},
    {.name = "type",
     .id = TYPE,
     .value = "TYPE",
     .help = "with -V, show a type's members, offsets and sizes"},
    {.name = "filter",
     .id = FILTER,
     .value = "FILTER",
     .help = "with -V or -F, show only names that match"},
    {.name = "demangle", .id = DEMANGLE, .help = "with -F, demangle programs' names (the default)"},
    {.name = "no-demangle", .id = NO_DEMANGLE, .help = "with -F, do not demangle programs' names"},
    {.name = "demangle-kernel",
     .id = DEMANGLE_KERNEL,
     .help = "with -F, demangle the kernel's names"},
    {.name = "no-demangle-kernel",
     .id = NO_DEMANGLE_KERNEL,
     .help = "with -F, do not demangle the kernel's names (the default)"},
    {.name = "bootconfig", .id = BOOTCONFIG, .help = "with -D, print boot configuration"},
    {.name = "cache", .id = CACHE, .help = "refused: there is no probe cache"},
    {.name = "version", .id = SHOW_VERSION, .help = "show the version"},
    {0},
};

static const struct {
    char letter;
    action *run;
    const char *failure; /* completes perf's last line, "Failed to ..." */
} actions[] = {
    {.letter = 'a', .run = add_probes, .failure = "add events"},
    {.letter = 'D', .run = show_definitions, .failure = "add events"},
    {.letter = 'd', .run = delete_probes, .failure = "delete events"},
    {.letter = 'l', .run = list_probes, .failure = "show event list"},
    {.letter = 'L', .run = show_lines, .failure = "show lines"},
    {.letter = 'V', .run = show_variables, .failure = "show vars"},
    {.letter = 'F', .run = show_functions, .failure = "show functions"},
};

struct parser {
    struct probe_options options;
    char letter;
    GString *bare_spec;
    char **words;
    bool wants_version;
};

static bool choose_action(struct parser *parser, char letter, GError **error)
{
    /* As in perf, -D turns any -a on the same command line into a definition. */
    if (parser->letter && strchr("aD", parser->letter) && strchr("aD", letter))
        letter = (char)(parser->letter == 'D' ? 'D' : letter);
    else if (parser->letter && parser->letter != letter)
        return FAIL(error, ERROR_USAGE, "Error: switch `%c' cannot be used with switch `%c'",
                    letter, parser->letter);
    parser->letter = letter;
    return true;
}

static void take_word(struct parser *parser, const char *word)
{
    struct target_request *target = &parser->options.common.target;
    bool is_file = *word == '/' && (g_file_test(word, G_FILE_TEST_EXISTS) || !strpbrk(word, ":;"));
    if (is_file && !target->name && !parser->bare_spec->len)
        *target = (struct target_request){
            .kind = strstr(strrchr(word, '/'), ".ko") ? BINARY_MODULE : BINARY_PROGRAM,
            .name = word};
    else
        g_string_append_printf(parser->bare_spec, "%s ", word);
}

/* No spec begins with a dash: in "-D --file FILE" that word is the next option. */
static bool is_next_option(const struct parser *parser, const char *value)
{
    return *value == '-' && value == parser->words[optind - 1];
}

static bool take_option(void *state, int id, const char *value, GError **error)
{
    struct parser *parser = state;
    struct probe_options *options = &parser->options;
    switch (id) {
    case 'a':
    case 'D':
        if (is_next_option(parser, value))
            optind--;
        else
            requests_add(&options->common, value);
        return choose_action(parser, (char)id, error);
    case TYPE:
        g_ptr_array_add(options->types, (void *)value);
        return choose_action(parser, 'V', error);
    case 'V':
        if (is_next_option(parser, value))
            optind--;
        else
            g_ptr_array_add(options->subjects, (void *)value);
        return choose_action(parser, 'V', error);
    case 'd':
    case 'l':
    case 'L':
    case 'F':
        if (value)
            g_ptr_array_add(options->subjects, (void *)value);
        return choose_action(parser, (char)id, error);
    case OPTION_WORD:
        take_word(parser, value);
        return true;
    case CACHE:
        return FAIL(error, ERROR_USAGE,
                    "Error: --cache is not supported: cprobe keeps no probe cache, and reads SDT "
                    "markers straight from the file.");
    case FILTER:
        options->filter = value;
        return true;
    case DEMANGLE:
    case NO_DEMANGLE:
        options->demangle = id == DEMANGLE;
        return true;
    case DEMANGLE_KERNEL:
    case NO_DEMANGLE_KERNEL:
        options->demangle_kernel = id == DEMANGLE_KERNEL;
        return true;
    default:
        options->force |= id == 'f';
        options->dry_run |= id == 'n';
        options->externs |= id == EXTERNS;
        options->range |= id == RANGE;
        options->bootconfig |= id == BOOTCONFIG;
        parser->wants_version |= id == SHOW_VERSION;
        return true;
    }
}

static bool finish_parsing(struct parser *parser, GError **error)
{
    struct common_options *common = &parser->options.common;
    for (char **word = common->command; word && *word; word++)
        take_word(parser, *word);
    if (parser->bare_spec->len)
        requests_add(common, parser->bare_spec->str);
    if (common->requests->len && !choose_action(parser, 'a', error))
        return false;
    if (parser->letter && strchr("aD", parser->letter) && !common->requests->len)
        return FAIL(error, ERROR_USAGE, "Error: switch `%c' requires a value", parser->letter);
    if (parser->letter == 'V' && !parser->options.subjects->len && !parser->options.types->len)
        return FAIL(error, ERROR_USAGE, "Error: switch `V' requires a value");
    if (parser->options.bootconfig && parser->letter != 'D')
        return FAIL(error, ERROR_USAGE, "Error: --bootconfig works only with -D.");
    common->targets.must_be_running = parser->letter == 'a' || parser->letter == 'l';
    return true;
}

static bool target_has_function(const struct common_options *common, const char *name)
{
    struct target_options options = common->targets;

    /* A mistyped command should not trigger the download of a debug file. */
    options.search.local_only = true;
    struct targets *targets = targets_new(&options);
    struct verdict verdict = verdict_for(
        targets, &(struct verdict_request){.target = common->target, .spec_text = name});
    bool has_function = !verdict.failure;
    verdict_clear(&verdict);
    targets_free(targets);
    return has_function;
}

/* A first word that resembles a command is taken for a spec only if it names a function. */
static bool check_first_word(const struct parser *parser, GError **error)
{
    const char *word = parser->words[1];
    bool is_option = word && g_strv_contains((const char *[]){"help", "version", NULL}, word);
    g_autofree char *question = is_option              ? g_strdup_printf("Did you mean --%s?", word)
                                : word && *word != '-' ? suggest_command(word)
                                                       : NULL;

    if (!question || (!is_option && target_has_function(&parser->options.common, word)))
        return true;
    g_clear_error(error);
    return FAIL_WITH_HINT(error, ERROR_USAGE, question, "Error: '%s' is not a command.", word);
}

static int run_action(struct parser *parser)
{
    size_t chosen = 0;
    while (actions[chosen].letter != parser->letter)
        chosen++;
    /* The targets are never freed, because freeing libdw's caches can take a sixth of a query. */
    static struct targets *volatile targets;
    targets = targets_new(&parser->options.common.targets);
    g_autoptr(GError) error = NULL;
    if (actions[chosen].run(&parser->options, targets, &error))
        return EXIT_SUCCESS;
    int status = error ? report(error) : EXIT_FAILURE;
    say("  Error: Failed to %s.", actions[chosen].failure);
    return status;
}

static int run(const struct command *command, int count, char **words)
{
    g_autoptr(GPtrArray) subjects = g_ptr_array_new();
    g_autoptr(GPtrArray) types = g_ptr_array_new();
    g_autoptr(GString) bare_spec = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    struct parser parser = {.options = {.subjects = subjects, .types = types, .demangle = true},
                            .bare_spec = bare_spec,
                            .words = words};
    int status = EXIT_SUCCESS;
    bool is_parsed =
        options_parse(command, count, words, &parser.options.common, take_option, &parser, &error);

    if (!check_first_word(&parser, &error) || !is_parsed || !finish_parsing(&parser, &error)) {
        status = error ? report(error) : EXIT_SUCCESS;
    } else if (parser.wants_version) {
        print_line("cprobe " VERSION);
    } else if (!parser.letter) {
        print_help(command, stderr);
        status = EXIT_USAGE;
    } else {
        status = run_action(&parser);
    }
    common_options_clear(&parser.options.common);
    return status;
}

const struct command probe_command = {
    .usage =
        "cprobe [OPTION]... SPEC\n"
        "       cprobe [OPTION]... -a SPEC | -d EVENT | -l | -L RANGE | -V POINT | -F | -D SPEC\n"
        "       cprobe COMMAND [--help] ...",
    .summary = "Places probes at lines of source in the kernel or a program. The options are those "
               "of perf probe.\n"
               "\n"
               "  SPEC   [[GROUP:]EVENT=]POINT [[NAME=]EXPR[:TYPE]]...\n"
               "  POINT  FUNC[@SRC][:LINE|+OFFSET|%return|;PATTERN] | SRC:LINE | SRC;PATTERN | "
               "0xADDRESS | %SDT\n"
               "  RANGE  FUNC[@SRC][:N[+COUNT|-M]] | SRC[:N[+COUNT|-M]] | FUNC+OFFSET[/SIZE]\n"
               "\n"
               "Commands:\n"
               "  trace        show events as they happen, with call stacks; or count them\n"
               "  span         measure the time between two events with the same key\n"
               "  slow         show where a slow call's time went, and who it waited for\n"
               "  watch        show each write to a variable, with its old and new values\n"
               "  follow       show each function that is passed one object\n"
               "  leaks        show objects never freed, by call stack\n"
               "  calls        show a program's calls and returns as a tree\n"
               "  graph        show the kernel's function graph below a function\n"
               "  lines        show the lines that each call ran, and what they changed\n"
               "  why          show where in the kernel a system call's error arose\n"
               "  stack-usage  show the deepest kernel stack\n"
               "  report       show a recording that --save has stored\n"
               "  check        test whether a file's specs still resolve",
    .example = "cprobe 'getname_flags:73 pathname=result->name:string'",
    .tables = {own_options, target_options, spec_options, output_options},
    .run = run,
};
