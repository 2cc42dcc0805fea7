#include "common/mapping.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

typedef struct {
    char *path;
    GBytes *file;
    const char *start;
    size_t size;
    bool faulted;
} Mapping;

/* The handler may take the lock, since no thread reads a mapping while it holds it. */
static GMutex lock;
static GSList *mappings;
static GHashTable *shortened_paths;
static struct sigaction earlier_action;

static void on_bus_error(int number, siginfo_t *info, G_GNUC_UNUSED void *context)
{
    char *address = info->si_addr, *page = address - (uintptr_t)address % getpagesize();
    bool mended = false;
    g_mutex_lock(&lock);
    for (GSList *link = mappings; link && info->si_code == BUS_ADRERR; link = link->next) {
        Mapping *mapping = link->data;
        if (address < mapping->start || address >= mapping->start + mapping->size)
            continue;
        mapping->faulted = true;
        mended = mmap(page, mapping->start + mapping->size - page, PROT_READ,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
    }
    g_mutex_unlock(&lock);
    if (!mended) {
        sigaction(number, &earlier_action, NULL);
        raise(number);
    }
}

/* What is cut from the last page reads as zeros without a fault. */
static bool was_shortened(const Mapping *mapping)
{
    struct stat status;
    return mapping->faulted ||
           (stat(mapping->path, &status) == 0 && (size_t)status.st_size < mapping->size);
}

static void close_mapping(void *data)
{
    Mapping *mapping = data;
    bool shortened = was_shortened(mapping);
    g_mutex_lock(&lock);
    mappings = g_slist_remove(mappings, mapping);
    if (shortened)
        g_hash_table_add(shortened_paths, g_steal_pointer(&mapping->path));
    g_mutex_unlock(&lock);
    g_bytes_unref(mapping->file);
    g_free(mapping->path);
    g_free(mapping);
}

GBytes *mapping_open(const char *path, GError **error)
{
    GBytes *file = file_map(path, error);
    if (!file)
        return NULL;
    Mapping *mapping = g_new(Mapping, 1);
    *mapping =
        (Mapping){g_strdup(path), file, g_bytes_get_data(file, NULL), g_bytes_get_size(file)};
    g_mutex_lock(&lock);
    if (!shortened_paths) {
        shortened_paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO};
        sigaction(SIGBUS, &action, &earlier_action);
    }
    mappings = g_slist_prepend(mappings, mapping);
    g_mutex_unlock(&lock);
    return g_bytes_new_with_free_func(mapping->start, mapping->size, close_mapping, mapping);
}

void mapping_release(GBytes *file, size_t size)
{
    const void *start = g_bytes_get_data(file, NULL);
    bool is_mapped = false;
    g_mutex_lock(&lock);
    for (GSList *link = mappings; link && !is_mapped; link = link->next)
        is_mapped = ((Mapping *)link->data)->start == start;
    g_mutex_unlock(&lock);
    if (is_mapped)
        madvise((void *)start, size - size % getpagesize(), MADV_DONTNEED);
}

bool mapping_check(const char *path, GError **error)
{
    g_mutex_lock(&lock);
    bool shortened = shortened_paths && g_hash_table_contains(shortened_paths, path);
    for (GSList *link = mappings; link && !shortened; link = link->next)
        shortened = g_str_equal(((Mapping *)link->data)->path, path) && was_shortened(link->data);
    g_mutex_unlock(&lock);
    return !shortened || fail(error,
                              "%s: it was truncated while it was read, or its disk failed; try "
                              "again once its writer has finished",
                              path);
}
