/* A policy's text in the usual layout. Only the space between tokens changes. */
#pragma once

#include "policy-lang/report.h"

/* Appends SOURCE, formatted, to OUT. -EINVAL: it has syntax errors, which go to DIAG. */
must_check int format_source(const struct source *source, struct buf *out, struct diag *diag);
