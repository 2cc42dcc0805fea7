#include "cli/run/environment.h"

#include "proto/beats.h"

void environment_prepare(const JobDir *dir)
{
    const char *theirs = g_getenv("PYTHONPATH");
    g_autofree char *agent = g_build_filename(dir->path, AGENT_FOLDER, NULL);
    g_autofree char *path = g_strjoin(":", agent, theirs && *theirs ? theirs : NULL, NULL);
    g_setenv("PYTHONPATH", path, TRUE);
    g_setenv(JOB_DIR_VARIABLE, dir->path, TRUE);

    g_autofree char *config = g_build_filename(agent, "kineto.conf", NULL);
    g_setenv("KINETO_USE_DAEMON", "1", TRUE);
    g_setenv("KINETO_IPC_SOCKET_DIR", dir->path, TRUE);
    g_setenv("KINETO_ONDEMAND_TRACE_DIR", dir->path, TRUE);
    g_setenv("KINETO_CONFIG", config, FALSE);
    /* Otherwise it writes to the job's log at each poll that finds no worker. */
    g_setenv("KINETO_LOG_LEVEL", "6", FALSE);
}
