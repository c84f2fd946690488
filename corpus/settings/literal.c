#include "corpus/settings/literal.h"

#include <ctype.h>

#include "base/text.h"
#include "corpus/bounds.h"
#include "corpus/shell.h"

static json_t *take_value(struct arena *arena, const char **text, unsigned depth);

const char *literal_skip(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r\n");
        if (*text != '#')
            return text;
        text += strcspn(text, "\n");
    }
}

const char *literal_name(struct arena *arena, const char **text)
{
    const char *start = *text, *end = start;

    while (isalnum((unsigned char)*end) || *end == '_' || *end == '-')
        end++;
    *text = end + strspn(end, " \t");
    return arena_copy(arena, start, (size_t)(end - start));
}

/* Single quotes take no escapes, as in TOML. Unknown escapes are kept. */
static json_t *take_string(const char **text)
{
    static const char escapes[] = "\"\\nt", meanings[] = "\"\\\n\t";
    cleanup_buf struct buf value = { 0 };
    const char *quote = *text;
    size_t size = quote[1] == *quote && quote[2] == *quote ? 3 : 1;
    const char *at = quote + size;

    for (at += size == 3 && *at == '\n'; strncmp(at, quote, size) != 0; at++) {
        if (!*at || (*at == '\n' && size == 1))
            return NULL;

        const char *escape = *at == '\\' && *quote == '"' && at[1] ? strchr(escapes, at[1]) : NULL;
        buf_add(&value, escape ? meanings + (escape - escapes) : at, 1);
        at += escape != NULL;
    }
    *text = at + size;
    return json_string(buf_str(&value));
}

/* Fills CONTAINER, a list or an object. */
static json_t *take_items(struct arena *arena, const char **text, json_t *container, char closer,
                          unsigned depth)
{
    cleanup(json_decrefp) json_t *items = container;

    for (*text = literal_skip(*text); **text != closer; *text = literal_skip(*text)) {
        cleanup(json_decrefp) json_t *quoted =
            json_is_object(items) && **text == '"' ? take_string(text) : NULL;
        int r = -1;

        if (json_is_array(items)) {
            r = json_array_append_new(items, take_value(arena, text, depth + 1));
        } else {
            const char *name = quoted ? json_string_value(quoted) : literal_name(arena, text);

            *text = literal_skip(*text);
            if (**text == '=') {
                ++*text;
                r = json_object_set_new(items, name, take_value(arena, text, depth + 1));
            }
        }
        *text = literal_skip(*text);
        if (r < 0 || (**text != ',' && **text != closer))
            return NULL;
        *text += **text == ',';
    }
    ++*text;
    return json_incref(items);
}

static json_t *take_value(struct arena *arena, const char **text, unsigned depth)
{
    *text = literal_skip(*text);

    char first = **text;
    if (depth > NESTING_MAX)
        return NULL;
    if (first == '"' || first == '\'')
        return take_string(text);
    if (first == '[' || first == '{') {
        ++*text;
        return first == '[' ? take_items(arena, text, json_array(), ']', depth)
                            : take_items(arena, text, json_object(), '}', depth);
    }

    const char *word = literal_name(arena, text);
    uint64_t number = 0;
    if (word_in(word, "true True false False"))
        return json_boolean(word_in(word, "true True"));
    return text_to_u64(word, &number) == 0 ? json_integer((json_int_t)number) : NULL;
}

json_t *literal_value(struct arena *arena, const char **text)
{
    return take_value(arena, text, 0);
}

json_t *literal_members(struct arena *arena, const char **text, char closer)
{
    return take_items(arena, text, json_object(), closer, 0);
}
