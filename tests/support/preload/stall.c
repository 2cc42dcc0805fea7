/* An LD_PRELOAD library that makes a disk or /proc slow. tests/support/stalls.py sets it up. */
#include <dirent.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REPLACEMENT __attribute__((visibility("default")))

static void stall(const char *variable)
{
    const char *ms = getenv(variable);
    if (ms)
        usleep(strtol(ms, NULL, 10) * 1000);
}

REPLACEMENT int fsync(int fd)
{
    stall("STALL_SYNC_MS");
    return (int)syscall(SYS_fsync, fd);
}

REPLACEMENT int fdatasync(int fildes)
{
    stall("STALL_SYNC_MS");
    return (int)syscall(SYS_fdatasync, fildes);
}

REPLACEMENT DIR *opendir(const char *name)
{
    DIR *(*real)(const char *) = dlsym(RTLD_NEXT, "opendir");
    if (strcmp(name, "/proc") == 0)
        stall("STALL_PROC_MS");
    return real(name);
}
