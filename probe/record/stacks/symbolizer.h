/* From run-time addresses to functions, files and lines. Each address is worked out once. */
#pragma once

#include "../hits/tasks.h"
#include "binary/go_frames.h"
#include "binary/symbols.h"
#include "engine/engine.h"
#include "resolve/code_frames.h"
#include "stream/event.h"

/* What the instructions tell, for unwinding without tables. Both are true of generated code. */
struct code_traits {
    bool may_end_call; /* so a return address may follow it */
    bool keeps_frame_pointer;
};

struct located_code {
    struct code_frame unnamed; /* what is known without a look; first, so that it leads here */
    const char *object;        /* or NULL */
    struct image *image;       /* likewise */
    uint64_t address;
    GArray *levels; /* NULL until they are asked for */

    /* The rest is only for a program's code. */
    struct go_frame go;
    bool is_generated; /* at run time, so that no file describes it */
    bool was_decoded;
    struct code_traits traits;
};

/* The code whose `unnamed` frame this is. */
static inline const struct located_code *located_code_of(const struct code_frame *unnamed)
{
    return (const struct located_code *)unnamed;
}

/* Its function is decoded when these are first asked for. */
struct code_traits located_code_traits(const struct located_code *code);
/* Its struct code_frames, innermost first. */
const GArray *located_code_levels(const struct located_code *code);
/* The out-of-line function that starts there, if it is described; else NULL. */
const struct instance *located_function(const struct located_code *code);

typedef struct symbolizer Symbolizer;

struct symbolizer *symbolizer_new(struct targets *targets);
void symbolizer_free(struct symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)

/* The running kernel's addresses less its vmlinux's, or SLIDE_UNKNOWN. */
uint64_t symbolizer_kernel_slide(struct symbolizer *symbolizer);
/* /proc/kallsyms as an image. */
struct binary *symbolizer_kallsyms(struct symbolizer *symbolizer);
/* False if kptr_restrict hides the kernel's addresses, as it can even from root. */
bool symbolizer_sees_kernel(struct symbolizer *symbolizer);
/* The kernel's own symbol for the function at an address, or NULL. */
const struct symbol *symbolizer_kernel_function(struct symbolizer *symbolizer, uint64_t address);
/* "name" or "name+0x1c", which is the caller's; or NULL. */
char *symbolizer_kernel_symbol(struct symbolizer *symbolizer, uint64_t address);
const struct located_code *symbolizer_kernel_code(struct symbolizer *symbolizer, uint64_t address);
/* The same for the start of a function, as one level: itself, at the line that declares it. */
const struct located_code *symbolizer_kernel_function_code(struct symbolizer *symbolizer,
                                                           uint64_t address);
/* For "symbol+offset [module]". Only the name is given if the symbol is not unique. */
struct located_code *symbolizer_named_code(struct symbolizer *symbolizer, const char *module,
                                           const char *name, uint64_t offset);

/* What the task had there at that time. It has no image if the file is gone or has changed. */
const struct located_code *symbolizer_user_code(struct symbolizer *symbolizer,
                                                const struct task *task,
                                                const struct mapping *mapping, uint64_t address,
                                                uint64_t time);
/*
 * The name of the function that a pointer leads to, interned; in the kernel, of data too, or with
 * an offset. NULL if there is none. Without a task, only the kernel's are known.
 */
const char *symbolizer_label(struct symbolizer *symbolizer, const struct task *task,
                             uint64_t address);
/* For an address where nothing is mapped. */
const struct located_code *symbolizer_no_code(struct symbolizer *symbolizer);
/* Stops reading the files that have been rewritten. */
void symbolizer_check_files(struct symbolizer *symbolizer);
/* The path of one of those, or NULL. */
const char *symbolizer_rewritten_file(const struct symbolizer *symbolizer);
