/* The spare memory, from made-up /proc and cgroup files, and how the budget shares it out. */
#include "kernel/memory_budget.h"

#include <ftw.h>
#include <stdio.h>

#define MIB ((size_t)1 << 20)

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

static void remove_machine(void *root)
{
    g_assert_no_errno(nftw(root, remove_entry, 1, FTW_DEPTH | FTW_PHYS));
    g_free(root);
}

static void put(const char *root, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(root, name, NULL);
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    g_assert_true(g_file_set_contents(path, text, -1, NULL));
}

/* The machine has 1,000 MiB available. */
static const char *make_machine(const char *cgroups, const char *mounts)
{
    char *root = g_dir_make_tmp(NULL, NULL);
    g_test_queue_destroy(remove_machine, root);
    put(root, "proc/meminfo", "MemTotal: 9000000 kB\nMemFree: 5 kB\nMemAvailable:  1024000 kB\n");
    put(root, "proc/self/cgroup", cgroups);
    put(root, "proc/self/mountinfo", mounts);
    return root;
}

static void check_spare(const char *root, size_t bytes, const char *cgroup)
{
    struct spare_memory spare = spare_memory_find(root);
    g_assert_cmpuint(spare.bytes, ==, bytes);
    g_assert_cmpstr(spare.cgroup ? spare.cgroup + strlen(root) : NULL, ==, cgroup);
    g_free(spare.cgroup);
}

static void test_the_tightest_ancestor_decides(void)
{
    const char *root = make_machine("0::/a/b\n", "1 0 0:1 / /proc rw - proc proc rw\n"
                                                 "2 0 0:2 / /cg rw shared:9 - cgroup2 none rw\n");
    put(root, "cg/a/b/memory.max", "max\n");
    check_spare(root, 1000 * MIB, NULL);
    put(root, "cg/a/b/memory.high", "9000\n");
    put(root, "cg/a/b/memory.current", "1000\n");
    check_spare(root, 8000, "/cg/a/b");
    put(root, "cg/a/memory.max", "10000\n");
    put(root, "cg/a/memory.current", "7000\n");
    put(root, "cg/a/memory.stat", "file 999\ninactive_file 200\nactive_file 30\n");
    check_spare(root, 3230, "/cg/a");
    put(root, "cg/a/memory.high", "6000\n");
    check_spare(root, 0, "/cg/a");
}

static void test_version_1_in_a_container(void)
{
    const char *root = make_machine("5:cpu:/other\n4:blkio,memory:/box/job\n0::/\n",
                                    "1 0 0:1 /box /cpu rw - cgroup none rw,cpu\n"
                                    "2 0 0:2 /bo /wrong rw - cgroup none rw,blkio,memory\n"
                                    "3 0 0:2 /box /c\\040g rw - cgroup none rw,blkio,memory\n");
    put(root, "cpu/memory.limit_in_bytes", "1\n");
    put(root, "wrong/memory.limit_in_bytes", "1\n");
    put(root, "c g/job/memory.limit_in_bytes", "9223372036854771712\n");
    put(root, "c g/memory.limit_in_bytes", "5000\n");
    put(root, "c g/memory.usage_in_bytes", "2000\n");
    put(root, "c g/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
    check_spare(root, 3500, "/c g");
}

static void test_defaults_shrink_and_choices_do_not(void)
{
    g_autoptr(MemoryBudget) budget = memory_budget_new((struct spare_memory){.bytes = 400 * MIB});
    g_autoptr(GError) error = NULL;

    g_assert_true(memory_budget_take(budget, "maps", 20 * MIB, NULL));
    g_assert_cmpuint(
        memory_budget_fit_buffers(budget, (struct buffer_size){.usual = 256 * MIB}, 2, NULL), ==,
        16 * MIB);
    g_assert_cmpuint(
        memory_budget_fit_buffers(budget, (struct buffer_size){.chosen = 32 * MIB}, 2, &error), ==,
        0);
    g_assert_cmpstr(error->message, ==,
                    "The event buffers would take 64.0 MiB, and only 48.0 MiB are left of the "
                    "memory budget. The budget is 100.0 MiB, a quarter of the 400.0 MiB that the "
                    "machine can spare.");
    g_assert_cmpuint(
        memory_budget_fit_buffers(budget, (struct buffer_size){.chosen = 24 * MIB}, 2, NULL), ==,
        24 * MIB);
    g_assert_false(memory_budget_take(budget, "maps", 1, NULL));
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/memory/the_tightest_ancestor_decides", test_the_tightest_ancestor_decides);
    g_test_add_func("/memory/version_1_in_a_container", test_version_1_in_a_container);
    g_test_add_func("/memory/defaults_shrink_and_choices_do_not",
                    test_defaults_shrink_and_choices_do_not);
    return g_test_run();
}
