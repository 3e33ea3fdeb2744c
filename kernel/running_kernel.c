#include "kernel/running_kernel.h"

#include <elf.h>
#include <stdio.h>
#include <sys/utsname.h>

char *running_kernel_release(void)
{
    struct utsname names;
    return uname(&names) == 0 ? g_strdup(names.release) : NULL;
}

static size_t align_note_field(size_t size)
{
    return (size + 3) & ~(size_t)3;
}

char *running_kernel_build_id(const char *module)
{
    g_autofree char *path = module
                                ? g_strdup_printf("/sys/module/%s/notes/.note.gnu.build-id", module)
                                : g_strdup("/sys/kernel/notes");
    g_autofree char *notes = NULL;
    size_t size = 0;
    Elf64_Nhdr note;

    g_file_get_contents(path, &notes, &size, NULL);
    for (size_t at = 0; at + sizeof(note) <= size;) {
        memcpy(&note, notes + at, sizeof(note));
        size_t name = at + sizeof(note), body = name + align_note_field(note.n_namesz);
        at = body + align_note_field(note.n_descsz);
        if (at <= size && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
            memcmp(notes + name, "GNU", sizeof("GNU")) == 0)
            return bytes_to_hex((const uint8_t *)notes + body, note.n_descsz);
    }
    return NULL;
}

bool running_kernel_has_module(const char *module)
{
    g_autofree char *path = g_strdup_printf("/sys/module/%s/initstate", module);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* The initial PID namespace has a fixed inode number, the kernel's PROC_PID_INIT_INO. */
bool running_kernel_shares_pids(void)
{
    g_autofree char *namespace = g_file_read_link("/proc/self/ns/pid", NULL);
    return !namespace || strcmp(namespace, "pid:[4026531836]") == 0;
}

/* A kernel that chooses its model at boot lists the models in debugfs, and brackets its own. */
bool running_kernel_preempts(void)
{
    struct utsname names;
    g_autofree char *models = NULL;

    if (uname(&names) != 0 || strstr(names.version, "PREEMPT_RT"))
        return true;
    if (!strstr(names.version, "PREEMPT"))
        return false;
    return !g_file_get_contents("/sys/kernel/debug/sched/preempt", &models, NULL, NULL) ||
           !(strstr(models, "(none)") || strstr(models, "(voluntary)"));
}

char *running_kernel_symbols(void)
{
    char *text = NULL;
    g_file_get_contents("/proc/kallsyms", &text, NULL, NULL);
    return text;
}

/*
 * _stext is among the first lines. The search stops there, because the whole file is slow to read.
 */
uint64_t running_kernel_text_address(void)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    char line[LINE_MAX];
    uint64_t address = 0;

    while (symbols && fgets(line, sizeof(line), symbols)) {
        if (g_str_has_suffix(line, " _stext\n")) {
            address = g_ascii_strtoull(line, NULL, 16);
            break;
        }
    }
    if (symbols)
        fclose(symbols);
    return address;
}

uint64_t running_module_section(const char *module, const char *section)
{
    g_autofree char *path = g_strdup_printf("/sys/module/%s/sections/%s", module, section);
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_ascii_strtoull(text, NULL, 16) : 0;
}

const char *kallsyms_module_lines(const char *kallsyms)
{
    const char *first_tag = strchrnul(kallsyms, '\t');
    const char *newline = memrchr(kallsyms, '\n', first_tag - kallsyms);
    return newline ? newline + 1 : kallsyms;
}

char *kallsyms_module_at(const char *kallsyms, uint64_t address)
{
    g_autofree char *needle = g_strdup_printf("%016" PRIx64 " ", address);
    const char *found = strstr(kallsyms, needle);
    const char *tag = found ? found + strcspn(found, "[\n") : "";
    return *tag == '[' ? g_strndup(tag + 1, strcspn(tag + 1, "]")) : NULL;
}

bool kallsyms_only_in(const char *kallsyms, const char *name, const char *module)
{
    g_autofree char *needle = g_strconcat(" ", name, NULL);
    g_autofree char *tag = g_strdup_printf("\t[%s]", module);
    for (const char *at = kallsyms; (at = strstr(at, needle));) {
        at += strlen(needle);
        if (strchr("\t\n", *at) && !g_str_has_prefix(at, tag))
            return false;
    }
    return true;
}

/* Returns one column of a file: the word on each line that follows `skipped` others. */
static GPtrArray *column_of(const char *path, unsigned skipped)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *text = NULL;

    g_file_get_contents(path, &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        for (unsigned i = 0; i < skipped && line; i++)
            strsep(&line, " \t");
        if (line && *line)
            g_ptr_array_add(words, g_strndup(line, strcspn(line, " \t")));
    }
    return words;
}

GPtrArray *running_kernel_modules(void)
{
    return column_of("/proc/modules", 0);
}

GBytes *running_kernel_btf(const char *module)
{
    g_autofree char *path = g_build_filename("/sys/kernel/btf", module ?: "vmlinux", NULL);
    char *bytes;
    size_t size;
    return g_file_get_contents(path, &bytes, &size, NULL) ? g_bytes_new_take(bytes, size) : NULL;
}

GPtrArray *running_kernel_traceable(void)
{
    static const char usual[] = "/sys/kernel/tracing/available_filter_functions";
    return column_of(g_file_test(usual, G_FILE_TEST_EXISTS)
                         ? usual
                         : "/sys/kernel/debug/tracing/available_filter_functions",
                     0);
}

GPtrArray *running_kernel_blacklist(void)
{
    return column_of("/sys/kernel/debug/kprobes/blacklist", 1);
}
