/* The side of `remit run` that answers libremit; see lib/protocol.h. */
#pragma once

#include "cli/run/options.h"
#include "lib/protocol.h"

enum {
    OPTION_LIBRARY_CHANNEL = 0x1000,
    OPTION_LIBRARY_VERSION,
    OPTION_LIBRARY_ORIGIN,
    OPTION_LIBRARY_DIRECTORY,
    OPTION_LIBRARY_BIND,
};

/* clang-format off */
#define LIBRARY_OPTIONS                                                       \
    { LIBRARY_CHANNEL, required_argument, NULL, OPTION_LIBRARY_CHANNEL },     \
    { LIBRARY_VERSION, required_argument, NULL, OPTION_LIBRARY_VERSION },     \
    { LIBRARY_ORIGIN, required_argument, NULL, OPTION_LIBRARY_ORIGIN },       \
    { LIBRARY_DIRECTORY, required_argument, NULL, OPTION_LIBRARY_DIRECTORY }, \
    { LIBRARY_BIND, no_argument, NULL, OPTION_LIBRARY_BIND }
/* clang-format on */

/* Takes one of those, as getopt_long returned it. */
must_check int library_take(struct run_options *options, int option, struct diag *diag);

/* True if the library wants the policy bound, and no run. */
bool library_binds(void);
must_check int library_send_policy(const struct run_options *options, struct diag *diag);

/* Returns the status to exit with, for R, a status or an error; and tells the library, if any. */
int library_finish(const struct run_options *options, int r, struct diag *diag);
