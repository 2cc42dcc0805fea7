#include "merge/pod/pod.h"

Pod *pod_build(G_GNUC_UNUSED Inputs *inputs, G_GNUC_UNUSED unsigned threads, GError **error)
{
    fail(error, "the pod model is not built yet");
    return NULL;
}

void pod_free(Pod *pod)
{
    g_free(pod);
}
