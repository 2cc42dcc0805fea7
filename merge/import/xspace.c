/* .xplane.pb: one serialized XSpace, which is read in place. */
#include "merge/import/importer.h"
#include "proto/run_dir.h"

static GBytes *read_xspace(GBytes *file, G_GNUC_UNUSED GError **error)
{
    return g_bytes_ref(file);
}

const Importer xspace_importer = {
    .suffixes = (const char *const[]){TRACE_SUFFIX, NULL},
    .read_xspace = read_xspace,
};
