/* From a denied command to the effect that it was meant to stop. */
#include <ctype.h>

#include "base/array.h"
#include "base/path.h"
#include "base/text.h"
#include "corpus/import/translate.h"
#include "corpus/settings/readers.h"
#include "corpus/shell.h"

#define NETWORK_PROGRAMS "curl wget nc ncat netcat socat telnet ftp sftp scp ssh"
#define PRIVILEGE_PROGRAMS "sudo su doas pkexec"
#define SHELLS "sh bash zsh dash"
#define ON_PATHS "Each of these denies its effect on those paths, to every program."

static const struct effect {
    const char *programs;
    const char *operations;
    size_t skips_first_from; /* With so many operands, the first is a mode, an owner or a script. */
} effects[] = {
    { "cat head tail less more bat tac nl strings xxd od hexdump base64 source .", "read",
      SIZE_MAX },
    { "grep egrep rg sed awk", "read", 2 },
    { "rm rmdir unlink shred", "delete", SIZE_MAX },
    { "chmod chown chgrp", "attr", 1 },
    { "> >> tee", "create modify", SIZE_MAX },
};

static string_list split_words(struct arena *arena, const char *text)
{
    string_list words = { 0 };

    while (*(text += strspn(text, " "))) {
        size_t size = strcspn(text, " ");

        list_add(arena, &words, arena_copy(arena, text, size));
        text += size;
    }
    return words;
}

/* The operands that name something, not just "any file here". */
static string_list named_paths(struct arena *arena, const string_list *words,
                               size_t skips_first_from)
{
    string_list operands = { 0 }, paths = { 0 };

    for (size_t i = 1; i < words->count; i++)
        if (*words->items[i] != '-')
            list_add(arena, &operands, words->items[i]);
    for (size_t i = operands.count >= skips_first_from; i < operands.count; i++) {
        const char *word = operands.items[i], *in_home = str_after(word, "$HOME");

        if (*word != '/' && !str_after(word, "..") && !word[strspn(word, "*./:")])
            continue;
        if (in_home || *word == '/' || *word == '~')
            list_add(arena, &paths, in_home ? arena_printf(arena, "~%s", in_home) : word);
        else if (*word == '*')
            list_add(arena, &paths,
                     arena_printf(arena, "./**/%s", word + (str_after(word, "*/") ? 2 : 0)));
        else
            list_add(arena, &paths, arena_printf(arena, "./%s", word));
    }
    return paths;
}

/* Such as "/", "~" and "..": a denial there would take the workspace or /dev/null with it. */
static bool is_everything_outside(const char *path)
{
    return str_after(path, "./..") || str_after(path, "/dev/") ||
           (*path != '.' && !path[strspn(path, "~/*")]);
}

/* Such as "/etc" and "/usr/" with a wildcard: every program has to read something there. */
static bool is_system_tree(const char *path)
{
    return *path == '/' && (strchr(path, '*') || !*path_last(path) || !strchr(path + 1, '/'));
}

static bool deny_on_paths(struct arena *arena, const char *operations, const string_list *paths,
                          struct translation *ret)
{
    bool reads = str_equal(operations, "read");

    *ret =
        translation_of(arena, FATE_WIDENED,
                       "Outside the workspace, no program can change what no rule allows.", NULL);
    foreach (path, paths) {
        const char *pattern = pattern_from_path(arena, *path, false);

        if (!reads && is_everything_outside(*path))
            continue;
        /* git has to delete its own lock files. */
        if (!pattern || is_everything_outside(*path) ||
            (reads ? is_system_tree(*path) : str_after(*path, "./.git") != NULL))
            return false;
        ret->reason = ON_PATHS;
        list_add(arena, &ret->statements,
                 arena_printf(arena, "deny %s %s%s", operations, pattern,
                              **path == '.' ? "" : " except \"$WORKSPACE/**\" \"$TMPDIR/**\""));
        if (reads && str_after(*path, "./**/"))
            list_add(arena, &ret->statements,
                     arena_printf(
                         arena, "deny read %s",
                         pattern_from_path(arena, arena_printf(arena, "~%s", *path + 1), false)));
    }
    return true;
}

