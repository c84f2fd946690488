/* Numbers, with and without units. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum quantity {
    QUANTITY_COUNT,
    QUANTITY_TIME, /* In milliseconds. */
    QUANTITY_SIZE, /* In bytes. */
};

/* An amount from 1 to AMOUNT_MAX, such as 200, 1h30m or 1.5GiB. Returns what is wrong, or NULL. */
const char *quantity_parse(const char *text, enum quantity quantity, uint64_t *ret);

/* All of TEXT as a decimal number, with or without a minus and a fraction. */
bool number_parse(const char *text, long double *ret);
