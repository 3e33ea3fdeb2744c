#pragma once

#include "dwarf/image.h"

#include <elfutils/libdwfl.h>
#include <gelf.h>
#include <sys/stat.h>

struct elf_file {
    char *path;
    int fd;
    Elf *elf;
    Dwfl *dwfl; /* owns `elf` if the file is a module, which libdwfl lays out and relocates */
    Dwfl_Module *module;
    char *build_id;
    struct stat status; /* when it was opened */
    bool is_copied;     /* into memory, so that changes to the file do not show */
};

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* The raw sections of one debug file, for the readers that go around libdw. */
struct debug_sections {
    struct bytes info, abbrev, aranges, str, str_offsets, line, line_str, loc, loclists;
};

struct image {
    struct elf_file file, debug, alternate;
    struct debug_search search;
    enum image_kind kind;
    const struct arch *arch;
    GElf_Ehdr header;
    GArray *sections; /* struct section, the allocated ones */

    bool is_pinned;
    bool debug_sought;
    GError *debug_error;
    char *debug_gap;
    Dwarf *dwarf, *alternate_dwarf;
    struct debug_sections raw, alternate_raw;

    /* Built on first use, each by the file that declares its type. */
    struct symbol_table *symbols;
    struct name_index *names;
    unsigned direct_searches;
    struct unit_table *units;
    struct kernel_tables *kernel_tables;
    struct code *code;
    const char *disassembler_failure;
    GArray *relocations;
    GHashTable *source_files, *source_texts, *definitions, *enumerations, *unwind_rules;
    GQueue tables_with_rows;
    size_t cached_row_count;
    Dwarf_CFI *eh_frame;
    bool eh_frame_sought;

    GPtrArray *blocks;
    size_t block_left;
    GStringChunk *strings;
    GArray *cleanups;
};

/* Registers a cache's destructor, and returns the cache. */
void *image_adopt(struct image *image, void *cache, GDestroyNotify destroy);

bool elf_file_open(struct elf_file *file, const char *path, GError **error);
void elf_file_close(struct elf_file *file);
void elf_file_pin(struct elf_file *file);
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* libdwfl fills in a module's pointers, but not the distances in its jumps and in the kernel's
 * tables. */
void module_relocate(struct image *image);

/* The file that holds the DWARF: the image's own or a separate one. NULL if there is none. */
struct elf_file *image_debug_file(struct image *image);

/* The path of a download in debuginfod's cache, or NULL. `source` NULL asks for the debug file. */
char *debuginfod_fetch(const struct debug_search *search, const char *build_id, const char *source,
                       GError **error);
