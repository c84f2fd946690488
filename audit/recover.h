/* Seals the runs that a crash left unfinished. */
#pragma once

#include "audit/store.h"

/* Safe beside live runs and other callers. A spool that cannot be read is noted, and stays. */
must_check int recover_runs(struct store *store);
