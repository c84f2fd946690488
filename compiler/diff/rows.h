/* Rows of 32-bit words, each kept once and numbered in the order of arrival. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

/* One that is being built. A failed allocation sticks, and rows_intern reports it. */
struct row {
    uint32_t *words;
    size_t size, capacity;
    bool failed;
};

void row_free(struct row *row);
void row_add(struct row *row, const uint32_t *words, size_t count);

/* Adds WORD to a row that is in ascending order, unless it is there. */
void row_insert(struct row *row, uint32_t word);

struct rows {
    struct row words, ends;
    uint32_t *slots; /* 1 + a row's number; 0 is empty. */
    size_t slot_count;
};

void rows_free(struct rows *rows);

/* 1 if ROW is new, 0 if it was there. -E2BIG past WALK_WORDS_MAX; -ENOMEM. */
must_check int rows_intern(struct rows *rows, const struct row *row, uint32_t *ret_number);

/* It points into ROWS until the next row is added. */
struct row rows_get(const struct rows *rows, uint32_t number);
