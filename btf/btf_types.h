/* Converts BTF type records to struct type, on first use. */
#pragma once

#include "base/libbpf.h"
#include "btf/btf_source.h"

#include <bpf/btf.h>

struct btf_types {
    struct btf *btf;
    uint32_t first_id, end_id; /* the range of type ids, without those of the base */
    struct arena *arena;
    GHashTable *converted;         /* const struct type, by id */
    bool marks_signed_enums;       /* older encoders leave every enumeration unsigned */
    bool has_unmarked_signed_char; /* old encoders mark no character type as signed */

    /* These are worked out on first use. */
    GHashTable *prototypes; /* by name: the id of its BTF_KIND_FUNC_PROTO, or 0 if it has several */
    enum compiler compiler;
    bool has_compiler;
};

static inline const struct btf_type *btf_record(const struct btf_types *types, uint32_t id)
{
    return LIBBPF(btf__type_by_id)(types->btf, id);
}

/* Returns NULL if the name is empty. */
static inline const char *btf_name(const struct btf_types *types, uint32_t offset)
{
    const char *name = LIBBPF(btf__name_by_offset)(types->btf, offset);
    return name && *name ? name : NULL;
}

const struct type *btf_type_of(struct btf_types *types, uint32_t id);
