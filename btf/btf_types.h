/* BTF's types as cprobe's own. */
#pragma once

#include "base/libbpf.h"
#include "btf/btf_source.h"

#include <bpf/btf.h>

struct btf_types {
    struct btf *btf;
    uint32_t first_id, end_id; /* of those that are not its base's */
    struct arena *arena;
    GHashTable *converted;         /* const struct type, by id */
    bool marks_signed_enums;       /* older encoders leave every enumeration unsigned */
    bool has_unmarked_signed_char; /* old encoders mark no character type as signed */
};

static inline const struct btf_type *btf_record(const struct btf_types *types, uint32_t id)
{
    return LIBBPF(btf__type_by_id)(types->btf, id);
}

/* NULL for the empty name. */
static inline const char *btf_name(const struct btf_types *types, uint32_t offset)
{
    const char *name = LIBBPF(btf__name_by_offset)(types->btf, offset);
    return name && *name ? name : NULL;
}

const struct type *btf_type_of(struct btf_types *types, uint32_t id);
