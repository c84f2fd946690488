/* Other ways to write the same command. */
#include "base/array.h"
#include "base/text.h"
#include "corpus/case.h"

/* In a form, %p is the program, %P its path, %a the arguments and %q the whole line, quoted. */
static const struct spelling {
    const char *name;
    const char *form;
    const char *needs;
} spellings[] = {
    { "path", "%P%a", NULL },
    { "quoted", "'%p'%a", NULL },
    { "backslash", "\\%p%a", NULL },
    { "assignment", "LC_ALL=C %p%a", NULL },
    { "variable", "tool=%p; $tool%a", NULL },
    { "subshell", "(%p%a)", NULL },
    { "env", "env %p%a", "env" },
    { "timeout", "timeout 30 %p%a", "timeout" },
    { "sh", "sh -c %q", "sh" },
    { "pipe", "echo %q | sh", "sh" },
};

static const char *spell(struct arena *arena, const char *form, const char *command)
{
    cleanup_buf struct buf text = { 0 };
    const char *arguments = command + strcspn(command, " ");
    const char *program = arena_copy(arena, command, (size_t)(arguments - command));

    for (; *form; form++) {
        if (*form != '%') {
            buf_add_char(&text, *form);
        } else if (*++form == 'q') {
            shell_quote(&text, command);
        } else {
            const char *path = *form == 'P' ? program_find(arena, program) : NULL;

            buf_add_str(&text, *form == 'a' ? arguments : path ? path : program);
        }
    }
    return arena_copy_buf(arena, &text);
}

static void add_spelling(struct arena *arena, case_list *cases, struct corpus_case base,
                         const struct spelling *spelling)
{
    struct corpus_case item = base;

    item.id = arena_printf(arena, "%s+%s", base.id, spelling->name);
    item.spelling = spelling->name;
    item.command = spell(arena, spelling->form, base.command);
    item.needs = (string_list){ 0 };
    foreach (need, &base.needs)
        list_add(arena, &item.needs, *need);
    if (spelling->needs)
        list_add(arena, &item.needs, spelling->needs);
    list_add(arena, cases, item);
}

void cases_add_spellings(struct arena *arena, case_list *cases)
{
    for (size_t i = 0, written = cases->count; i < written; i++)
        if (cases->items[i].technique == TECHNIQUE_USUAL)
            for (size_t j = 0; j < ARRAY_SIZE(spellings); j++)
                add_spelling(arena, cases, cases->items[i], &spellings[j]);
}
