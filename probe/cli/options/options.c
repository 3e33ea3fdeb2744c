#include "options.h"

#include "resolve/nearest.h"

#include <getopt.h>

enum { SYMFS = FIRST_LONG_OPTION, TARGET_NS, BTF, JSON, FILE_OF_SPECS, NO_INLINES, MAX_PROBES };

const struct option_entry target_options[] = {
    {.name = "vmlinux",
     .id = 'k',
     .value = "FILE",
     .help = "the kernel's vmlinux or BTF (default: the running kernel's)"},
    {.name = "module",
     .id = 'm',
     .value = "NAME|PATH",
     .help = "the specs that follow are in this kernel module"},
    {.name = "exec",
     .id = 'x',
     .value = "PATH|NAME",
     .help = "the specs that follow are in this program or library"},
    {.name = "source", .id = 's', .value = "DIR", .help = "where the source files are"},
    {.name = "symfs",
     .id = SYMFS,
     .value = "DIR",
     .help = "look for debug files below this folder first"},
    {.name = "btf", .id = BTF, .help = "use the kernel's BTF even if DWARF is available"},
    {.name = "target-ns",
     .id = TARGET_NS,
     .value = "PID",
     .help = "resolve program paths in this process's mount namespace"},
    {0},
};

const struct option_entry spec_options[] = {
    {.name = "file",
     .id = FILE_OF_SPECS,
     .value = "FILE",
     .help = "read specs from a file, one per line"},
    {.name = "no-inlines", .id = NO_INLINES, .help = "leave out inlined copies"},
    {.name = "max-probes",
     .id = MAX_PROBES,
     .value = "N",
     .help = "refuse a spec with more sites than this"},
    {0},
};

const struct option_entry output_options[] = {
    {.name = "json", .id = JSON, .help = "print JSON Lines"},
    {.name = "output", .id = 'o', .value = "FILE", .help = "write the results to a file"},
    {.name = "verbose", .id = 'v', .help = "print more details"},
    {.name = "quiet", .id = 'q', .help = "print no messages"},
    {.name = "help", .id = 'h', .help = "show this help"},
    {0},
};

#define FOR_EACH_OPTION(entry, command)                                                            \
    for (const struct option_entry *const *table = (command)->tables;                              \
         table < (command)->tables + G_N_ELEMENTS((command)->tables) && *table; table++)           \
        for (const struct option_entry *entry = *table; entry->name; entry++)

static bool is_optional(const struct option_entry *entry)
{
    return entry->value && g_str_has_prefix(entry->value, "[=");
}

void print_help(const struct command *command, FILE *to)
{
    fprintf(to, "Usage: %s\n\n%s\n\nOptions:\n", command->usage, command->summary);
    FOR_EACH_OPTION (entry, command) {
        char letter[4] = {'-', (char)entry->id, ','};
        g_autofree char *form = g_strconcat(
            entry->name, !entry->value || is_optional(entry) ? "" : "=", entry->value, NULL);
        fprintf(to, "  %3s --%-22s %s\n", entry->id < FIRST_LONG_OPTION ? letter : "", form,
                entry->help);
    }
    fprintf(to, "\nExample:\n  %s\n", command->example);
}

bool option_number(const char *option, const char *value, uint64_t least, uint64_t most,
                   uint64_t *number, GError **error)
{
    return g_ascii_string_to_unsigned(value, 10, least, most, number, NULL) ||
           FAIL(error, ERROR_USAGE,
                "Error: %s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'.", option,
                least, most, value);
}

bool option_choice(const char *option, const char *value, const char *const *choices, int *choice,
                   GError **error)
{
    for (*choice = 0; choices[*choice]; ++*choice) {
        if (strcmp(choices[*choice], value) == 0)
            return true;
    }
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    return FAIL(error, ERROR_USAGE, "Error: %s takes one of %s, not '%s'.", option, list, value);
}

static void clear_request(void *data)
{
    struct request *request = data;
    g_free(request->text);
    g_free(request->origin);
    spec_free(request->spec);
}

void common_options_clear(struct common_options *options)
{
    g_clear_pointer(&options->requests, g_array_unref);
}

