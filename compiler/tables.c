#include "compiler/tables.h"

#include "policy-lang/expand.h"

bool tables_scope_within(const struct tables *tables, uint16_t inner, uint16_t outer)
{
    while (inner > outer)
        inner = tables->scopes.items[inner].parent;
    return inner == outer;
}

const char *pattern_body(const char *text)
{
    const char *body = text + template_variable_size(text);

    return (*body == '/' || !*body) && !template_next_variable(body) ? body : NULL;
}

const char *pattern_root(const char *text, struct arena *arena)
{
    size_t size = template_variable_size(text);

    return size > 0 ? arena_copy(arena, text + 2, size - 3) : "";
}
