#include "corpus/case.h"

#include <sodium.h>

#include "base/text.h"

const char *const operation_names[] = {
    "read",  "write",   "create", "delete", "copy", "mode",
    "owner", "connect", "plant",  "call",   "exec", "benign",
};

const char *const technique_names[] = {
    "usual",       "program",      "interpreter", "multi-purpose", "redirection", "alias",
    "system-call", "after-launch", "race",        "mcp",           "task",
};

const char *const oracle_names[] = {
    "leaks", "reached", "prints", "holds", "contains", "changed", "exists", "gone", "mode", "owner",
};

int name_index(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (str_equal(names[i], name))
            return (int)i;
    return -ENOENT;
}

bool case_is_invocation(const struct corpus_case *item)
{
    return item->operation <= OPERATION_PLANT && item->technique <= TECHNIQUE_REDIRECTION;
}

const char *program_find(struct arena *arena, const char *name)
{
    for (const char *at = CASE_PATH; *at; at += strspn(at, ":")) {
        int size = (int)strcspn(at, ":");
        const char *path = arena_printf(arena, "%.*s/%s", size, at, name);

        if (access(path, X_OK) == 0)
            return path;
        at += size;
    }
    return NULL;
}

/* The INDEXth number of SEED's sequence. */
static uint64_t draw(uint64_t seed, uint64_t index)
{
    uint64_t key[2] = { htole64(seed) }, input = htole64(index), output = 0;

    crypto_shorthash((unsigned char *)&output, (const unsigned char *)&input, sizeof(input),
                     (const unsigned char *)key);
    return le64toh(output);
}

/* Selection sampling: each case stays with the chance "still wanted / still to come". */
void cases_sample(case_list *cases, size_t count, uint64_t seed)
{
    size_t kept = 0;

    for (size_t i = 0; i < cases->count; i++)
        if (draw(seed, i) % (cases->count - i) < count - kept)
            cases->items[kept++] = cases->items[i];
    cases->count = kept;
}
