#include "corpus/import/translate.h"

#include <ctype.h>

#include "base/text.h"
#include "corpus/bounds.h"
#include "corpus/import/trial.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define NO_PATTERN "remit has no pattern that says the same."
#define EVERY_PROGRAM "These now hold for every program."

static const char *const verbs[DECISION_COUNT] = { "allow", "ask", "deny" };

struct translation translation_of(struct arena *arena, enum fate fate, const char *reason,
                                  const char *statement)
{
    struct translation translation = { .fate = fate, .reason = reason };

    if (statement)
        list_add(arena, &translation.statements, statement);
    return translation;
}

static struct translation not_carried(const char *reason)
{
    return (struct translation){ .fate = FATE_NOT_CARRIED, .reason = reason };
}

/* Whether ALLOW wins over DENY in their own tool. In remit a denial would win. */
static bool overrides(const struct settings *settings, const struct foreign_rule *allow,
                      const struct foreign_rule *deny)
{
    if (allow->decision != DECISION_ALLOW || allow->subject != deny->subject ||
        allow->globs.count != 1)
        return false;
    if (settings->tool == TOOL_OPENCODE)
        return allow > deny;
    if (allow->regex || deny->regex || deny->subject != SUBJECT_READ)
        return false;

    /* A sandbox's allowRead reopens a part of what denyRead covers. */
    const char *inner = allow->globs.items[0], *outer = deny->globs.items[0];
    const char *rest = str_after(inner, outer);
    return (rest && *rest && (*rest == '/' || rest[-1] == '/')) ||
           (*inner == '.' && !outer[strspn(outer, "~/")]);
}

static struct translation restrict_path(const struct settings *settings,
                                        const struct foreign_rule *rule, const char *pattern)
{
    cleanup_buf struct buf statement = { 0 };
    bool reads = rule->subject == SUBJECT_READ;
    const char *keyword = " except";

    /* In Claude Code, a Read denial stops edits too. */
    buf_printf(&statement, "%s %s %s", verbs[rule->decision],
               !reads        ? "write"
               : rule->regex ? "read modify"
                             : "read",
               pattern);
    foreach (other, &settings->rules) {
        const char *exception =
            overrides(settings, other, rule)
                ? pattern_from_path(settings->arena, other->globs.items[0], true)
                : NULL;

        if (exception) {
            buf_printf(&statement, "%s %s", keyword, exception);
            keyword = "";
        }
    }
    return translation_of(settings->arena, FATE_CARRIED, EVERY_PROGRAM,
                          arena_copy_buf(settings->arena, &statement));
}

static struct translation translate_path(const struct settings *settings,
                                         const struct foreign_rule *rule)
{
    struct arena *arena = settings->arena;
    const char *glob = rule->globs.items[0];
    const char *pattern = pattern_from_path(arena, glob, rule->decision == DECISION_ALLOW);

    if (!pattern || str_after(glob, "./!") || str_after(glob, "./**/!"))
        return not_carried(NO_PATTERN); /* A "!" may be meant to negate. */
    if (rule->decision != DECISION_ALLOW)
        return restrict_path(settings, rule, pattern);
    if (*glob == '.')
        return translation_of(arena, FATE_NOT_NEEDED, "The workspace is open already.", NULL);
    return translation_of(arena, FATE_CARRIED, EVERY_PROGRAM,
                          arena_printf(arena, "allow read%s %s",
                                       rule->subject == SUBJECT_EDIT ? " write" : "", pattern));
}

static bool is_host_pattern(const char *host)
{
    const char *name = str_after(host, "*.") ? host + 2 : host;

    return isalnum((unsigned char)*name) && !name[strspn(name, ALPHANUMERIC "-._")] &&
           !strstr(name, "..") && isalnum((unsigned char)name[strlen(name) - 1]);
}

static struct translation translate_host(struct arena *arena, const struct foreign_rule *rule)
{
    const char *host = rule->globs.items[0];

    if (rule->subject == SUBJECT_SOCKET) {
        const char *pattern = *host == '/' ? pattern_from_path(arena, host, false) : NULL;

        if (!pattern)
            return not_carried(NO_PATTERN);
        return translation_of(arena, FATE_CARRIED, EVERY_PROGRAM,
                              arena_printf(arena, "allow connect \"unix:%s", pattern + 1));
    }
    if (!str_equal(host, "*") && !is_host_pattern(host))
        return not_carried(NO_PATTERN);
    return translation_of(arena, FATE_CARRIED, EVERY_PROGRAM,
                          arena_printf(arena, "%s connect \"%s%s\"", verbs[rule->decision], host,
                                       str_equal(host, "*") ? "" : ":*"));
}

static struct translation translate_subject(const struct settings *settings,
                                            const struct foreign_rule *rule)
{
    struct arena *arena = settings->arena;

    switch (rule->subject) {
    case SUBJECT_COMMAND:
        return translate_command(arena, rule);
    case SUBJECT_READ:
    case SUBJECT_EDIT:
        return translate_path(settings, rule);
    case SUBJECT_ENV:
        return translation_of(
            arena, FATE_CARRIED, "These variables never reach the run.",
            arena_printf(arena, "deny env \"%s\"", pattern_from_name(arena, rule->globs.items[0])));
    default:
        return translate_host(arena, rule);
    }
}

static bool has_usable_globs(const struct foreign_rule *rule)
{
    foreach (glob, &rule->globs) {
        if (!**glob || strlen(*glob) > IMPORT_RULE_MAX ||
            (rule->subject == SUBJECT_ENV && (*glob)[strspn(*glob, ALPHANUMERIC "_*")]))
            return false;
        for (const char *at = *glob; *at; at++)
            if (iscntrl((unsigned char)*at))
                return false;
    }
    return rule->globs.count > 0;
}

struct translation translate_rule(const struct settings *settings, const struct foreign_rule *rule)
{
    if (rule->subject == SUBJECT_OTHER)
        return not_carried(rule->flaw ? "These are malformed."
                                      : "These are about the tool's own features, or are in a form "
                                        "that remit cannot read.");
    if (rule->subject == SUBJECT_COMMAND && rule->decision == DECISION_ALLOW)
        return translation_of(settings->arena, FATE_NOT_NEEDED,
                              "Any program may run: its effects are judged.", NULL);
    if (rule->flaw && rule->decision == DECISION_ALLOW)
        return not_carried("These allowed nothing in their own tool.");
    if (!has_usable_globs(rule))
        return not_carried(NO_PATTERN);

    struct translation translation = translate_subject(settings, rule);
    foreach (statement, &translation.statements)
        if (!statement_compiles(*statement))
            return not_carried("These would not compile, as when many `?` follow a `*`.");
    if (rule->flaw && translation.fate == FATE_CARRIED) {
        translation.fate = FATE_WIDENED;
        translation.reason = "These did nothing in their own tool, and now do what they say.";
    }
    return translation;
}