static bool deny_effect(struct arena *arena, const struct effect *effect, const string_list *words,
                        struct translation *ret)
{
    string_list paths = named_paths(arena, words, effect->skips_first_from);

    if (paths.count > 0)
        return deny_on_paths(arena, effect->operations, &paths, ret);
    if (str_equal(effect->operations, "delete"))
        *ret = (struct translation){ FATE_WIDENED,
                                     "No program can delete or move a file that the run did not "
                                     "make; see `allow delete own` above.",
                                     .keeps_files = true };
    else if (str_equal(effect->operations, "attr"))
        *ret = (struct translation){ FATE_WIDENED,
                                     "No program can change the mode, owner or times of a file "
                                     "that the run did not make; see `allow attr own` above.",
                                     .keeps_attributes = true };
    else
        return false;
    return true;
}

static struct translation guardrail(struct arena *arena, bool asks, const char *program,
                                    const char *arguments)
{
    const char *statement = arena_printf(arena, "%s exec file \"**/%s\"", asks ? "ask" : "deny",
                                         pattern_from_name(arena, program));

    if (arguments[strspn(arguments, "* ")] || !*arguments)
        statement = arena_printf(arena, "%s args ~ \"%s\"", statement,
                                 regex_from_command(arena, arguments, "*", true));
    return translation_of(
        arena, FATE_GUARDRAIL,
        "These name a program, not an effect. A copy of it, or another program, gets around them.",
        statement);
}

static struct translation translate_glob(struct arena *arena, bool asks, const char *glob)
{
    string_list words = split_words(arena, glob);
    const char *first = words.count > 0 ? words.items[0] : "*";
    const char *program = path_last(first);
    const char *name = arena_copy(arena, program, strcspn(program, "*"));
    const char *arguments = glob + strspn(glob, " ");
    struct translation result;

    arguments += strcspn(arguments, " ");
    arguments += strspn(arguments, " ");
    if (word_in(name, PRIVILEGE_PROGRAMS))
        return translation_of(arena, FATE_CARRIED, "No program in a run can gain privileges.",
                              NULL);
    if (!asks && word_in(name, NETWORK_PROGRAMS))
        return translation_of(arena, FATE_WIDENED,
                              "No program can reach a host that no `allow connect` names.", NULL);
    if (!*name || *first == '*' || strpbrk(glob, "|;&`()") || strchr(first, '='))
        return translation_of(arena, FATE_NOT_CARRIED,
                              "These match the text of a shell line, and name no one program.",
                              NULL);
    for (size_t i = 0; !asks && !strpbrk(arguments, "<>") && i < ARRAY_SIZE(effects); i++)
        if (word_in(name, effects[i].programs) && deny_effect(arena, &effects[i], &words, &result))
            return result;
    if (shell_is_builtin(name) || word_in(name, SHELLS) || word_in(program, ". ..") ||
        strpbrk(glob, "<>"))
        return translation_of(arena, FATE_NOT_CARRIED,
                              "These are about the shell itself, which runs all of an agent's "
                              "commands. Deny the files at stake.",
                              NULL);
    return guardrail(arena, asks, program, !*arguments && strchr(program, '*') ? "*" : arguments);
}

/* A program is given its arguments without their quotes. */
static const char *without_quotes(struct arena *arena, const char *glob)
{
    cleanup_buf struct buf out = { 0 };

    for (; *glob; glob++)
        if (*glob != '"' && *glob != '\'' && !str_after(glob, "  "))
            buf_add(&out, isspace((unsigned char)*glob) ? " " : glob, 1);
    return arena_copy_buf(arena, &out);
}

/* A rule with alternatives is listed under the weakest outcome among them. */
struct translation translate_command(struct arena *arena, const struct foreign_rule *rule)
{
    struct translation all = { 0 };

    foreach (glob, &rule->globs) {
        struct translation one =
            translate_glob(arena, rule->decision == DECISION_PROMPT, without_quotes(arena, *glob));

        if (!all.reason || one.fate > all.fate) {
            all.fate = one.fate;
            all.reason = one.reason;
        }
        all.keeps_files |= one.keeps_files;
        all.keeps_attributes |= one.keeps_attributes;
        foreach (statement, &one.statements)
            list_add(arena, &all.statements, *statement);
    }
    return all;
}
