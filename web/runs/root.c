#include "web/runs/root.h"

#include <errno.h>
#include <sys/stat.h>

#include "merge/inputs/stages.h"
#include "net/clock.h"
#include "proto/run_dir.h"

bool root_open(Root *root, const char *path, GError **error)
{
    if (!(root->path = realpath(path, NULL)))
        return fail(error, "cannot open %s: %s; give a run, a log directory or a folder of traces",
                    path, g_strerror(errno));
    root->folder = g_file_test(root->path, G_FILE_TEST_IS_DIR) ? g_strdup(root->path)
                                                               : g_path_get_dirname(root->path);
    return true;
}

void root_clear(Root *root)
{
    g_free(root->path);
    g_free(root->folder);
}

bool root_holds(const Root *root, const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    size_t length = strlen(root->folder);
    return real && g_str_has_prefix(real, root->folder) &&
           (!real[length] || real[length] == '/' || length == strlen("/"));
}

char *root_find_run(const Root *root, const char *run, GError **error)
{
    if (g_str_equal(run, ROOT_RUN))
        return g_strdup(root->path);
    g_autofree char *below = g_uri_unescape_string(run, NULL);
    g_autofree char *path = below ? g_build_filename(root->path, below, NULL) : NULL;
    /* One message for both, which says nothing of what exists outside. */
    if (path && root_holds(root, path) && g_file_test(path, G_FILE_TEST_IS_DIR))
        return g_steal_pointer(&path);
    fail(error, "there is no run '%s' in %s; choose one from the list of runs", run, root->path);
    return NULL;
}

bool root_check_inside(const Root *root, const char *path, GError **error)
{
    return !path || root_holds(root, path) || !g_file_test(path, G_FILE_TEST_EXISTS) ||
           fail(error,
                "%s is a link that leads out of %s, so it is not served; copy the file, or view a "
                "folder that holds both",
                path, root->folder);
}

static bool check_input(const Root *root, const Input *input, GError **error)
{
    g_autofree char *home = inputs_home_of(input->trace_path ?: input->summary_path);
    g_autofree char *manifest = run_dir_manifest(home);
    return root_check_inside(root, input->trace_path, error) &&
           root_check_inside(root, input->summary_path, error) &&
           root_check_inside(root, manifest, error);
}

Inputs *root_find_inputs(const Root *root, const char *run, GError **error)
{
    g_autofree char *path = root_find_run(root, run, error);
    if (!path)
        return NULL;
    g_autoptr(Inputs) inputs = inputs_find(&path, 1, NULL);
    if (!inputs) {
        fail(error, "%s has no trace to read; the terminal of `podprof view` says why", path);
        return NULL;
    }
    VEC_EACH(input, &inputs->items) {
        if (!check_input(root, input, error))
            return NULL;
    }
    return g_steal_pointer(&inputs);
}

int64_t file_changed_ns(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0
               ? status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec
               : 0;
}
