/* What the unit tests share: a folder to work in, random bytes, and checks of errors. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

#include <unistd.h>

static GError *error;
static char *scratch;

#define assert_fails(succeeded, code)                                                                        \
    do {                                                                                                     \
        g_assert_false(succeeded);                                                                           \
        g_assert_error(error, FERRY_ERROR, code);                                                            \
        g_clear_error(&error);                                                                               \
    } while (0)

#define assert_works(succeeded)                                                                              \
    do {                                                                                                     \
        bool worked = (succeeded);                                                                           \
        g_assert_no_error(error);                                                                            \
        g_assert_true(worked);                                                                               \
    } while (0)

static inline unsigned pick(size_t count)
{
    return (unsigned)g_test_rand_int_range(0, (int)count);
}

static inline GBytes *bytes_of_size(size_t size)
{
    uint8_t *data = g_malloc(size);

    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)g_test_rand_int();
    return g_bytes_new_take(data, size);
}

static inline void enter_empty_folder(void)
{
    g_autofree char *path = g_build_filename(scratch, "XXXXXX", NULL);

    g_assert_nonnull(g_mkdtemp(path));
    g_assert_cmpint(chdir(path), ==, 0);
}

static inline void run_shell(const char *command)
{
    const char *words[] = {"sh", "-ec", command, NULL};
    int status = -1;

    g_assert_true(
        g_spawn_sync(NULL, (char **)words, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, &status, NULL));
    g_assert_cmpint(status, ==, 0);
}

static inline int run_tests_in_scratch(void)
{
    scratch = g_dir_make_tmp(NULL, NULL);
    g_assert_nonnull(scratch);
    g_setenv("SCRATCH", scratch, true);

    int status = g_test_run();
    run_shell("cd /; rm -r \"$SCRATCH\"");
    return status;
}
