/* Where remit's helper programs are. */
#pragma once

#include <limits.h>

#include "base/diag.h"

/* PROGRAM is "remit-NAME". It is found from the running program, so an installation can be moved.
 */
must_check int helper_path(const char *program, char ret[PATH_MAX], struct diag *diag);
