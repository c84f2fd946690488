/* Keeps a case's writes inside its scratch folder. */
#pragma once

#include <stdbool.h>

#include "base/cleanup.h"

struct confinement {
    const char *root;
    bool for_lsm; /* That engine makes a cgroup and pins its programs. The policy keeps the case
                     out. */
};

/* From here on, this process and its children can change only what is beneath the root. */
must_check int confine_writes(const struct confinement *confinement);

/* 0 if confine_writes can work on this kernel. */
must_check int confine_probe(void);
