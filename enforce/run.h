/* Runs a command inside a policy. */
#pragma once

#include "base/diag.h"

struct run_options {
    char *const *argv;
    const char *const *policies;
    size_t policy_count;
    const char *const *settings;
    size_t setting_count;
    const char *workspace; /* NULL: the current directory. */
    const int *kept_fds;   /* Passed on to the command, beside the standard three. */
    size_t kept_fd_count;
    bool quiet;
};

/*
 * Returns the status to exit with. The calling process becomes the run's supervisor: it must have
 * one thread, loses its other descriptors and is left with its signals blocked.
 */
int run_command(const struct run_options *options, struct diag *diag);
