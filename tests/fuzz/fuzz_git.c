/*
 * The input is a git file's new text, a NUL, and its old text. Entries survive being written out,
 * and `vet` admits no entry that is neither harmless nor already there.
 */
#include <string.h>

#include "enforce/git/harmless.h"
#include "enforce/git/vet.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/policies.h"

static void check_rewriting(const struct git_config *config)
{
    cleanup_git_config struct git_config again = { 0 };
    cleanup_buf struct buf text = { 0 };
    unsigned line = 0;

    for (size_t i = 0; i < config->count; i++)
        git_entry_write(&config->entries[i], &text);
    REQUIRE(git_config_parse(&text, &again, &line) == 0 && again.count == config->count);
    for (size_t i = 0; i < config->count; i++) {
        again.entries[i].continued = config->entries[i].continued;
        REQUIRE(git_entry_equal(&config->entries[i], &again.entries[i]));
    }
}

static void check_admitted(const struct git_config *proposed, const struct buf *current_text)
{
    cleanup_git_config struct git_config current = { 0 };
    unsigned line = 0;

    REQUIRE(git_config_parse(current_text, &current, &line) == 0);
    for (size_t i = 0; i < proposed->count; i++) {
        bool is_safe = git_entry_is_harmless(&proposed->entries[i]);

        for (size_t old = 0; old < current.count; old++)
            is_safe |= git_entry_equal(&proposed->entries[i], &current.entries[old]);
        REQUIRE(is_safe);
    }
}

static bool accepts(enum vet_checker checker, const char *path, const struct buf *current,
                    const struct buf *proposed)
{
    static struct policy *policy;
    cleanup_buf struct buf text = { 0 }, reason = { 0 };

    buf_add_str(&text, "use default");
    policy = policy ? policy : fuzz_load(&text);
    REQUIRE(policy);
    bool accepted =
        vet_accepts(checker, &(struct vet_request){ policy, path, current, proposed }, &reason);
    REQUIRE(accepted == (reason.size == 0));
    return accepted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_buf struct buf proposed = { 0 }, current = { 0 };
    cleanup_git_config struct git_config config = { 0 };
    unsigned line = 0;

    fuzz_split(data, size, &proposed, &current);
    if (git_config_parse(&proposed, &config, &line) == 0)
        check_rewriting(&config);
    if (accepts(VET_GIT_CONFIG, FUZZ_WORKSPACE "/.git/config", &current, &proposed))
        check_admitted(&config, &current);
    accepts(VET_GIT_CONFIG, FUZZ_WORKSPACE "/.git/modules/m/config", &current, &proposed);
    if (accepts(VET_GIT_LINK, FUZZ_WORKSPACE "/m/.git", &current, &proposed))
        REQUIRE(proposed.size == 0 || strstr(proposed.data, ".git"));
    return 0;
}
