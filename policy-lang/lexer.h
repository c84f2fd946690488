/* A policy's text as tokens. Comments are kept, so that the text can be printed again. */
#pragma once

#include <stdint.h>

#include "policy-lang/report.h"

enum token_type {
    TOKEN_END,
    TOKEN_WORD,
    TOKEN_STRING,
    TOKEN_SYMBOL,
    TOKEN_COMMENT,
    TOKEN_BAD, /* Already reported. */
};

struct token {
    enum token_type type;
    struct span span;
    const char *text; /* Of a string, what is between the quotes, backslashes and all. */
    bool starts_line;
};

typedef LIST(struct token) token_list;

/* Unless memory runs out, the last token is TOKEN_END. */
token_list lexer_scan(const struct source *source, struct report *report);

/* Where SIZE bytes of a string's text, from AT on, stand in the source. */
struct span token_part(const struct token *string, const char *at, size_t size);

/* What to call a character that is easily taken for another or for none; otherwise NULL. */
const char *lexer_confusable(uint32_t c);
