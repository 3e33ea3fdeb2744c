/* What the running kernel can do, found by asking or trying: stable updates make versions useless.
 */
#include "tracefs/sampler.h"
#include "tracefs_private.h"

#include <link.h>

enum { TRIAL_OFFSET = 16 };

struct kernel_features tracefs_features(const struct tracefs *tracefs)
{
    g_autofree char *readme = tracefs_read(tracefs, "README", NULL);
    return (struct kernel_features){!readme || strstr(readme, "ustring"),
                                    !readme || strstr(readme, "\\imm-value"), 1};
}

static __attribute__((noinline)) void trial_function(void)
{
    __asm__ volatile("nop");
}

/* Finds where this program's file would start in memory, going by the segment of its code. */
static int find_own_base(struct dl_phdr_info *program, size_t size, void *base)
{
    for (const ElfW(Phdr) *segment = program->dlpi_phdr;
         segment < program->dlpi_phdr + program->dlpi_phnum; segment++) {
        uintptr_t start = program->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)trial_function - start < segment->p_memsz)
            *(uintptr_t *)base = start - segment->p_offset;
    }
    return true;
}

static void take_value(void *value, const struct sample *sample)
{
    const struct format_field *field = sample->event->owner;
    *(uint64_t *)value = record_number(sample->record, field->offset, field->size);
}

static void ignore_note(void *state, const struct task_note *note)
{
}

static void ignore_loss(void *state, uint64_t count)
{
}

unsigned tracefs_try_file_offsets(const struct tracefs *tracefs)
{
    g_autoptr(Undo) undo = undo_begin(tracefs, -1, NULL);
    uintptr_t base = 0;
    uint64_t value = 0;

    dl_iterate_phdr(find_own_base, &base);
    if (!undo)
        return 0;
    const char *group = undo_run_name(undo);
    g_autofree char *definition =
        g_strdup_printf("p:%s/trial /proc/self/exe:%#" PRIxPTR " value=@+%d:x64", group,
                        (uintptr_t)trial_function - base, TRIAL_OFFSET);
    bool is_defined = probe_note_event(undo, PROBE_USER, group, "trial", NULL) &&
                      probe_define(tracefs, PROBE_USER, definition, NULL);
    g_autoptr(EventFormat) format =
        is_defined ? event_format_read(tracefs, group, "trial", NULL) : NULL;
    if (!format)
        return 0;

    struct sampled_event event = {"", format->id, .owner = format->fields->data};
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    g_ptr_array_add(events, &event);
    g_autoptr(Sampler) sampler =
        sampler_open(&(struct sampler_options){getpid(), .ring_bytes = 4096}, events, NULL);
    if (!sampler)
        return 0;
    trial_function();
    sampler_stop(sampler);
    sampler_drain(sampler, &(struct sample_sink){take_value, ignore_note, ignore_loss, &value});
    /* The two places are in the ELF header, differ, and are not 0. */
    for (unsigned times = 1; times <= 2 && value; times++) {
        if (memcmp(&value, (const char *)base + (size_t)times * TRIAL_OFFSET, sizeof(value)) == 0)
            return times;
    }
    return 0;
}
