/* Where the user's files and remit's own state are. Paths are as named: links are not resolved. */
#pragma once

#include <limits.h>

#include "base/diag.h"

/* $HOME, else the password database's entry. */
must_check int home_directory(char ret[PATH_MAX], struct diag *diag);

/* $REMIT_HOME, else the default. Creates nothing. */
must_check int state_directory(char ret[PATH_MAX], struct diag *diag);

/* $XDG_STATE_HOME/remit, else ~/.local/state/remit. */
must_check int state_default_directory(char ret[PATH_MAX], struct diag *diag);
