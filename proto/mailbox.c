#include "proto/mailbox.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

static char *folder_of(const char *job_dir, int64_t pid)
{
    return g_strdup_printf("%s/for-%" PRId64, job_dir, pid);
}

static void print_all(const char *folder, FILE *log)
{
    g_autoptr(GPtrArray) names = file_list(folder, LIST_ALL);
    for (size_t i = 0; i < names->len; i++) {
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL), *text = NULL;
        if (g_file_get_contents(path, &text, NULL, NULL) && unlink(path) == 0)
            fputs(text, log);
    }
}

void mailbox_open(const char *job_dir)
{
    g_autofree char *folder = folder_of(job_dir, getpid());
    mkdir(folder, 0700);
}

void mailbox_print(const char *job_dir, FILE *log)
{
    g_autofree char *folder = folder_of(job_dir, getpid());
    print_all(folder, log);
}

void mailbox_close(const char *job_dir, FILE *log)
{
    g_autofree char *folder = folder_of(job_dir, getpid());
    g_autofree char *closed = g_strconcat(folder, "-closed", NULL);
    if (rename(folder, closed) == 0)
        print_all(closed, log);
    rmdir(closed);
}

bool mailbox_deliver(const char *job_dir, int64_t pid, int64_t id, const char *text)
{
    g_autofree char *folder = folder_of(job_dir, pid),
                    *draft = g_build_filename(job_dir, "notice", NULL);
    g_autofree char *path = g_strdup_printf("%s/%" PRId64, folder, id);
    return g_file_test(folder, G_FILE_TEST_IS_DIR) &&
           g_file_set_contents_full(draft, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL) &&
           rename(draft, path) == 0;
}
