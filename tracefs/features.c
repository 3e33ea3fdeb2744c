/*
 * Detects the running kernel's features from its README or by trying them. Version numbers are no
 * guide, because stable kernels get backports.
 */
#include "kernel/sampler.h"
#include "tracefs/event_format.h"
#include "tracefs_private.h"

#include <link.h>

enum { TRIAL_OFFSET = 16 };

struct kernel_features tracefs_features(const struct tracefs *tracefs)
{
    g_autofree char *readme = tracefs_read(tracefs, "README", NULL);
    return (struct kernel_features){.has_user_access = !readme || strstr(readme, "ustring"),
                                    .has_constants = !readme || strstr(readme, "\\imm-value"),
                                    .file_offset_factor = 1};
}

static __attribute__((noinline)) void trial_function(void)
{
    __asm__ volatile("nop");
}

/* Finds the address that corresponds to offset 0 of this program's file, from its code segment. */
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

struct trial {
    struct event_format *format;
    GByteArray *record;
    const char *base; /* the address of this program's file in memory */
};

static void clear_trial(struct trial *trial)
{
    event_format_free(trial->format);
    g_clear_pointer(&trial->record, g_byte_array_unref);
}

static void keep_record(void *record, const struct sample *sample)
{
    g_byte_array_append(record, sample->record.data, sample->record.size);
}

/* Records one hit of a uprobe with these arguments, in this process. */
static bool run_trial(const struct tracefs *tracefs, const char *arguments, struct trial *trial)
{
    g_autoptr(Undo) undo = undo_begin(tracefs, -1, NULL);
    if (!undo)
        return false;
    dl_iterate_phdr(find_own_base, &trial->base);
    const char *group = undo_run_name(undo);
    g_autofree char *definition =
        g_strdup_printf("p:%s/trial /proc/self/exe:%#" PRIxPTR " %s", group,
                        (uintptr_t)trial_function - (uintptr_t)trial->base, arguments);
    if (probe_note_event(undo, PROBE_USER, group, "trial", NULL) &&
        probe_define(tracefs, PROBE_USER, definition, NULL))
        trial->format = event_format_read(tracefs, group, "trial", NULL);
    if (!trial->format)
        return false;

    struct sampled_event event = {.name = "", .id = trial->format->id};
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    g_autoptr(GArray) self = g_array_append_vals(ARRAY_OF(int), &(int){getpid()}, 1);
    g_ptr_array_add(events, &event);
    g_autoptr(Sampler) sampler = sampler_open(
        &(struct sampler_options){.pids = self, .pid = getpid(), .ring_size = {.chosen = 4096}},
        events, NULL);
    if (!sampler)
        return false;
    trial_function();
    sampler_stop(sampler);
    trial->record = g_byte_array_new();
    sampler_finish(sampler, &(struct sample_sink){.sample = keep_record, .state = trial->record});
    return trial->record->len;
}

static struct bytes record_of(const struct trial *trial)
{
    return (struct bytes){.data = trial->record->data, .size = trial->record->len};
}

unsigned tracefs_try_file_offsets(const struct tracefs *tracefs)
{
    __attribute__((cleanup(clear_trial))) struct trial trial = {0};
    g_autofree char *argument = g_strdup_printf("value=@+%d:x64", TRIAL_OFFSET);
    if (!run_trial(tracefs, argument, &trial))
        return 0;
    uint64_t value = bytes_number(record_of(&trial),
                                  event_format_field(trial.format, "value")->offset, sizeof(value));
    /* Both candidate offsets are in the ELF header, and hold different values that are not 0. */
    for (unsigned times = 1; times <= 2 && value; times++) {
        if (memcmp(&value, trial.base + (size_t)times * TRIAL_OFFSET, sizeof(value)) == 0)
            return times;
    }
    return 0;
}

/* Kprobes and uprobes share the kernel's fetch code, so a uprobe answers for both. */
bool tracefs_try_broken_chain(const struct tracefs *tracefs)
{
    __attribute__((cleanup(clear_trial))) struct trial trial = {0};
    return run_trial(tracefs, "broken=+0(+0(\\0)):string unreadable=+0(\\0):string room=$comm",
                     &trial) &&
           record_stated_length(record_of(&trial), event_format_field(trial.format, "broken")) >
               0 &&
           !record_stated_length(record_of(&trial), event_format_field(trial.format, "unreadable"));
}
