/* One ELF file. Its contents are untrusted, and are checked when it is opened. */
#pragma once

#include "base/bytes.h"

#include <gelf.h>
#include <sys/stat.h>

struct elf_file;

/*
 * All sections of a kernel module start at 0. A layout assigns them addresses, and applies the
 * module's relocations.
 */
struct module_layout {
    /* Takes ownership of the file's `elf` and `fd`, and replaces `elf`. */
    bool (*apply)(struct elf_file *file, GError **error);
    void (*release)(struct elf_file *file);
};

struct elf_file {
    char *path;
    int fd;
    Elf *elf;
    const struct module_layout *layout; /* NULL unless it is a module */
    void *layout_state;
    char *build_id;
    struct stat status; /* when it was opened */
    bool is_copied;     /* it is a copy in memory, which later writes to the file cannot change */
};

/* With `layout` NULL, a module is left as it is. */
bool elf_file_open(struct elf_file *file, const char *path, const struct module_layout *layout,
                   GError **error);
void elf_file_close(struct elf_file *file);
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/*
 * Returns the section's bytes, decompressed if necessary. They are empty if the file has no such
 * section.
 */
struct bytes elf_file_section_bytes(const struct elf_file *file, const char *name);

/*
 * Copies the file into memory, unless it is large. Call this before a long run, during which the
 * file may be rewritten.
 */
void elf_file_pin(struct elf_file *file);
/*
 * Whether a file that was not copied has been modified. If so, nothing read from it now can be
 * trusted.
 */
bool elf_file_has_changed(const struct elf_file *file);
