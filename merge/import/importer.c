#include "merge/import/importer.h"

#include <string.h>
#include <xxhash.h>

#include "common/file.h"
#include "common/mapping.h"
#include "merge/import/unpack.h"

#define IMPORTER_ADDRESS(name) &name##_importer,
static const Importer *const importers[] = {IMPORTERS(IMPORTER_ADDRESS)};

static TraceEnding ending_for(const Importer *importer, const char *file_name)
{
    TraceEnding ending = {0};
    for (const char *const *suffix = importer->suffixes; *suffix; suffix++) {
        if (g_str_has_suffix(file_name, *suffix))
            ending.length = MAX(ending.length, strlen(*suffix));
    }
    if (!ending.length && importer->shared_suffix &&
        g_str_has_suffix(file_name, importer->shared_suffix))
        ending = (TraceEnding){strlen(importer->shared_suffix), true};
    if (ending.length && importer->stamp_length) {
        g_autofree char *stem = g_strndup(file_name, strlen(file_name) - ending.length);
        ending.length += importer->stamp_length(stem);
    }
    return ending;
}

TraceEnding importers_ending(const char *file_name)
{
    TraceEnding ending = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(importers) && !ending.length; i++)
        ending = ending_for(importers[i], file_name);
    return ending;
}

static const Importer *importer_of(GBytes *file)
{
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(importers) && !importers[i]->recognizes(file))
        i++;
    return importers[i];
}

bool importers_recognize_shared(const char *path)
{
    g_autoptr(GBytes) file = mapping_open(path, NULL);
    return file && importer_of(file)->shared_suffix;
}

bool importers_identify(const char *path, TraceIdentity *identity)
{
    g_autoptr(GBytes) file = mapping_open(path, NULL);
    const Importer *importer = file ? importer_of(file) : NULL;
    if (!importer || !importer->identify)
        return false;
    *identity = importer->identify(file);
    return true;
}

GBytes *importers_open(const char *path, GError **error)
{
    g_autoptr(GBytes) file = mapping_open(path, error);
    unsigned max_gib = file ? importer_of(file)->max_gib : 0;
    if (max_gib && g_bytes_get_size(file) > (size_t)max_gib << 30) {
        fail(error, "%s: it is past the limit of %u GiB; capture a shorter window", path, max_gib);
        return NULL;
    }
    if (!file || importer_of(file)->streams)
        return g_steal_pointer(&file);
    GBytes *plain = unpack_whole(file, error);
    if (!plain)
        g_prefix_error(error, "%s: ", path);
    return plain;
}

uint64_t importers_checksum(GBytes *trace)
{
    enum { PIECE_BYTES = 4 << 20 };
    if (!importer_of(trace)->streams)
        return file_checksum(trace);
    size_t size;
    const char *bytes = g_bytes_get_data(trace, &size);
    XXH3_state_t *state = XXH3_createState();
    XXH3_64bits_reset(state);
    for (size_t done = 0; done < size; done += PIECE_BYTES) {
        XXH3_64bits_update(state, bytes + done, MIN(size - done, PIECE_BYTES));
        mapping_release(trace, MIN(size, done + PIECE_BYTES));
    }
    uint64_t checksum = XXH3_64bits_digest(state);
    XXH3_freeState(state);
    return checksum;
}

GBytes *importers_read_xspace(GBytes *file, GError **error)
{
    return importer_of(file)->read_xspace(file, error);
}
