/*
 * A binary's DWARF and unwind tables, which are found and opened on first use. Everything that a
 * struct debug_info returns lives as long as it does, and belongs to one thread.
 */
#pragma once

#include "binary/binary.h"
#include "value/debug_source.h"

/* Where to look for debug files and sources. Zero means the defaults. */
struct debug_search {
    const char *root;          /* searched before "/" */
    const char *source_folder; /* searched before the recorded paths */
    const char *debug_file;    /* a likely debug file, tried first */
    bool local_only;           /* never ask a debuginfod server, but use what is in its cache */
    /* Called during a download, and with `done` negative at its end. `total` may be 0. */
    void (*progress)(const char *what, long done, long total);
};

extern const struct module_layout libdwfl_module_layout;

/*
 * Creates the debug information, and installs it as the binary's guide. Expression trees are
 * allocated in `trees`. `search` may be NULL.
 */
struct debug_info *debug_info_new(struct binary *binary, struct arena *trees,
                                  const struct debug_search *search);
/*
 * Declares that the binary has no debug information, or that it must not be used. `why` becomes the
 * error message.
 */
void debug_info_rule_out(struct debug_info *info, const char *why);
void debug_info_free(struct debug_info *info);

struct debug_source *debug_info_source(struct debug_info *info);
bool debug_info_load(struct debug_info *info, GError **error);
/* Returns the type of the one global or static variable with this name and storage; or NULL. */
const struct type *debug_info_type_of_global(struct debug_info *info, const char *name);
/* Whether a file with DWARF can be found. This is cheaper than loading it. */
bool debug_info_is_at_hand(struct debug_info *info);
/* Restricts all later searches to local files, as `local_only` does. */
void debug_info_stop_downloads(struct debug_info *info);
/* Returns why some or all of the expected debug information cannot be used, or NULL. */
const char *debug_info_trouble(const struct debug_info *info);
/*
 * Like elf_file_pin() and elf_file_has_changed(), for all of the binary's files, including those
 * that are opened later.
 */
void debug_info_pin(struct debug_info *info);
bool debug_info_has_changed(const struct debug_info *info);

/*
 * Fetches a debug file from a debuginfod server, and returns its path. Returns NULL with no error
 * if no server is configured.
 */
char *debug_file_download(const struct debug_search *search, const char *build_id, GError **error);
/* Whether DEBUGINFOD_URLS names a server. */
bool debug_files_can_be_downloaded(void);
