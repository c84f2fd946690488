/* Everything that is settled before a run's processes start. */
#pragma once

#include <limits.h>
#include <signal.h>

#include "audit/spool.h"
#include "compiler/policy.h"
#include "enforce/kernel.h"
#include "enforce/run.h"

struct launch {
    const struct run_options *options;
    struct kernel kernel;
    struct policy *policy;
    struct spool *spool;
    char **environment;
    int *inherited; /* The descriptors that the command starts with. */
    size_t inherited_count;
    sigset_t signal_mask; /* The one that remit was started with. */
    char workspace[PATH_MAX];
    char state_dir[PATH_MAX];
    char tmpdir[PATH_MAX]; /* Empty until it has been made. */
};

/* Ends with the run's first record, and all signals blocked. Free LAUNCH even on failure. */
must_check int launch_prepare(const struct run_options *options, struct launch *launch,
                              struct diag *diag);
void launch_free(struct launch *launch);

/* Once the agent's tree is dead. */
void launch_remove_tmpdir(const struct launch *launch, struct diag *diag);

/* The run's last record. DETAIL may be NULL. */
int launch_record_end(const struct launch *launch, int status, const char *detail,
                      struct diag *diag);
