/* The contents of struct debug_info, for the files of this layer. */
#pragma once

#include "base/bytes.h"
#include "binary/arch.h"
#include "dwarf/debug_info.h"
#include "value/debug_source.h"

#include <elfutils/libdwfl.h>

/* The raw sections of one debug file, for the readers that bypass libdw. */
struct debug_sections {
    struct bytes info, abbrev, aranges, str, str_offsets, line, line_str, loc, loclists;
};

struct debug_info {
    struct debug_source source; /* first, so that a cast converts between the two */
    struct binary *binary;
    const struct arch *arch;
    struct arena *arena, *trees;
    struct debug_search search;

    struct elf_file debug, alternate;
    bool is_pinned, debug_sought;
    GError *debug_error;
    char *trouble;
    Dwarf *dwarf, *alternate_dwarf;
    struct debug_sections raw, alternate_raw;

    GHashTable *instances, *types; /* each by the address of its DIE */
    /* Built on first use, each by the file that declares its type. */
    struct name_index *names;
    unsigned direct_searches;
    struct unit_table *units;
    struct package *package;
    GHashTable *source_files, *source_texts, *definitions, *enumerations, *unwind_rules;
    GHashTable *location_lists, *scope_indexes, *prologue_ends, *arrivals, *dynamic_types;
    GQueue tables_with_rows;
    size_t cached_row_count;
    Dwarf_CFI *eh_frame;
    bool eh_frame_sought;
};

/* Loads the DWARF, or returns NULL. */
Dwarf *debug_info_dwarf(struct debug_info *info, GError **error);
/* The file that holds the DWARF: the binary's own or a separate one. NULL if there is none. */
struct elf_file *debug_info_file(struct debug_info *info);
/* Returns the libdwfl module of a file that libdwfl has laid out. */
Dwfl_Module *laid_out_module(const struct elf_file *file);

/* The path of a download in debuginfod's cache, or NULL. `source` NULL asks for the debug file. */
char *debuginfod_fetch(const struct debug_search *search, const char *build_id, const char *source,
                       GError **error);

static inline struct debug_info *info_of(const struct instance *instance)
{
    return (struct debug_info *)instance->source;
}
