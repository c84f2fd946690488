/* The files that --ask-command names. An agent that could rewrite one would approve itself. */
#pragma once

#include <stddef.h>

#include "base/cleanup.h"

struct answerer_files {
    char **paths;
    size_t count;
    size_t capacity;
};

/* Takes each word of COMMAND that is a file here or on PATH. RET starts as { 0 }. */
must_check int answerer_files_find(const char *command, const char *home,
                                   struct answerer_files *ret);
void answerer_files_free(struct answerer_files *files);
