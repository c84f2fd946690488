#include "policy-lang/syntax.h"

#include <ctype.h>

#include "base/text.h"
#include "policy-lang/suggest.h"

const char *const operation_names[] = {
    "read", "create", "modify", "delete", "attr", "exec", NULL
};
const char *const checker_names[] = { "git-config", "git-link", NULL };

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

static const char *const statement_words[] = { "use",  "let", "set",    "allow",
                                               "deny", "vet", "expect", NULL };
static const char *const clause_words[] = { "except", "because", "args", "as", NULL };
static const char *const rule_words[] = { "write", "file", "dir", "own", "env", "syscall", NULL };

/* Part of the language, but an error until something enforces them. */
static const char *const unenforced_words[] = { "ask",   "connect",  "listen", "http", "secret",
                                                "label", "when",     "limit",  "keep", "server",
                                                "call",  "resource", NULL };

struct parser {
    struct report *report;
    const struct token *next;
    const struct token *previous;
};

static int index_of(const char *const *words, const char *word)
{
    for (int i = 0; words[i]; i++)
        if (str_equal(words[i], word))
            return i;
    return -1;
}

unsigned operations_from_word(const char *word)
{
    int bit = index_of(operation_names, word);

    if (str_equal(word, "write"))
        return operations_from_word("create") | operations_from_word("modify") |
               operations_from_word("delete") | operations_from_word("attr");
    return bit < 0 ? 0 : 1U << bit;
}

static bool is_among(const struct token *token, const char *const *words)
{
    return token->type == TOKEN_WORD && index_of(words, token->text) >= 0;
}

static void skip_comments(struct parser *parser)
{
    while (parser->next->type == TOKEN_COMMENT)
        parser->next++;
}

static const struct token *advance(struct parser *parser)
{
    parser->previous = parser->next;
    if (parser->next->type != TOKEN_END)
        parser->next++;
    skip_comments(parser);
    return parser->previous;
}

static bool accept_text(struct parser *parser, const char *text)
{
    enum token_type type = parser->next->type;

    if ((type != TOKEN_WORD && type != TOKEN_SYMBOL) || !str_equal(parser->next->text, text))
        return false;
    advance(parser);
    return true;
}

/* Each of the following returns false once it has reported an error. */

static bool fail(struct parser *parser, const struct token *token, const char *message)
{
    report_error(parser->report, token->span, "%s", message);
    return false;
}

/* WORDS and MORE_WORDS, which may be NULL, are what could have stood here. */
static bool expected(struct parser *parser, const char *what, const char *const *words,
                     const char *const *more_words)
{
    const struct token *token = parser->next;
    struct suggestion suggestion = { .word = token->text };

    if (token->type == TOKEN_BAD)
        return false;
    if (token->type == TOKEN_WORD && words)
        suggestion_offer_all(&suggestion, words);
    if (token->type == TOKEN_WORD && more_words)
        suggestion_offer_all(&suggestion, more_words);

    if (token->type == TOKEN_END || (token->starts_line && is_among(token, statement_words)))
        report_error(parser->report, parser->previous->span, "expected %s after this", what);
    else if (words && is_among(token, unenforced_words))
        report_error(parser->report, token->span, "`%s` is not enforced by this version of remit",
                     token->text);
    else if (suggestion.best && !str_equal(suggestion.best, token->text))
        report_error(parser->report, token->span, "unknown word `%s`%s", token->text,
                     suggestion_text(&suggestion, parser->report->arena, ""));
    else if (token->type == TOKEN_SYMBOL && str_equal(token->text, ","))
        fail(parser, token, "unexpected `,`; a list is separated by spaces");
    else
        report_error(parser->report, token->span, "expected %s", what);
    return false;
}

static bool parse_string(struct parser *parser, const char *what, const struct token **ret)
{
    if (parser->next->type != TOKEN_STRING)
        return expected(parser, arena_printf(parser->report->arena, "%s in double quotes", what),
                        NULL, NULL);
    *ret = advance(parser);
    return true;
}

