/* cmocka, after the headers that it needs, and a scratch directory for a test to work in. */
#pragma once

#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

/* Makes an empty directory the current one. The test's state is its canonical name. */
static inline int scratch_enter(void **state)
{
    const char *top = getenv("TMPDIR");
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/remit-test-XXXXXX", top && *top ? top : "/tmp");
    if (!mkdtemp(path) || chdir(path) < 0)
        return -1;
    *state = getcwd(NULL, 0);
    return *state ? 0 : -1;
}

static inline int scratch_remove_one(const char *path, const struct stat *status, int type,
                                     struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

static inline int scratch_leave(void **state)
{
    int r = chdir("/") < 0 ? -1 : nftw(*state, scratch_remove_one, 16, FTW_DEPTH | FTW_PHYS);

    free(*state);
    return r;
}

#define scratch_test(function) \
    cmocka_unit_test_setup_teardown(function, scratch_enter, scratch_leave)
