#include "compiler/learn/spelling.h"

#include "base/path.h"
#include "base/text.h"
#include "compiler/learn/bounds.h"
#include "policy-lang/lexer.h"

/* A pattern may not end in a bare space, nor an alternative begin with one. */
static bool is_outer_space(const char *text, size_t at, size_t size)
{
    return text[at] == ' ' && (at == 0 || at == size - 1);
}

void spell_literal(struct buf *out, const char *text, size_t size)
{
    for (size_t at = 0, length; at < size; at += length) {
        uint32_t c = 0;

        length = utf8_decode(text + at, size - at, &c);
        if (length == 0 || lexer_confusable(c)) {
            length += length == 0;
            for (size_t i = 0; i < length; i++)
                buf_printf(out, "\\x%02x", (unsigned char)text[at + i]);
            continue;
        }
        if (strchr("\\\"$*?[]{},", text[at]) || is_outer_space(text, at, size))
            buf_add_char(out, '\\');
        buf_add(out, text + at, length);
    }
}

void spell_path(struct buf *out, const char *path, const struct policy_request *places)
{
    const char *in_workspace = path_beneath(path, places->workspace);
    const char *in_home = path_beneath(path, places->home);
    const char *rest = in_workspace ? in_workspace : in_home ? in_home : path;

    buf_add_str(out, in_workspace ? "$WORKSPACE" : in_home ? "~" : "");
    spell_literal(out, rest, strlen(rest));
}

void spell_rule(struct buf *out, const char *head, const string_list *patterns)
{
    size_t column = strlen(head);

    if (patterns->count == 0)
        return;
    buf_add_str(out, head);
    foreach (pattern, patterns) {
        size_t width = strlen(*pattern) + strlen(" \"\"");

        if (pattern != patterns->items && column + width > LEARN_LINE_WIDTH) {
            column = strlen(head);
            buf_printf(out, "\n%*s", (int)column, "");
        }
        buf_printf(out, " \"%s\"", *pattern);
        column += width;
    }
    buf_add_char(out, '\n');
}
