/* The checkers behind `vet`. */
#pragma once

#include "compiler/policy.h"

struct vet_request {
    const struct policy *policy;
    const char *path;          /* Where the file would stand: absolute and resolved. */
    const struct buf *current; /* What stands there now; empty if nothing does. */
    const struct buf *proposed;
};

/* True if the proposed bytes may be installed. Otherwise REASON says why not, in a phrase. */
bool vet_accepts(enum vet_checker checker, const struct vet_request *request, struct buf *reason);
