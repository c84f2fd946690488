/* What the parser's files share. Whatever returns false here has reported an error. */
#pragma once

#include "policy-lang/syntax.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* The words that start a statement, anywhere, and those that start a clause. */
extern const char *const statement_words[];
extern const char *const clause_words[];

struct parser {
    struct report *report;
    const struct token *next;
    const struct token *previous;
};

/* -1 if WORD is not among WORDS. */
int word_index(const char *const *words, const char *word);
bool token_is_among(const struct token *token, const char *const *words);
/* Whether TOKEN is a symbol that starts with one of the characters in SYMBOLS. */
bool token_is_symbol(const struct token *token, const char *symbols);

const struct token *parser_advance(struct parser *parser);

/* Whether the next token is the word or symbol TEXT; the second also takes it. Neither reports. */
bool parser_sees(const struct parser *parser, const char *text);
bool parser_accept(struct parser *parser, const char *text);

bool parser_fail(struct parser *parser, const struct token *token, const char *message);

/* WORDS and MORE_WORDS, which may be NULL, are what could have stood here. */
bool parser_expected(struct parser *parser, const char *what, const char *const *words,
                     const char *const *more_words);

bool parse_keyword(struct parser *parser, const char *keyword);
bool parse_string(struct parser *parser, const char *what, const struct token **ret);
bool parse_strings(struct parser *parser, const char *what, token_refs *out);

/* A variable's name; and a label's or a server's, which may also hold `-` and `.`. */
bool parse_identifier(struct parser *parser, const struct token **ret);
bool parse_name(struct parser *parser, const char *what, const struct token **ret);

/* Strings, as one more of STATEMENT's clauses. */
bool parse_string_clause(struct parser *parser, struct statement *statement, enum clause_type type,
                         const char *what);

/* All that may follow a rule's targets. */
bool parse_clauses(struct parser *parser, struct statement *statement);

/* From `allow`, `deny`, `ask`, `vet` or `label` on. The other two start after their keyword. */
bool parse_rule(struct parser *parser, struct statement *statement);
bool parse_secret(struct parser *parser, struct statement *statement);
bool parse_limit(struct parser *parser, struct statement *statement);
