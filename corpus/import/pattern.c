#include <ctype.h>

#include "base/text.h"
#include "corpus/import/translate.h"

/* The size of a plain class such as [a-z0-9] at TEXT, or 0. */
static size_t class_size(const char *text)
{
    const char *at = text + 1;

    while (*text == '[' && isalnum((unsigned char)*at))
        at += at[1] == '-' && isalnum((unsigned char)at[2]) && at[2] >= *at ? 3 : 1;
    return at > text + 1 && *at == ']' ? (size_t)(at + 1 - text) : 0;
}

const char *pattern_from_name(struct arena *arena, const char *name)
{
    cleanup_buf struct buf out = { 0 };

    for (; *name; name++) {
        size_t class = class_size(name);
        unsigned char c = (unsigned char)*name;

        if (class > 0) {
            buf_add(&out, name, class);
            name += class - 1;
        } else if (!isprint(c)) {
            buf_printf(&out, "\\x%02x", c);
        } else if (!str_after(name, "**")) {
            buf_printf(&out, "%s%c", strchr("\\\"${}[] ", c) ? "\\" : "", c);
        }
    }
    return arena_copy_buf(arena, &out);
}

const char *pattern_from_path(struct arena *arena, const char *glob, bool beneath)
{
    cleanup_buf struct buf out = { 0 };
    const char *last = "";

    if (*glob != '/') {
        if (glob[1] && glob[1] != '/')
            return NULL;
        buf_add_str(&out, *glob++ == '~' ? "$HOME" : "$WORKSPACE");
    }
    while (*(glob += strspn(glob, "/"))) {
        const char *name = arena_copy(arena, glob, strcspn(glob, "/"));
        bool any_depth = str_equal(name, "**");

        glob += strcspn(glob, "/");
        if (str_equal(name, ".."))
            return NULL;
        if (str_equal(name, ".") || (any_depth && str_equal(last, "**")))
            continue;
        buf_printf(&out, "/%s", any_depth ? name : pattern_from_name(arena, name));
        last = name;
    }
    if ((beneath || out.size == 0) && !str_equal(last, "**"))
        buf_add_str(&out, "/**");
    return arena_printf(arena, "\"%s\"", buf_str(&out));
}
