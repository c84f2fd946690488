/* The difference between two texts, line by line. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

struct text_diff {
    struct buf hunks; /* In the unified format, without file names. Inert, apart from tabs. */
    size_t added, removed;
    size_t lines_omitted; /* Of HUNKS, past DIFF_LINES_MAX. */
    size_t lines_cut;     /* At DIFF_LINE_MAX. */
    bool coarse;          /* Right, but not the shortest. */
    bool hidden;          /* An added line has characters that had to be escaped. */
};

/* RET starts zeroed; free its HUNKS in any case. -ENOMEM. */
must_check int text_diff(const struct buf *before, const struct buf *after, struct text_diff *ret);
