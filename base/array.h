/* Fixed and growing arrays. */
#pragma once

#include <stddef.h>

#include "base/cleanup.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

/* Makes room for WANTED items in *ITEMS, zeroing the new ones. -ENOMEM leaves it as it was. */
#define array_reserve(items, capacity, wanted) \
    array_reserve_sized((void **)(items), (capacity), (wanted), sizeof(__typeof__(**(items))))

must_check int array_reserve_sized(void **items, size_t *capacity, size_t wanted, size_t item_size);