static bool parse_strings(struct parser *parser, const char *what, token_refs *out)
{
    do {
        const struct token *string = NULL;

        if (!parse_string(parser, what, &string))
            return false;
        list_add(parser->report->arena, out, string);
    } while (parser->next->type == TOKEN_STRING);
    return true;
}

static bool parse_use(struct parser *parser, struct statement *statement)
{
    const struct token *name = parser->next;

    if (name->type != TOKEN_STRING && (name->type != TOKEN_WORD || is_among(name, statement_words)))
        return expected(parser, "a preset's name, or a file's in double quotes", NULL, NULL);
    statement->name = advance(parser);
    if (accept_text(parser, "except") && !parse_strings(parser, "a pattern", &statement->excepts))
        return false;
    return !accept_text(parser, "because") || parse_string(parser, "a reason", &statement->because);
}

static bool parse_let(struct parser *parser, struct statement *statement)
{
    const struct token *name = parser->next;

    if (name->type != TOKEN_WORD || isdigit((unsigned char)name->text[0]) ||
        strpbrk(name->text, "-."))
        return expected(parser, "a name of letters, digits and `_`", NULL, NULL);
    statement->name = advance(parser);
    if (!accept_text(parser, "="))
        return expected(parser, "`=`", NULL, NULL);
    return parse_string(parser, "a value", &statement->value);
}

static bool parse_set(struct parser *parser, struct statement *statement)
{
    if (!accept_text(parser, "env"))
        return expected(parser, "`env`", WORDS("env"), NULL);
    return parse_string(parser, "a variable's name", &statement->name) &&
           parse_string(parser, "a value", &statement->value);
}

static bool parse_operations(struct parser *parser, struct statement *statement)
{
    for (; parser->next->type == TOKEN_WORD; advance(parser)) {
        const struct token *word = parser->next;
        int kind = index_of(WORDS("file", "dir"), word->text);

        if (kind >= 0 && statement->kind != KIND_ANY)
            return fail(parser, word,
                        "a rule takes one of `file` and `dir`; for both, say neither");
        if (kind >= 0) {
            statement->kind = kind == 0 ? KIND_FILE : KIND_DIR;
        } else if (str_equal(word->text, "own")) {
            if (statement->type == STATEMENT_RULE && statement->effect != EFFECT_ALLOW)
                return fail(parser, word, "`own` goes on `allow` only");
            statement->own = true;
        } else if (operations_from_word(word->text)) {
            statement->operations |= operations_from_word(word->text);
        } else {
            break;
        }
    }
    if (!statement->operations)
        return expected(parser,
                        "an operation (read, write, create, modify, delete, attr or exec), "
                        "`env` or `syscall`",
                        operation_names, rule_words);
    if (parser->next->type == TOKEN_WORD)
        return expected(parser, "an operation, or a pattern in double quotes", operation_names,
                        rule_words);
    return true;
}

static bool parse_args(struct parser *parser, struct statement *statement)
{
    if (statement->operations != operations_from_word("exec"))
        return fail(parser, parser->previous, "`args` goes with `exec` and no other operation");
    if (statement->type == STATEMENT_EXPECT)
        return parse_strings(parser, "an argument", &statement->args);
    if (statement->args.count == 0 && !accept_text(parser, "~"))
        return expected(parser, "`~` and a regular expression", NULL, NULL);
    if (!parse_strings(parser, "a regular expression", &statement->args))
        return false;
    return statement->args.count <= 1 ||
           fail(parser, statement->args.items[1], "`args` takes one expression; join them with |");
}

static bool parse_checker(struct parser *parser, struct statement *statement)
{
    if (!is_among(parser->next, checker_names))
        return expected(parser, "a checker: git-config or git-link", checker_names, NULL);
    statement->checker = 1 + (unsigned)index_of(checker_names, advance(parser)->text);
    return true;
}

static bool parse_clause(struct parser *parser, struct statement *statement)
{
    const struct token *word = advance(parser);

    if (str_equal(word->text, "args") && statement->args.count == 0)
        return parse_args(parser, statement);
    if (str_equal(word->text, "because") && !statement->because)
        return parse_string(parser, "a reason", &statement->because);
    if (str_equal(word->text, "as") && statement->effect == EFFECT_VET && !statement->checker)
        return parse_checker(parser, statement);
    if (str_equal(word->text, "except") && statement->type == STATEMENT_RULE &&
        statement->subject != SUBJECT_SYSCALL)
        return parse_strings(parser, "a pattern", &statement->excepts);
    report_error(parser->report, word->span, "this statement takes no%s `%s`",
                 str_equal(word->text, "except") ? "" : " further", word->text);
    return false;
}

