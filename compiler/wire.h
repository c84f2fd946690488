/* The numbers and strings that bundles are made of. Numbers are little-endian. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

void wire_add_number(struct buf *out, size_t value, size_t width);

/* A 32-bit length that counts the closing NUL, then the bytes. NULL is length 0. */
void wire_add_string(struct buf *out, const char *text);

/* The one place that steps through untrusted bytes. A failure sticks, and later reads give 0. */
struct reader {
    const unsigned char *at;
    size_t remaining;
    bool failed;
};

/* Fails the reader unless CONDITION holds. Returns whether all is still well. */
bool reader_require(struct reader *reader, bool condition);

/* NULL if there are not that many. */
const void *reader_bytes(struct reader *reader, size_t size);

/* A number of WIDTH bytes, which must be below LIMIT. */
uint32_t reader_number(struct reader *reader, size_t width, uint64_t limit);

/* Both point into the input. Only the second can give NULL. */
const char *reader_string(struct reader *reader, size_t size_max);
const char *reader_optional_string(struct reader *reader, size_t size_max);
