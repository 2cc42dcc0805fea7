#include "merge/import/importer.h"

#include <string.h>

#define IMPORTER_ADDRESS(name) &name##_importer,
static const Importer *const importers[] = {IMPORTERS(IMPORTER_ADDRESS)};

size_t importers_suffix_length(const char *file_name)
{
    size_t longest = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(importers); i++) {
        for (const char *const *suffix = importers[i]->suffixes; *suffix; suffix++) {
            if (g_str_has_suffix(file_name, *suffix))
                longest = MAX(longest, strlen(*suffix));
        }
    }
    return longest;
}

GBytes *importers_read_xspace(GBytes *file, GError **error)
{
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(importers) && !importers[i]->recognizes(file))
        i++;
    return importers[i]->read_xspace(file, error);
}
