#include "worker/targets/handover_dir.h"

#include <sys/stat.h>

#include "common/file.h"
#include "proto/run_dir.h"

bool handover_dir_open(HandoverDir *handover, const char *parent, GError **error)
{
    g_autofree char *absolute = g_canonicalize_filename(parent, NULL);
    g_autofree char *root = g_build_filename(absolute, ".capture-XXXXXX", NULL);
    if (!g_mkdtemp(root))
        return fail_errno(error, "cannot write in %s", absolute);
    handover->root = g_steal_pointer(&root);
    handover->session = g_uuid_string_random();
    g_autofree char *inner = g_build_filename(handover->root, handover->session, NULL);
    handover->trace = g_build_filename(inner, HANDOVER_HOST_NAME TRACE_SUFFIX, NULL);
    return (chmod(handover->root, 0711) == 0 && mkdir(inner, 0700) == 0 &&
            chmod(inner, 0777) == 0) ||
           fail_errno(error, "cannot write in %s", absolute);
}

void handover_dir_clear(HandoverDir *handover)
{
    if (handover->root)
        file_remove_tree(handover->root);
    g_free(handover->root);
    g_free(handover->session);
    g_free(handover->trace);
    *handover = (HandoverDir){0};
}
