#include "proto/run_dir.h"

#include "proto/json/json.h"

char *run_dir_parent(const char *logdir)
{
    return g_build_filename(logdir, RUN_PARENT_SUFFIX, NULL);
}

char *run_dir_results(const char *run_dir)
{
    return g_build_filename(run_dir, "podprof", NULL);
}

char *run_dir_manifest(const char *run_dir)
{
    return g_build_filename(run_dir, "podprof", "manifest.json", NULL);
}

char *run_dir_trace(const char *run_dir, const char *trace_name,
                    Podprof__TraceRecord__Format format)
{
    bool is_kineto = format == PODPROF__TRACE_RECORD__FORMAT__KINETO;
    return g_strconcat(run_dir, "/", trace_name, is_kineto ? ".pt.trace.json.gz" : TRACE_SUFFIX,
                       NULL);
}

char *run_dir_summary(const char *run_dir, const char *trace_name)
{
    return g_strconcat(run_dir, RUN_SUMMARIES_SUFFIX "/", trace_name, SUMMARY_SUFFIX, NULL);
}

Podprof__Manifest *manifest_load(Arena *arena, const char *run_dir, GError **error)
{
    g_autofree char *path = run_dir_manifest(run_dir);
    Podprof__Manifest *manifest =
        json_load_message(arena, &podprof__manifest__descriptor, path, error);
    if (manifest && (manifest->format == 0 || manifest->format > MANIFEST_FORMAT)) {
        fail(error, "%s has format %u, and this podprof reads format %d; use a newer podprof", path,
             manifest->format, MANIFEST_FORMAT);
        return NULL;
    }
    return manifest;
}

bool manifest_save(const Podprof__Manifest *manifest, const char *run_dir, GError **error)
{
    g_autofree char *path = run_dir_manifest(run_dir);
    return json_save_message(path, manifest, JSON_OWN, error);
}
