#include "base/array.h"

#include <string.h>

int array_reserve_sized(void **items, size_t *capacity, size_t wanted, size_t item_size)
{
    if (wanted <= *capacity)
        return 0;

    size_t grown = *capacity * 2 > wanted ? *capacity * 2 : wanted;
    if (grown < 8)
        grown = 8;
    char *moved = reallocarray(*items, grown, item_size);
    if (!moved)
        return -ENOMEM;
    memset(moved + *capacity * item_size, 0, (grown - *capacity) * item_size);
    *items = moved;
    *capacity = grown;
    return 0;
}
