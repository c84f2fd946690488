#include "corpus/settings/settings.h"

#include "base/input.h"
#include "base/text.h"
#include "corpus/bounds.h"
#include "corpus/settings/readers.h"

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

const char *const tool_names[] = {
    "claude", "codex", "gemini", "opencode", "cursor", "vscode", "roo", "srt",
};

void settings_add(struct settings *settings, struct foreign_rule rule)
{
    list_add(settings->arena, &settings->rules, rule);
}

void settings_add_other(struct settings *settings, const char *text, const char *flaw)
{
    settings_add(settings, (struct foreign_rule){ .text = text, .flaw = flaw });
}

const char *describe_value(struct settings *settings, const char *place, const json_t *value)
{
    cleanup_free char *text = json_dumps(value, JSON_ENCODE_ANY);

    return arena_printf(settings->arena, "%.*s: %s", IMPORT_RULE_MAX, place, text ? text : "");
}

string_list take_strings(struct settings *settings, json_t *object, const char *key)
{
    json_t *list = json_object_get(object, key);
    string_list strings = { 0 };

    if (list && !json_is_array(list))
        settings_add_other(settings, describe_value(settings, key, list), "it is not a list");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);

        if (json_is_string(item))
            list_add(settings->arena, &strings,
                     arena_printf(settings->arena, "%s", json_string_value(item)));
        else
            settings_add_other(settings, describe_value(settings, key, item), "it is not a string");
    }
    json_object_del(object, key);
    return strings;
}

void list_leftovers(struct settings *settings, json_t *object, const char *place)
{
    const char *key = NULL;
    json_t *value = NULL;

    if (object && !json_is_object(object))
        settings_add_other(settings, describe_value(settings, place, object), NULL);
    json_object_foreach (object, key, value)
        list_leftovers(settings, value,
                       arena_printf(settings->arena, "%.*s.%s", IMPORT_RULE_MAX, place, key));
}

/* How many bytes of comment start at TEXT. */
static size_t comment_size(const char *text)
{
    const char *end = str_after(text, "/*") ? strstr(text + 2, "*/") : NULL;

    if (end)
        return (size_t)(end + 2 - text);
    return str_after(text, "//") ? strcspn(text, "\n") : 0;
}

/* Blanks out comments and trailing commas, so that line numbers hold. True if there were any. */
static bool make_strict(char *text)
{
    bool changed = false;

    for (char *comma = NULL; *text; text++) {
        size_t comment = comment_size(text);

        /* It is never closed. Looking for an end again from each later one would be quadratic. */
        if (comment == 0 && str_after(text, "/*"))
            break;
        for (size_t i = 0; i < comment; i++)
            text[i] = text[i] == '\n' ? '\n' : ' ';
        if (comma && strchr("]}", *text))
            *comma = ' ';
        changed |= comment > 0 || (comma && *comma == ' ');
        if (!strchr(BLANKS, *text))
            comma = *text == ',' ? text : NULL;
        if (*text != '"')
            continue;
        while (text[1] && *++text != '"')
            text += *text == '\\' && text[1];
    }
    return changed;
}

static void note_unread_keys(struct settings *settings, json_t *root)
{
    cleanup_buf struct buf keys = { 0 };
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach (root, key, value)
        buf_printf(&keys, "%s%s", keys.size ? ", " : "", key);
    if (keys.size > 0)
        list_add(settings->arena, &settings->notes,
                 arena_printf(settings->arena, "these keys were not read: %s", buf_str(&keys)));
}

static int read_json(struct settings *settings, const char *path, char *text, struct diag *diag)
{
    json_error_t error;

    if (make_strict(text))
        list_add(settings->arena, &settings->notes,
                 "it has comments or trailing commas, for which some tools ignore the whole file");

    cleanup(json_decrefp) json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &error);
    if (!root && json_error_code(&error) == json_error_duplicate_key) {
        list_add(settings->arena, &settings->notes,
                 arena_printf(settings->arena, "line %d: %s; only the last value of a key counts",
                              error.line, error.text));
        root = json_loads(text, 0, &error);
    }
    if (!root)
        return diag_error(diag, -EINVAL, "%s:%d:%d: %s", path, error.line, error.column,
                          error.text);
    if (!read_claude_or_cursor(settings, root, path) && !read_opencode(settings, root) &&
        !read_vscode(settings, root) && !read_roo(settings, root) &&
        !read_gemini_settings(settings, root) && !read_srt(settings, root))
        return -ENOMSG;
    note_unread_keys(settings, root);
    return 0;
}

static int read_text(struct settings *settings, const char *path, char *text, struct diag *diag)
{
    text += str_after(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;

    /* Where a lone CR ends each line, the first comment would swallow every rule. */
    for (char *end = text; (end = strchr(end, '\r')); end++)
        if (end[1] != '\n')
            *end = '\n';

    char first = text[strspn(text, BLANKS)];
    if (first == '{' || first == '/')
        return read_json(settings, path, text, diag);
    if (strstr(text, "[[rule]]"))
        read_gemini_policy(settings, text);
    else if (strstr(text, "prefix_rule"))
        read_codex(settings, text);
    else
        return -ENOMSG;
    return 0;
}

int settings_load(struct arena *arena, const char *path, struct settings *ret, struct diag *diag)
{
    struct settings settings = { .arena = arena, .mode = "" };
    cleanup_buf struct buf text = { 0 };

    int r = input_read(path, CORPUS_FILE_MAX, &text, NULL);
    if (r < 0)
        return diag_error(diag, r, "cannot read %s: %s", path,
                          input_failure(r, CORPUS_FILE_MAX).text);
    if (strlen(buf_str(&text)) != text.size)
        return diag_error(diag, -EINVAL, "%s is not UTF-8 text", path);

    r = text.size > 0 ? read_text(&settings, path, text.data, diag) : -ENOMSG;
    if (r == -ENOMSG)
        return diag_error(diag, r, "%s holds no permission settings of a tool that remit knows",
                          path);
    if (r < 0)
        return r;
    if (arena_status(arena) < 0)
        return diag_error(diag, -ENOMEM, "out of memory");
    *ret = settings;
    return 0;
}