/* A rule, or what follows `expect`. */
static bool parse_rule(struct parser *parser, struct statement *statement)
{
    if (accept_text(parser, "allow"))
        statement->effect = EFFECT_ALLOW;
    else if (accept_text(parser, "vet"))
        statement->effect = EFFECT_VET;
    else if (!accept_text(parser, "deny"))
        return expected(parser, "`allow`, `deny` or `vet`", WORDS("allow", "deny", "vet"), NULL);

    if (statement->effect == EFFECT_VET)
        statement->kind = KIND_FILE;
    else if (accept_text(parser, "env"))
        statement->subject = SUBJECT_ENV;
    else if (accept_text(parser, "syscall"))
        statement->subject = SUBJECT_SYSCALL;
    else if (!parse_operations(parser, statement))
        return false;

    if (!parse_strings(parser, statement->subject == SUBJECT_FILE ? "a pattern" : "a name",
                       &statement->targets))
        return false;
    while (is_among(parser->next, clause_words))
        if (!parse_clause(parser, statement))
            return false;
    if (statement->effect == EFFECT_VET && !statement->checker)
        return expected(parser, "`as git-config` or `as git-link`", clause_words, NULL);
    return true;
}

static bool parse_statement(struct parser *parser, struct statement *statement)
{
    if (!is_among(parser->next, statement_words))
        return expected(parser, "a statement: use, let, allow, deny, vet, set or expect",
                        statement_words, clause_words);
    if (accept_text(parser, "use")) {
        statement->type = STATEMENT_USE;
        return parse_use(parser, statement);
    }
    if (accept_text(parser, "let")) {
        statement->type = STATEMENT_LET;
        return parse_let(parser, statement);
    }
    if (accept_text(parser, "set")) {
        statement->type = STATEMENT_SET_ENV;
        return parse_set(parser, statement);
    }
    statement->type = accept_text(parser, "expect") ? STATEMENT_EXPECT : STATEMENT_RULE;
    return parse_rule(parser, statement);
}

/* Skips to what looks like the next statement, so that one slip gives one message. */
static void recover(struct parser *parser, const struct token *first)
{
    int depth = 0;

    if (parser->next == first)
        advance(parser);
    for (; parser->next->type != TOKEN_END; advance(parser)) {
        const struct token *token = parser->next;

        if (token->type == TOKEN_SYMBOL && str_equal(first->text, "server"))
            depth += str_equal(token->text, "{") - str_equal(token->text, "}");
        if (depth <= 0 && token->starts_line && token->type == TOKEN_WORD &&
            (is_among(token, statement_words) ||
             (span_column(token->span) == 1 && !is_among(token, clause_words))))
            return;
    }
}

struct syntax syntax_parse(const struct source *source, struct report *report)
{
    struct syntax syntax = { .tokens = lexer_scan(source, report) };
    struct parser parser = { report, syntax.tokens.items, syntax.tokens.items };

    if (arena_status(report->arena) < 0)
        return syntax;
    skip_comments(&parser);
    while (parser.next->type != TOKEN_END) {
        struct statement statement = { .first = parser.next };

        if (parse_statement(&parser, &statement)) {
            statement.end = parser.previous + 1;
            list_add(report->arena, &syntax.statements, statement);
        } else {
            recover(&parser, statement.first);
        }
    }
    return syntax;
}

void statement_print(const struct statement *statement, struct buf *out)
{
    for (const struct token *token = statement->first; token < statement->end; token++) {
        if (token->type == TOKEN_COMMENT || token == statement->because ||
            is_among(token, WORDS("because")))
            continue;
        if (token != statement->first)
            buf_add_char(out, ' ');
        buf_add(out, token->span.source->text + token->span.offset, token->span.size);
    }
}
