#include "tests/support/testing.h"

#include "common/file.h"

ScratchDir *scratch_dir_new(void)
{
    char *path = g_dir_make_tmp("podprof-test-XXXXXX", NULL);
    assert_non_null(path);
    return path;
}

void scratch_dir_free(ScratchDir *path)
{
    file_remove_tree(path);
    g_free(path);
}
