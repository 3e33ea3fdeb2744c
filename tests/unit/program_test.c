/* Every build of the fixture programs, under the sanitizers. */
#include "references.h"

#include "binary/symbols.h"
#include "engine/tracefs_engine.h"
#include "engine/verdict.h"
#include "resolve/call_plan.h"

#include <glob.h>
#include <sys/stat.h>

/* The large cases consist mostly of Go's or Rust's library, which other programs here have too. */
static bool repeats_a_runtime(const char *path)
{
    enum { LARGE = 1 << 20 };
    struct stat file;
    return strstr(path, "/cases/") && stat(path, &file) == 0 && file.st_size > LARGE;
}

static void each_program(void (*check)(const struct target *target))
{
    glob_t found;
    unsigned checked = 0;
    g_assert_cmpint(glob("build/programs/{*,*/*,cases/*/*}", GLOB_BRACE, NULL, &found), ==, 0);
    for (char **path = found.gl_pathv; *path; path++) {
        g_autoptr(Targets) targets = targets_new(&(struct target_options){0});
        const struct target *target = targets_get(
            targets, (struct target_request){.kind = BINARY_PROGRAM, .name = *path}, NULL);
        if (target && (g_test_thorough() || !repeats_a_runtime(*path)) &&
            binary_has_code(target->image->binary) && debug_info_load(target->image->info, NULL)) {
            check(target);
            checked++;
        }
    }
    globfree(&found);
    g_assert_cmpuint(checked, >, 80);
}

static GHashTable *searched_names;

static void search_every_name(const struct target *target)
{
    g_autoptr(GHashTable) by_name = instances_by_name(target->image);
    g_autoptr(GList) names = g_hash_table_get_keys(by_name);
    unsigned index = 0;
    g_assert_nonnull(names);
    /* All of Rust's library is too much for a quick run, and a thorough one searches it once. */
    for (GList *name = names; name && (index < 200 || g_test_thorough()); name = name->next) {
        bool is_new = g_hash_table_add(searched_names, g_strdup(name->data));
        if (index >= 200 && !is_new)
            continue;
        check_search_by_index(target->image, by_name, name->data);
        if (index++ < 40)
            check_first_search(target->path, by_name, name->data);
    }
}

/* Counted over all programs, as libdw gives no lines for one with split DWARF. */
static unsigned lines_compared;

static void compare_tables(const struct target *target)
{
    size_t count;
    symbols_all(target->image->binary, &count);
    struct compared compared = check_symbols_and_lines(target->image, count / 200 + 1);
    g_assert_cmpuint(compared.symbols, >, 0);
    lines_compared += compared.lines;
}

static void test_tables(void)
{
    each_program(compare_tables);
    g_assert_cmpuint(lines_compared, >, 500);
}

/* NULL if the spec has sites, or else why it has none. */
static char *failure_to_plan(const struct target *target, const char *spec)
{
    g_autoptr(Targets) targets = targets_new(&(struct target_options){0});
    struct verdict_request request = {.target = {.kind = BINARY_PROGRAM, .name = target->path},
                                      .spec_text = spec,
                                      .needs_trace = true};
    struct verdict verdict = verdict_for(targets, &request);
    char *failure = verdict.sites
                        ? NULL
                        : g_strdup_printf("'%s' in %s: %s", spec,
                                          binary_path(target->image->binary), verdict.failure);
    verdict_clear(&verdict);
    return failure;
}

static void plan_everything(const struct target *target)
{
    g_autofree char *at_entries = failure_to_plan(target, "* $vars");
    g_autofree char *at_returns = failure_to_plan(target, "*%return $retval $params");
    g_autofree char *at_lines = failure_to_plan(target, "*:2 $vars");
    /* Some of the cases, and `aligned`, have only functions of one or two lines. */
    bool is_too_short =
        at_lines &&
        (strstr(target->path, "/programs/cases/") || g_str_has_suffix(target->path, "/aligned")) &&
        strstr(at_lines, "That line has no code");
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    g_autoptr(Engine) engine =
        tracefs_engine_new(&(struct tracefs_engine_options){.is_recording = true});
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    g_autoptr(GPtrArray) targets = g_ptr_array_new();

    g_assert_cmpstr(at_entries, ==, NULL);
    g_assert_cmpstr(at_returns, ==, NULL);
    if (!is_too_short)
        g_assert_cmpstr(at_lines, ==, NULL);
    g_ptr_array_add(targets, (void *)target);
    struct call_plan_request request = {.targets = targets,
                                        .patterns = none,
                                        .capabilities = &engine->capabilities,
                                        .diagnostics = diagnostics};
    g_autoptr(GPtrArray) functions = call_plan_new(&request, NULL);
    g_assert_nonnull(functions);
    g_assert_cmpuint(functions->len, >, 0);
}

static void run(const void *check)
{
    each_program((void (*)(const struct target *))check);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_unsetenv("DEBUGINFOD_URLS");
    searched_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_test_add_data_func("/programs/search_equals_plain_walk", (const void *)search_every_name,
                         run);
    g_test_add_func("/programs/symbols_and_lines_equal_libdw", test_tables);
    g_test_add_data_func("/programs/every_function_plans", (const void *)plan_everything, run);
    return g_test_run();
}
