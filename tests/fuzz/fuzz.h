/* What a fuzz target defines, and how it states what must hold. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/diag.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition)                                                      \
    do {                                                                        \
        if (!(condition)) {                                                     \
            fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                            \
        }                                                                       \
    } while (0)

/* A name under which BYTES can be opened, until the next call. No file system is touched. */
const char *fuzz_file(const void *bytes, size_t size);

/* Appends the input to FIRST as far as its first NUL, and the rest of it to SECOND. */
void fuzz_split(const uint8_t *data, size_t size, struct buf *first, struct buf *second);

bool is_same(const struct buf *a, const struct buf *b);

/* Whether TEXT is UTF-8 in which nothing but its line ends could act on a terminal. */
bool is_inert(const struct buf *text);

/* A refusal must be explained, in inert text. */
void check_diag(int result, const struct diag *diag);
