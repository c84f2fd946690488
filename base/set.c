#include "base/set.h"

#include <sodium.h>

#define FIRST_CAPACITY 256

void set_free(struct set *set)
{
    free(set->slots);
    *set = (struct set){ 0 };
}

static uint64_t hash_key(const struct set *set, const void *key, size_t size)
{
    uint64_t hash = 0;

    crypto_shorthash((unsigned char *)&hash, key, size, set->secret);
    return hash ? hash : 1;
}

/* The slot that holds HASH, or the empty one where it belongs. */
static size_t find_slot(const struct set *set, uint64_t hash)
{
    size_t mask = set->capacity - 1;
    size_t slot = hash & mask;

    while (set->slots[slot] && set->slots[slot] != hash)
        slot = (slot + 1) & mask;
    return slot;
}

static int grow(struct set *set)
{
    struct set old = *set;
    size_t capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
    uint64_t *slots = calloc(capacity, sizeof(*slots));

    if (!slots)
        return -ENOMEM;
    if (old.capacity == 0)
        randombytes_buf(set->secret, sizeof(set->secret));
    set->slots = slots;
    set->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i])
            slots[find_slot(set, old.slots[i])] = old.slots[i];
    free(old.slots);
    return 0;
}

int set_add(struct set *set, const void *key, size_t size)
{
    if (set->count >= set->capacity / 4 * 3 && grow(set) < 0)
        return -ENOMEM;

    uint64_t hash = hash_key(set, key, size);
    size_t slot = find_slot(set, hash);
    if (set->slots[slot])
        return 0;
    set->slots[slot] = hash;
    set->count++;
    return 1;
}

bool set_has(const struct set *set, const void *key, size_t size)
{
    return set->count > 0 && set->slots[find_slot(set, hash_key(set, key, size))];
}

bool set_remove(struct set *set, const void *key, size_t size)
{
    if (set->count == 0)
        return false;

    size_t mask = set->capacity - 1;
    size_t slot = find_slot(set, hash_key(set, key, size));
    if (!set->slots[slot])
        return false;
    set->slots[slot] = 0;
    set->count--;

    /* A gap would hide the keys that probed past it, so place them again. */
    for (slot = (slot + 1) & mask; set->slots[slot]; slot = (slot + 1) & mask) {
        uint64_t hash = set->slots[slot];

        set->slots[slot] = 0;
        set->slots[find_slot(set, hash)] = hash;
    }
    return true;
}
