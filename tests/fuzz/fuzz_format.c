/* Formatting changes no token and no comment, and formatting again changes nothing. */
#include <ctype.h>

#include "base/text.h"
#include "policy-lang/format.h"
#include "policy-lang/syntax.h"
#include "tests/fuzz/fuzz.h"

static struct source source_of(const struct buf *text)
{
    return (struct source){ .path = "p", .name = "p", .text = buf_str(text), .size = text->size };
}

static bool format(const struct buf *text, struct buf *out)
{
    struct source source = source_of(text);
    cleanup_diag struct diag diag = { 0 };
    int r = format_source(&source, out, &diag);

    check_diag(r, &diag);
    return r == 0;
}

/* Its tokens, and then all that it has but white space and byte order marks. */
static void add_substance(const struct buf *text, struct buf *out)
{
    cleanup_arena struct arena arena = { 0 };
    struct source source = source_of(text);
    struct syntax syntax = syntax_parse(&source, &(struct report){ .arena = &arena });

    foreach (token, &syntax.tokens)
        buf_printf(out, "%d %s\n", token->type, token->type == TOKEN_COMMENT ? "" : token->text);
    for (const char *at = source.text; *at; at++)
        if (str_after(at, "\xef\xbb\xbf"))
            at += 2;
        else if (!isspace((unsigned char)*at))
            buf_add_char(out, *at);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    cleanup_buf struct buf text = { 0 }, once = { 0 }, twice = { 0 }, before = { 0 }, after = { 0 };

    buf_add(&text, data, size);
    if (!format(&text, &once))
        return 0;
    add_substance(&text, &before);
    add_substance(&once, &after);
    REQUIRE(is_same(&before, &after));
    REQUIRE(once.size == 0 || (format(&once, &twice) && is_same(&once, &twice)));
    return 0;
}
