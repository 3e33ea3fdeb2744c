/* Divides the sites between patches and uprobes. */
#pragma once

#include "patches.h"
#include "stub_hits.h"

enum uprobe_access { WITHOUT_UPROBES, WITH_UPROBES };

/*
 * Sets `is_patched` in the struct engine_sites, which must not move afterwards. Returns an array
 * that owns the struct patched_files.
 */
GPtrArray *sites_patch(GArray *sites, enum uprobe_access uprobes);
/* Gives an unpatched site to a BPF engine, without the work that the recorder does for this one. */
bool site_add_as_uprobe(struct engine *bpf, const struct engine_site *site, GError **error);
