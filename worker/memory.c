#include "worker/memory.h"

#include <glib.h>
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

static int unmap_code(struct dl_phdr_info *object, G_GNUC_UNUSED size_t size,
                      G_GNUC_UNUSED void *context)
{
    uintptr_t page = sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        /* Whole pages only, as a neighbouring segment may hold data that has changed. */
        uintptr_t address = object->dlpi_addr + segment->p_vaddr;
        uintptr_t start = (address + page - 1) & -page, end = (address + segment->p_filesz) & -page;
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) && start < end)
            madvise((void *)start, end - start, MADV_DONTNEED);
    }
    return 0;
}

void memory_give_back(void)
{
    malloc_trim(0);
    dl_iterate_phdr(unmap_code, NULL);
}
