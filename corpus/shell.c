#include "corpus/shell.h"

#include <ctype.h>

#include "base/text.h"
#include "corpus/bounds.h"

#define BLANKS " \t"
#define WORD_ENDS BLANKS "\n;&|()<>"

struct scanner {
    struct arena *arena;
    struct shell_line *line;
    const char *at;
    char closer; /* What ends the list being read. */
    unsigned depth;
    bool substituted;
};

static void scan_list(struct scanner *in);

bool word_in(const char *word, const char *set)
{
    size_t size = strlen(word);

    for (const char *at = set; *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");

        if (length == size && memcmp(at, word, size) == 0)
            return true;
        at += length;
    }
    return false;
}

static void give_up(struct scanner *in)
{
    in->line->unparsed = true;
    in->at += strlen(in->at);
}

static void scan_nested(struct scanner *in, size_t opener_size, char closer, bool substituted)
{
    struct scanner inner = *in;

    inner.at += opener_size;
    inner.closer = closer;
    inner.substituted |= substituted;
    in->line->elaborate = true;
    in->line->substitutes |= substituted;
    if (++inner.depth <= NESTING_MAX)
        scan_list(&inner);
    if (*inner.at == closer)
        in->at = inner.at + 1;
    else
        give_up(in);
}

/* Takes a substitution or an arithmetic expansion, if one starts here. */
static bool scan_expansion(struct scanner *in, struct buf *value)
{
    const char *start = in->at;
    const char *end = str_after(start, "$((") ? strstr(start, "))") : NULL;

    in->line->elaborate |= *start == '$';
    if (end)
        in->at = end + 2;
    else if (str_after(start, "$("))
        scan_nested(in, 2, ')', true);
    else if (*start == '`' && in->closer != '`')
        scan_nested(in, 1, '`', true);
    buf_add(value, start, (size_t)(in->at - start));
    return in->at != start;
}

static void scan_quoted(struct scanner *in, struct buf *value)
{
    char quote = *in->at++;

    while (*in->at && *in->at != quote) {
        if (quote == '"' && scan_expansion(in, value))
            continue;
        if (quote == '"' && *in->at == '\\' && in->at[1] && strchr("\"\\$`", in->at[1]))
            in->at++;
        buf_add_char(value, *in->at++);
    }
    if (*in->at)
        in->at++;
    else
        give_up(in);
}

static bool at_process_substitution(const struct scanner *in)
{
    return str_after(in->at, "<(") || str_after(in->at, ">(");
}

static struct word scan_word(struct scanner *in)
{
    cleanup_buf struct buf value = { 0 };
    const char *start = in->at;

    if (at_process_substitution(in))
        scan_nested(in, 2, ')', true);
    while (*in->at && *in->at != in->closer && !strchr(WORD_ENDS, *in->at)) {
        if (*in->at == '\'' || *in->at == '"') {
            scan_quoted(in, &value);
        } else if (!scan_expansion(in, &value)) {
            in->line->elaborate |= strchr("*?[{~\\", *in->at) != NULL;
            in->at += *in->at == '\\' && in->at[1];
            buf_add_char(&value, *in->at++);
        }
    }
    return (struct word){ arena_copy(in->arena, start, (size_t)(in->at - start)),
                          arena_copy_buf(in->arena, &value) };
}

static bool scan_redirection(struct scanner *in, struct simple_command *command)
{
    const char *sign = in->at + (*in->at == '&' ? 1 : strspn(in->at, "0123456789"));
    size_t size = strspn(sign, "<>");

    if (size == 0 || at_process_substitution(in))
        return false;
    if (size == 2 && str_after(sign, "<<")) {
        give_up(in);
        return true;
    }
    in->line->redirects = in->line->elaborate = true;
    in->at = sign + size + (sign[size] == '&' || sign[size] == '|');
    in->at += strspn(in->at, BLANKS);

    struct word target = scan_word(in);
    if (sign[size] != '&' && !str_after(sign, "<<<"))
        list_add(in->arena, &command->redirections,
                 (struct redirection){ target.value, sign[size - 1] == '>' });
    return true;
}

static bool is_assignment(const char *source)
{
    size_t size = 0;

    while (isalnum((unsigned char)source[size]) || source[size] == '_')
        size++;
    return size > 0 && source[size] == '=' && !isdigit((unsigned char)*source);
}

static void scan_command(struct scanner *in)
{
    struct simple_command command = { .substituted = in->substituted };
    const char *start = in->at, *end = in->at;

    for (;; end = in->at, in->at += strspn(in->at, BLANKS)) {
        if (scan_redirection(in, &command))
            continue;
        if (!*in->at || *in->at == in->closer || strchr("\n;&|()", *in->at))
            break;

        struct word word = scan_word(in);
        if (command.words.count == 0 &&
            word_in(word.source, "if then elif else fi while until do done { } !")) {
            in->line->elaborate = true;
            start = in->at + strspn(in->at, BLANKS);
            continue;
        }
        if (command.words.count == command.assignments && is_assignment(word.source))
            command.assignments++;
        list_add(in->arena, &command.words, word);
    }

    bool loop_header = str_equal(command_program(&command), "for");
    in->line->elaborate |= loop_header || command.assignments > 0;
    if (loop_header || end <= start)
        return;
    command.source = arena_copy(in->arena, start, (size_t)(end - start));
    list_add(in->arena, &in->line->commands, command);
}

static void scan_list(struct scanner *in)
{
    while (*in->at && *in->at != in->closer) {
        if (*in->at == '(') {
            scan_nested(in, 1, ')', false);
        } else if (*in->at == ')') {
            give_up(in);
        } else if (str_after(in->at, "&&")) {
            in->at += 2;
        } else if (strchr(BLANKS "\n;&|", *in->at) && !str_after(in->at, "&>")) {
            in->line->elaborate |= *in->at++ == '&';
        } else {
            scan_command(in);
        }
    }
}

struct shell_line shell_parse(struct arena *arena, const char *source)
{
    struct shell_line line = { .source = source };
    struct scanner in = { .arena = arena, .line = &line, .at = source };

    scan_list(&in);
    return line;
}

const char *command_program(const struct simple_command *command)
{
    if (command->assignments >= command->words.count)
        return "";
    return command->words.items[command->assignments].value;
}

const char *command_text_from(struct arena *arena, const struct simple_command *command,
                              size_t first)
{
    cleanup_buf struct buf text = { 0 };

    for (size_t i = first; i < command->words.count; i++)
        buf_printf(&text, "%s%s", i > first ? " " : "", command->words.items[i].source);
    return arena_copy_buf(arena, &text);
}

bool shell_is_builtin(const char *name)
{
    return word_in(name, ". : [ [[ alias break builtin cd command continue declare echo eval exec "
                         "exit export false history kill mapfile printf pwd read readarray set "
                         "shopt source test time trap true type ulimit umask unset wait while");
}

void shell_quote(struct buf *out, const char *text)
{
    buf_add_char(out, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            buf_add_str(out, "'\\''");
        else
            buf_add_char(out, *text);
    }
    buf_add_char(out, '\'');
}
