/* The value of $GIT_DIR. */
#pragma once

#include <limits.h>

#include "base/cleanup.h"

/* WORKSPACE/.git; or, if that is a linked worktree's, the .git directory that it shares. */
must_check int git_dir_find(const char *workspace, char ret[PATH_MAX]);
