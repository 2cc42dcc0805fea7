#include "tests/support/testing.h"

#include "common/arena.h"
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

int arena_setup(void **state)
{
    *state = arena_new();
    return 0;
}

int arena_teardown(void **state)
{
    arena_free(*state);
    return 0;
}
