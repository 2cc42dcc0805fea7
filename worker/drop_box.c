#include "worker/drop_box.h"

#include <sys/stat.h>

#include "common/file.h"
#include "proto/run_dir.h"

bool drop_box_open(DropBox *box, const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *absolute = g_canonicalize_filename(parent, NULL);
    g_autofree char *root = g_build_filename(absolute, ".capture-XXXXXX", NULL);
    if (!g_mkdtemp(root))
        return fail_errno(error, "cannot write in %s", absolute);
    box->root = g_steal_pointer(&root);
    box->session = g_uuid_string_random();
    g_autofree char *inner = g_build_filename(box->root, box->session, NULL);
    box->trace = g_build_filename(inner, DROP_BOX_HOST_NAME TRACE_SUFFIX, NULL);
    return (chmod(box->root, 0711) == 0 && mkdir(inner, 0700) == 0 && chmod(inner, 0777) == 0) ||
           fail_errno(error, "cannot write in %s", absolute);
}

void drop_box_clear(DropBox *box)
{
    if (box->root)
        file_remove_tree(box->root);
    g_free(box->root);
    g_free(box->session);
    g_free(box->trace);
    *box = (DropBox){0};
}
