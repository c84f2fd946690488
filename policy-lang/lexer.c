#include "policy-lang/lexer.h"

#include <ctype.h>

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct lexer {
    const struct source *source;
    struct report *report;
    const char *at;
    unsigned line;
    bool at_line_start;
};

static struct span span_at(const struct lexer *lexer, const char *start, size_t size)
{
    return (struct span){ lexer->source, (size_t)(start - lexer->source->text), size, lexer->line };
}

struct span token_part(const struct token *string, const char *at, size_t size)
{
    struct span span = string->span;

    span.offset += 1 + (size_t)(at - string->text);
    span.size = size;
    return span;
}

static bool is_curly_quote(uint32_t c)
{
    return (c >= 0x2018 && c <= 0x201f) || c == 0xab || c == 0xbb || c == 0xff02;
}

const char *lexer_confusable(uint32_t c)
{
    if (c == 0xa0 || c == 0x202f || c == 0x2007)
        return "a non-breaking space";
    if ((c >= 0x2000 && c <= 0x200a) || c == 0x3000)
        return "a typographic space";
    return char_is_invisible(c) ? "an invisible character" : NULL;
}

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r' || c == '\0';
}

static bool is_word_char(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

static size_t decode(const char *at, uint32_t *ret)
{
    return utf8_decode(at, strnlen(at, 4), ret);
}

static void skip_space(struct lexer *lexer)
{
    for (;; lexer->at++) {
        char c = *lexer->at;

        if (c == '\n' || (c == '\r' && lexer->at[1] != '\n')) {
            lexer->line++;
            lexer->at_line_start = true;
        } else if (str_after(lexer->at, BYTE_ORDER_MARK)) {
            lexer->at += strlen(BYTE_ORDER_MARK) - 1;
        } else if (!isspace((unsigned char)c)) {
            return;
        }
    }
}

static enum token_type reject_line(struct lexer *lexer)
{
    lexer->at += strcspn(lexer->at, "\r\n");
    return TOKEN_BAD;
}

static enum token_type reject_encoding(struct lexer *lexer)
{
    report_error(lexer->report, span_at(lexer, lexer->at, 1),
                 "byte 0x%02x is not UTF-8; save the file as UTF-8, or write \\x%02x in a pattern",
                 (unsigned char)*lexer->at, (unsigned char)*lexer->at);
    return reject_line(lexer);
}

static enum token_type scan_comment(struct lexer *lexer)
{
    for (; !is_line_end(*lexer->at); lexer->at++) {
        uint32_t c;
        size_t size = decode(lexer->at, &c);

        /* An editor may show what follows as a rule on a line of its own. */
        if (size > 0 && (c == 0x85 || c == 0x2028 || c == 0x2029)) {
            report_error(lexer->report, span_at(lexer, lexer->at, size),
                         "a Unicode line separator (U+%04X) does not end a comment; use a newline",
                         c);
            return reject_line(lexer);
        }
    }
    return TOKEN_COMMENT;
}

static enum token_type scan_string(struct lexer *lexer)
{
    const char *start = lexer->at++;
    bool escaped = false, saw_curly = false;

    while (!is_line_end(*lexer->at)) {
        uint32_t c;
        size_t size = decode(lexer->at, &c);

        if (size == 0)
            return reject_encoding(lexer);
        lexer->at += size;
        if (c == '"' && !escaped)
            return TOKEN_STRING;
        escaped = c == '\\' && !escaped;
        saw_curly |= is_curly_quote(c);
    }
    report_error(lexer->report, span_at(lexer, start, (size_t)(lexer->at - start)),
                 "this string does not end on its line%s",
                 saw_curly ? "; a curly quote cannot close it, only \"" : "");
    return TOKEN_BAD;
}

static enum token_type reject_character(struct lexer *lexer)
{
    uint32_t c;
    size_t size = decode(lexer->at, &c);

    if (size == 0)
        return reject_encoding(lexer);

    struct span span = span_at(lexer, lexer->at, size);
    if (is_curly_quote(c))
        report_error(lexer->report, span, "a curly quote (U+%04X); use straight double quotes", c);
    else if (lexer_confusable(c))
        report_error(lexer->report, span, "%s (U+%04X); use an ordinary space, or remove it",
                     lexer_confusable(c), c);
    else if (c == '\'' || c == '`')
        report_error(lexer->report, span, "strings take double quotes");
    else if (c == '/' || c == '*' || c == '$')
        report_error(lexer->report, span,
                     "unexpected `%c`; a pattern goes in double quotes, and a comment after #",
                     (char)c);
    else
        report_error(lexer->report, span, "unexpected `%.*s`", (int)size, lexer->at);
    return reject_line(lexer);
}

static enum token_type scan_token(struct lexer *lexer)
{
    char c = *lexer->at;

    if (c == '\0')
        return TOKEN_END;
    if (c == '#')
        return scan_comment(lexer);
    if (c == '"')
        return scan_string(lexer);
    if (strchr("=~{}(),<>!", c)) {
        lexer->at += strchr("=<>!", c) && lexer->at[1] == '=' ? 2 : 1;
        return TOKEN_SYMBOL;
    }
    if (!is_word_char(c))
        return reject_character(lexer);
    while (is_word_char(*lexer->at))
        lexer->at++;
    return TOKEN_WORD;
}

/* NULL if SOURCE can be scanned. Nothing after a NUL may be taken for the end of the file. */
static const char *encoding_problem(const struct source *source)
{
    const char *text = source->text;

    if (source->size == 0)
        return "the file is empty";
    if (str_after(text, "\xff\xfe") || str_after(text, "\xfe\xff") ||
        (source->size >= 4 && !text[0] != !text[1] && !text[0] == !text[2] && !text[1] == !text[3]))
        return "the file is in UTF-16 or UTF-32; save it as UTF-8";
    if (memchr(text, '\0', source->size))
        return "the file holds NUL bytes: it is neither a policy's text nor an intact bundle";
    return NULL;
}

token_list lexer_scan(const struct source *source, struct report *report)
{
    struct lexer lexer = { source, report, source->text, 1, true };
    const char *problem = encoding_problem(source);
    token_list tokens = { 0 };
    struct token token;

    if (problem) {
        report_error(report, span_at(&lexer, lexer.at, 0), "%s", problem);
        lexer.at += source->size;
    }
    do {
        skip_space(&lexer);
        const char *start = lexer.at;
        token.type = scan_token(&lexer);

        size_t size = (size_t)(lexer.at - start), quotes = token.type == TOKEN_STRING;
        token.span = span_at(&lexer, start, size);
        token.text = arena_copy(report->arena, start + quotes, size - 2 * quotes);
        token.starts_line = lexer.at_line_start;
        lexer.at_line_start = false;
        list_add(report->arena, &tokens, token);
    } while (token.type != TOKEN_END);
    return tokens;
}
