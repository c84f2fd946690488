/* The terminal rules of VS Code, and of Roo Code and Kilo Code. */
#include "base/array.h"
#include "base/text.h"
#include "corpus/settings/readers.h"

#define VSCODE_KEY "chat.tools.terminal.autoApprove"

static void read_vscode_key(struct arena *arena, const char *key, struct foreign_rule *rule)
{
    const char *end = *key == '/' ? strrchr(key + 1, '/') : NULL;

    if (end && end > key + 1 && !end[1 + strspn(end + 1, "dgimsuvy")]) {
        const char *regex = arena_copy(arena, key + 1, (size_t)(end - key - 1));

        rule->regex = arena_printf(arena, "%s%s", strchr(end, 'i') ? "(?i)" : "", regex);
        rule->globs = globs_from_regex(arena, regex, false);
    } else {
        rule->regex = arena_printf(arena, "^%s%s\\b", strchr(key, '/') ? "(?:\\./)?" : "",
                                   regex_quote(arena, str_after(key, "./") ? key + 2 : key));
        rule->globs = list_of(arena, arena_printf(arena, "%s *", key));
    }
}

bool read_vscode(struct settings *settings, json_t *root)
{
    json_t *entries = json_object_get(root, VSCODE_KEY), *value = NULL;
    const char *key = NULL;

    if (!json_is_object(entries))
        return false;
    settings->tool = TOOL_VSCODE;
    json_object_foreach (entries, key, value) {
        const json_t *approve = json_is_object(value) ? json_object_get(value, "approve") : value;
        struct foreign_rule rule = {
            .text = describe_value(settings, key, value),
            .subject = SUBJECT_COMMAND,
            .decision = json_is_true(approve) ? DECISION_ALLOW : DECISION_PROMPT,
            .whole_line = json_is_true(json_object_get(value, "matchCommandLine")),
        };

        read_vscode_key(settings->arena, key, &rule);
        if (json_is_boolean(approve))
            settings_add(settings, rule);
        else
            settings_add_other(settings, rule.text, "it is neither true nor false");
    }
    json_object_del(root, VSCODE_KEY);
    return true;
}

static void read_prefixes(struct settings *settings, json_t *holder, const char *key,
                          enum decision decision)
{
    struct arena *arena = settings->arena;
    string_list prefixes = take_strings(settings, holder, key);
    bool off = json_is_false(json_object_get(holder, "autoApprovalEnabled")) ||
               json_is_false(json_object_get(holder, "alwaysAllowExecute")) ||
               json_is_false(json_object_get(holder, "enabled"));

    foreach (prefix, &prefixes)
        settings_add(
            settings,
            (struct foreign_rule){
                .text = arena_printf(arena, "%s: %s", key, *prefix),
                .decision = decision,
                .subject = SUBJECT_COMMAND,
                .flaw = off ? "auto-approval is off, so the lists are not consulted" : NULL,
                .globs = list_of(arena, arena_printf(arena, "%s*", *prefix)),
                .regex = arena_printf(arena, "(?i)^%s",
                                      str_equal(*prefix, "*") ? "" : regex_quote(arena, *prefix)),
                .priority = (int)strlen(*prefix),
            });
}

bool read_roo(struct settings *settings, json_t *root)
{
    const struct {
        json_t *holder;
        const char *top, *denied, *allowed;
    } places[] = {
        { root, "", "deniedCommands", "allowedCommands" },
        { root, "", "roo-cline.deniedCommands", "roo-cline.allowedCommands" },
        { root, "", "kilo-code.deniedCommands", "kilo-code.allowedCommands" },
        { json_object_get(root, "globalSettings"), "globalSettings", "deniedCommands",
          "allowedCommands" },
        { json_object_get(json_object_get(root, "autoApproval"), "execute"), "autoApproval",
          "denied", "allowed" },
    };

    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        if (!json_object_get(places[i].holder, places[i].denied) &&
            !json_object_get(places[i].holder, places[i].allowed))
            continue;
        settings->tool = TOOL_ROO;
        read_prefixes(settings, places[i].holder, places[i].denied, DECISION_DENY);
        read_prefixes(settings, places[i].holder, places[i].allowed, DECISION_ALLOW);
        list_leftovers(settings, json_object_get(root, places[i].top), places[i].top);
        json_object_del(root, places[i].top);
        return true;
    }
    return false;
}
