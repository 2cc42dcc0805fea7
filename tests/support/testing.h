/* cmocka, and what most suites need beside it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* The project's fail() sets a GError; tests call fail_msg(). */
#undef fail
#undef fail_msg
#define fail_msg(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))
#include "common/error.h"

#define TEST(name) static void name(G_GNUC_UNUSED void **state)

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        if (!strstr(text, part))                                                                   \
            fail_msg("\"%s\" is not in \"%s\"", part, text);                                       \
    } while (0)

/* A new directory that is removed, with all in it, when the variable goes out of scope:
 * g_autoptr(ScratchDir) dir = scratch_dir_new(); */
typedef char ScratchDir;
ScratchDir *scratch_dir_new(void);
void scratch_dir_free(ScratchDir *path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ScratchDir, scratch_dir_free)

/* cmocka's setup and teardown for a test whose state is an Arena. */
int arena_setup(void **state);
int arena_teardown(void **state);
#define ARENA_TEST(name) cmocka_unit_test_setup_teardown(name, arena_setup, arena_teardown)
