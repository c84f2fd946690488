/* Mounts files over others, in a run's own mount namespace and nowhere else. Needs root. */
#pragma once

#include <stddef.h>

#include "base/cleanup.h"
#include "ebpf/bounds.h"

struct mounts {
    int namespace; /* Negative if the run has none. */
    int slots[COVERS_MAX];
};

void mounts_init(struct mounts *mounts, int namespace);

/*
 * Empties SLOT. Then, unless TARGET is negative, puts a read-only copy of CONTENTS there, mounted
 * over that regular file.
 */
must_check int mounts_replace(struct mounts *mounts, size_t slot, int target, int contents);
