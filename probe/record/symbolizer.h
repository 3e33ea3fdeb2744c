/* From run-time addresses to functions, files and lines. Each address is worked out once. */
#pragma once

#include "record/event.h"
#include "tasks.h"

#define SLIDE_UNKNOWN UINT64_MAX

struct located_code {
    const char *object; /* or NULL */
    GArray *levels;     /* struct code_frame, innermost first */
};

typedef struct symbolizer Symbolizer;

struct symbolizer *symbolizer_new(struct targets *targets);
void symbolizer_free(struct symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)

/* The running kernel's addresses less its vmlinux's. */
uint64_t symbolizer_kernel_slide(struct symbolizer *symbolizer);
/* The kernel's own name for the function at an address, or NULL. */
const char *symbolizer_kernel_name(struct symbolizer *symbolizer, uint64_t address);
const struct located_code *symbolizer_kernel_code(struct symbolizer *symbolizer, uint64_t address);
/* The same for "symbol+offset [module]". Only the name is given if the symbol is not unique. */
const struct located_code *symbolizer_named_code(struct symbolizer *symbolizer, const char *module,
                                                 const char *name, uint64_t offset);

/* The mapped file and the link address in it; NULL if the file is gone or has been replaced. */
struct image *symbolizer_user_image(struct symbolizer *symbolizer, const struct task *task,
                                    const struct mapping *mapping, uint64_t address,
                                    uint64_t *link_address);
const struct located_code *symbolizer_user_code(struct symbolizer *symbolizer,
                                                const struct task *task,
                                                const struct mapping *mapping, uint64_t address);
