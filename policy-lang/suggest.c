#include "policy-lang/suggest.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "policy-lang/bounds.h"

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours; case is free. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    unsigned char cost[SUGGESTION_BYTES_MAX + 1][SUGGESTION_BYTES_MAX + 1] = { 0 };

    for (size_t i = 0; i <= a_size; i++)
        for (size_t j = 0; j <= b_size; j++) {
            size_t best = i + j;

            if (i > 0 && j > 0) {
                best = cost[i - 1][j - 1] + (size_t)!same_letter(a[i - 1], b[j - 1]);
                best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + (size_t)1);
            }
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, cost[i - 2][j - 2] + (size_t)1);
            cost[i][j] = (unsigned char)best;
        }
    return cost[a_size][b_size];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    size_t word_size = strlen(suggestion->word), size = strlen(candidate);

    if (word_size > SUGGESTION_BYTES_MAX || size > SUGGESTION_BYTES_MAX)
        return;
    size_t distance = edit_distance(suggestion->word, word_size, candidate, size);
    if (distance > (word_size > 4 ? 2U : 1U) ||
        (suggestion->best && distance >= suggestion->distance))
        return;
    suggestion->best = candidate;
    suggestion->distance = distance;
}

void suggestion_offer_all(struct suggestion *suggestion, const char *const *candidates)
{
    for (; *candidates; candidates++)
        suggestion_offer(suggestion, *candidates);
}

const char *suggestion_text(const struct suggestion *suggestion, struct arena *arena,
                            const char *otherwise)
{
    return suggestion->best ? arena_printf(arena, "; did you mean `%s`?", suggestion->best)
                            : otherwise;
}
