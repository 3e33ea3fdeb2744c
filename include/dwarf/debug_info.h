/*
 * A binary's DWARF and unwinding tables, which are found and opened on first use. Whatever it hands
 * out lives as long as it does, and belongs to one thread.
 */
#pragma once

#include "binary/binary.h"
#include "value/debug_source.h"

/* Where to look for debug files and sources. Zero means the defaults. */
struct debug_search {
    const char *root;          /* looked in before "/" */
    const char *source_folder; /* looked in before the recorded paths */
    const char *debug_file;    /* a likely debug file, tried first */
    bool local_only; /* never ask a debuginfod server, though what one has sent before counts */
    /* Called during a download, and with `done` negative at its end. `total` may be 0. */
    void (*progress)(const char *what, long done, long total);
};

extern const struct module_layout libdwfl_module_layout;

/* Becomes the binary's guide. Expression trees go into `trees`. `search` may be NULL. */
struct debug_info *debug_info_new(struct binary *binary, struct arena *trees,
                                  const struct debug_search *search);
/* For a binary that is known to have none, or whose own is not to be used. */
void debug_info_rule_out(struct debug_info *info, const char *why);
void debug_info_free(struct debug_info *info);

struct debug_source *debug_info_source(struct debug_info *info);
bool debug_info_load(struct debug_info *info, GError **error);
/* Whether there is a file with DWARF, which takes less than loading it. */
bool debug_info_is_at_hand(struct debug_info *info);
/* As if its search had been for local files only. */
void debug_info_stop_downloads(struct debug_info *info);
/* Why debug information that should be there, or a part of it, cannot be used; or NULL. */
const char *debug_info_trouble(const struct debug_info *info);
/* As for an elf_file, and also for the files that are opened later. */
void debug_info_pin(struct debug_info *info);
bool debug_info_has_changed(const struct debug_info *info);

/* The path of a debug file fetched from a debuginfod server; NULL, with no error, if none is set.
 */
char *debug_file_download(const struct debug_search *search, const char *build_id, GError **error);
/* Whether DEBUGINFOD_URLS names a server. */
bool debug_files_can_be_downloaded(void);
