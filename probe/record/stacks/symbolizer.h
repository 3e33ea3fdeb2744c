/* Maps run-time addresses to functions, files and lines, and caches the results. */
#pragma once

#include "../hits/tasks.h"
#include "binary/go_frames.h"
#include "binary/symbols.h"
#include "engine/engine.h"
#include "resolve/code_frames.h"
#include "stream/event.h"

/* Facts from the instructions, for unwinding without tables. Generated code has both. */
struct code_traits {
    bool may_end_call; /* A return address may follow this instruction. */
    bool keeps_frame_pointer;
    bool has_no_frame; /* The stack pointer and the link register stay as they were at the entry. */
};

struct located_code {
    struct code_frame unnamed; /* what is known without a lookup; first, for located_code_of() */
    const char *object;        /* or NULL */
    struct image *image;       /* or NULL */
    uint64_t address;
    GArray *levels; /* NULL until they are asked for */

    /* The members below apply only to user code. */
    struct go_frame go;
    bool is_generated; /* The code was generated at run time, so no file describes it. */
    bool was_decoded;
    struct code_traits traits;
};

/* Returns the code that has this frame as its `unnamed` member. */
static inline const struct located_code *located_code_of(const struct code_frame *unnamed)
{
    return (const struct located_code *)unnamed;
}

/* The first call decodes the enclosing function. */
struct code_traits located_code_traits(const struct located_code *code);
/* Returns the code's struct code_frames, innermost first. */
const GArray *located_code_levels(const struct located_code *code);
/* Returns the out-of-line function that starts there, or NULL without debug information. */
const struct instance *located_function(const struct located_code *code);

typedef struct symbolizer Symbolizer;

struct symbolizer *symbolizer_new(struct targets *targets);
void symbolizer_free(struct symbolizer *symbolizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Symbolizer, symbolizer_free)

/* Returns the kernel's run-time addresses minus its link addresses, or SLIDE_UNKNOWN. */
uint64_t symbolizer_kernel_slide(struct symbolizer *symbolizer);
/* /proc/kallsyms as an image. */
struct binary *symbolizer_kallsyms(struct symbolizer *symbolizer);
/* False if kptr_restrict hides the kernel's addresses, as it can even from root. */
bool symbolizer_sees_kernel(struct symbolizer *symbolizer);
/* The kernel's own symbol for the function at an address, or NULL. */
const struct symbol *symbolizer_kernel_function(struct symbolizer *symbolizer, uint64_t address);
/* Returns "name" or "name+0x1c" for the caller to free, or NULL. */
char *symbolizer_kernel_symbol(struct symbolizer *symbolizer, uint64_t address);
const struct located_code *symbolizer_kernel_code(struct symbolizer *symbolizer, uint64_t address);
/* Locates a function's start as a single frame: the function, at the line that declares it. */
const struct located_code *symbolizer_kernel_function_code(struct symbolizer *symbolizer,
                                                           uint64_t address);
/* Locates "symbol+offset [module]". If the symbol is not unique, only its name is known. */
struct located_code *symbolizer_named_code(struct symbolizer *symbolizer, const char *module,
                                           const char *name, uint64_t offset);

/* Locates the task's code at that time. It has no image if the file is gone or has changed. */
const struct located_code *symbolizer_user_code(struct symbolizer *symbolizer,
                                                const struct task *task,
                                                const struct mapping *mapping, uint64_t address,
                                                uint64_t time);
/*
 * Returns the interned name of the function at an address, or NULL. A kernel address can also name
 * data, or have an offset. Without a task, only kernel addresses are named.
 */
const char *symbolizer_label(struct symbolizer *symbolizer, const struct task *task,
                             uint64_t address);
/* Returns the placeholder for an address where nothing is mapped. */
const struct located_code *symbolizer_no_code(struct symbolizer *symbolizer);
/* Stops reading the files that have been rewritten. */
void symbolizer_check_files(struct symbolizer *symbolizer);
/* Returns the path of a rewritten file, or NULL. */
const char *symbolizer_rewritten_file(const struct symbolizer *symbolizer);
