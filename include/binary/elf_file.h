/* One ELF file, opened with distrust. */
#pragma once

#include "base/bytes.h"

#include <gelf.h>
#include <sys/stat.h>

struct elf_file;

/* A module's sections all start at 0. This gives them addresses, and applies its relocations. */
struct module_layout {
    /* Takes over the file's `elf` and `fd`, and sets `elf` anew. */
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
    bool is_copied;     /* into memory, so that changes to the file do not show */
};

/* With `layout` NULL, a module is left as it is. */
bool elf_file_open(struct elf_file *file, const char *path, const struct module_layout *layout,
                   GError **error);
void elf_file_close(struct elf_file *file);
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* Unpacked, if it is compressed. There are none if the file lacks it. */
struct bytes elf_file_section_bytes(const struct elf_file *file, const char *name);

/* Before a long run: copies it into memory, unless it is large. */
void elf_file_pin(struct elf_file *file);
/* Whether a file that was not copied has been written to, so that nothing read now can be trusted.
 */
bool elf_file_has_changed(const struct elf_file *file);
