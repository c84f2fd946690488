#include "compiler/diff/rows.h"

#include <string.h>

#include "base/array.h"
#include "compiler/diff/bounds.h"

#define FIRST_SLOTS 64

void row_free(struct row *row)
{
    free(row->words);
}

void row_add(struct row *row, const uint32_t *words, size_t count)
{
    if (row->size + count > row->capacity &&
        array_reserve(&row->words, &row->capacity, row->size + count) < 0) {
        row->failed = true;
        return;
    }
    for (size_t i = 0; i < count; i++)
        row->words[row->size++] = words[i];
}

void row_insert(struct row *row, uint32_t word)
{
    size_t at = row->size;

    while (at > 0 && row->words[at - 1] > word)
        at--;
    if (at > 0 && row->words[at - 1] == word)
        return;
    row_add(row, &word, 1);
    if (row->failed)
        return;
    memmove(row->words + at + 1, row->words + at, (row->size - 1 - at) * sizeof(word));
    row->words[at] = word;
}

void rows_free(struct rows *rows)
{
    row_free(&rows->words);
    row_free(&rows->ends);
    free(rows->slots);
}

struct row rows_get(const struct rows *rows, uint32_t number)
{
    size_t start = number > 0 ? rows->ends.words[number - 1] : 0;
    size_t size = rows->ends.words[number] - start;

    return (struct row){ size > 0 ? rows->words.words + start : NULL, .size = size };
}

static bool are_equal(struct row a, const struct row *b)
{
    return a.size == b->size &&
           (a.size == 0 || memcmp(a.words, b->words, a.size * sizeof(*a.words)) == 0);
}

/* The slot that holds ROW, or the empty one where it belongs. */
static uint32_t *find_slot(const struct rows *rows, const struct row *row)
{
    uint64_t hash = 0;

    for (size_t i = 0; i < row->size; i++)
        hash = (hash ^ hash >> 32 ^ (row->words[i] + 1ULL)) * 0x9e3779b97f4a7c15U;
    for (size_t slot = hash >> 32;; slot++) {
        uint32_t *at = &rows->slots[slot & (rows->slot_count - 1)];

        if (!*at || are_equal(rows_get(rows, *at - 1), row))
            return at;
    }
}

static int grow(struct rows *rows)
{
    size_t count = rows->slot_count ? 2 * rows->slot_count : FIRST_SLOTS;
    uint32_t *slots = calloc(count, sizeof(*slots));

    if (!slots)
        return -ENOMEM;
    free(rows->slots);
    rows->slots = slots;
    rows->slot_count = count;
    for (uint32_t i = 0; i < rows->ends.size; i++) {
        struct row row = rows_get(rows, i);

        *find_slot(rows, &row) = i + 1;
    }
    return 0;
}

int rows_intern(struct rows *rows, const struct row *row, uint32_t *ret_number)
{
    if (row->failed || (rows->ends.size >= rows->slot_count / 2 && grow(rows) < 0))
        return -ENOMEM;

    uint32_t *slot = find_slot(rows, row);
    if (*slot) {
        *ret_number = *slot - 1;
        return 0;
    }
    if (rows->words.size + rows->slot_count > WALK_WORDS_MAX)
        return -E2BIG;
    row_add(&rows->words, row->words, row->size);
    row_add(&rows->ends, &(uint32_t){ (uint32_t)rows->words.size }, 1);
    if (rows->words.failed || rows->ends.failed)
        return -ENOMEM;
    *slot = (uint32_t)rows->ends.size;
    *ret_number = *slot - 1;
    return 1;
}
