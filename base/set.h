/* A set of keys, each kept as a 64-bit keyed hash: eight bytes, and no way to aim for a clash. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"

struct set {
    uint64_t *slots; /* Zero is an empty slot. */
    size_t capacity; /* Zero, or a power of two. */
    size_t count;
    unsigned char secret[16];
};

void set_free(struct set *set);

/* 1 if KEY was added, 0 if it was there, -ENOMEM. */
int set_add(struct set *set, const void *key, size_t size);
bool set_has(const struct set *set, const void *key, size_t size);

/* True if KEY was there. */
bool set_remove(struct set *set, const void *key, size_t size);
