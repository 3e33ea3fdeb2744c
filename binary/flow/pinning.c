/*
 * Keeping a file usable through a long run, during which someone may rewrite it.
 *
 * libelf maps a file, so a shorter one makes reads die of SIGBUS, and a new one changes what has
 * been parsed. A private copy put at the same address avoids both. A file too large for that is
 * watched instead.
 */
#include "binary/elf_file.h"

#include <signal.h>
#include <sys/mman.h>

enum { MOST_COPIED_BYTES = 64 << 20 };

static size_t page_size;

/*
 * Maps zeros over a page that a truncated file has lost. The reader's result is later discarded,
 * because the file has changed.
 */
static void replace_missing_page(int number, siginfo_t *fault, void *context)
{
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_size;
    if (fault->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED) {
        signal(SIGBUS, SIG_DFL);
        raise(SIGBUS);
    }
}

bool elf_file_has_changed(const struct elf_file *file)
{
    struct stat now;
    if (!file->elf || file->is_copied || file->fd < 0 || fstat(file->fd, &now) != 0)
        return false;
    return now.st_size != file->status.st_size ||
           now.st_mtim.tv_sec != file->status.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != file->status.st_mtim.tv_nsec;
}

void elf_file_pin(struct elf_file *file)
{
    size_t size = 0;
    char *mapped = file->elf && !file->is_copied ? elf_rawfile(file->elf, &size) : NULL;

    page_size = sysconf(_SC_PAGESIZE);
    sigaction(SIGBUS,
              &(struct sigaction){.sa_sigaction = replace_missing_page, .sa_flags = SA_SIGINFO},
              NULL);
    /* An unpacked module is in the heap, and needs nothing. */
    if (!mapped || (uintptr_t)mapped % page_size || size != (size_t)file->status.st_size ||
        size > MOST_COPIED_BYTES)
        return;
    void *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (copy == MAP_FAILED)
        return;
    memcpy(copy, mapped, size);
    file->is_copied = !elf_file_has_changed(file) &&
                      mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, mapped) != MAP_FAILED;
    if (!file->is_copied)
        munmap(copy, size);
}