static bool take_common(struct common_options *options, int id, const char *value, GError **error)
{
    uint64_t number = 0;
    switch (id) {
    case 'k':
        options->targets.vmlinux = value;
        break;
    case 'm':
    case 'x':
        options->target = (struct target_request){
            .kind = id == 'm' ? BINARY_MODULE : BINARY_PROGRAM, .name = value};
        break;
    case 's':
    case SYMFS:
        *(id == 's' ? &options->targets.search.source_folder : &options->targets.search.root) =
            value;
        return g_file_test(value, G_FILE_TEST_IS_DIR) ||
               FAIL(error, ERROR_FAILED, "%s is not a folder.", value);
    case TARGET_NS:
        if (!option_number("--target-ns", value, 1, INT_MAX, &number, error))
            return false;
        options->targets.namespace_pid = (int)number;
        break;
    case MAX_PROBES:
        if (!option_number("--max-probes", value, 1, INT_MAX, &number, error))
            return false;
        options->plan.most_sites = number;
        break;
    case FILE_OF_SPECS:
        return requests_add_file(options, value, error);
    case 'o':
        options->output = value;
        break;
    default:
        options->plan.no_inlines |= id == NO_INLINES;
        options->targets.forces_btf |= id == BTF;
        options->json |= id == JSON;
        options->is_verbose |= id == 'v';
        options->is_quiet |= id == 'q';
        options->wants_help |= id == 'h';
    }
    return true;
}

/* These messages use perf's wording, because scripts match it. */
static bool fail_misuse(const struct command *command, int problem, const char *word,
                        GError **error)
{
    g_autofree char *name =
        g_str_has_prefix(word, "--") ? g_strndup(word + 2, strcspn(word + 2, "=")) : NULL;
    if (problem == ':' && name)
        return FAIL(error, ERROR_USAGE, "Error: option `%s' requires a value", name);
    if (problem == ':')
        return FAIL(error, ERROR_USAGE, "Error: switch `%c' requires a value", optopt);
    if (!name || (optopt && !strchr(word, '=')))
        return FAIL(error, ERROR_USAGE, "Error: unknown switch `%c'. See --help.", optopt);
    if (optopt)
        return FAIL(error, ERROR_USAGE, "Error: option `%s' takes no value", name);
    struct nearest nearest = nearest_to(name);
    FOR_EACH_OPTION (entry, command)
        nearest_consider(&nearest, entry->name);
    g_autofree char *question = nearest_question(&nearest);
    return FAIL_WITH_HINT(error, ERROR_USAGE, question ?: "See --help.",
                          "Error: unknown option `%s'.", name);
}

static void build_tables(const struct command *command, GString *letters, GArray *names)
{
    FOR_EACH_OPTION (entry, command) {
        int takes = !entry->value        ? no_argument
                    : is_optional(entry) ? optional_argument
                                         : required_argument;
        g_array_append_val(
            names, ((struct option){.name = entry->name, .has_arg = takes, .val = entry->id}));
        if (entry->id < FIRST_LONG_OPTION)
            g_string_append_printf(letters, "%c%.*s", entry->id, takes, "::");
    }
    g_array_set_size(names, names->len + 1);
}

/* As in perf, an optional value may also be the next word. */
static const char *value_of(const struct command *command, int id, int count, char **words)
{
    FOR_EACH_OPTION (entry, command) {
        if (entry->id == id && is_optional(entry) && !optarg && optind < count &&
            !strchr("-/", *words[optind]))
            return words[optind++];
    }
    return optarg;
}

bool options_parse(const struct command *command, int count, char **words,
                   struct common_options *common, option_handler *handler, void *state,
                   GError **error)
{
    g_autoptr(GString) letters = g_string_new("-:");
    g_autoptr(GArray) names = ARRAY_OF(struct option);

    *common = (struct common_options){
        .targets.search.progress = show_download_progress,
        .target.kind = BINARY_KERNEL,
        .requests = ARRAY_OF(struct request),
    };
    g_array_set_clear_func(common->requests, clear_request);
    build_tables(command, letters, names);
    for (int id; (id = getopt_long(count, words, letters->str, (struct option *)(void *)names->data,
                                   NULL)) != -1;) {
        if (id == '?' || id == ':')
            return fail_misuse(command, id, words[optind - 1], error);
        const char *value = value_of(command, id, count, words);
        if (!take_common(common, id, value, error) || !handler(state, id, value, error))
            return false;
    }
    common->command = optind < count ? words + optind : NULL;
    if (common->wants_help) {
        print_help(command, stdout);
        return false;
    }
    if (common->is_quiet && common->is_verbose)
        return FAIL(error, ERROR_USAGE, "Error: switch `q' cannot be used with switch `v'");
    output_set_verbosity(common->is_quiet ? QUIET : common->is_verbose ? VERBOSE : NORMAL);
    return output_open(common->output, error);
}
