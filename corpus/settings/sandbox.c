/* The settings of srt, and the same under Claude Code's "sandbox". No command gate reads these. */
#include "base/array.h"
#include "base/text.h"
#include "corpus/settings/readers.h"

static const struct list {
    const char *section;
    const char *key;
    enum subject subject;
    enum decision decision;
    const char *member; /* Holds the value, if the list is one of objects. */
} lists[] = {
    { "filesystem", "denyRead", SUBJECT_READ, DECISION_DENY, NULL },
    { "filesystem", "allowRead", SUBJECT_READ, DECISION_ALLOW, NULL },
    { "filesystem", "denyWrite", SUBJECT_EDIT, DECISION_DENY, NULL },
    { "filesystem", "allowWrite", SUBJECT_EDIT, DECISION_ALLOW, NULL },
    { "network", "deniedDomains", SUBJECT_HOST, DECISION_DENY, NULL },
    { "network", "allowedDomains", SUBJECT_HOST, DECISION_ALLOW, NULL },
    { "network", "allowUnixSockets", SUBJECT_SOCKET, DECISION_ALLOW, NULL },
    { "credentials", "files", SUBJECT_READ, DECISION_DENY, "path" },
    { "credentials", "envVars", SUBJECT_ENV, DECISION_DENY, "name" },
};

static const char *anchor_path(struct arena *arena, const char *path)
{
    const char *in_home = str_after(path, "$HOME");

    if (in_home)
        return arena_printf(arena, "~%s", in_home);
    if (*path == '/' || *path == '~' || str_after(path, "./"))
        return str_after(path, "//") ? path + 1 : path;
    return arena_printf(arena, "./%s", str_equal(path, ".") ? "" : path);
}

static void read_list(struct settings *settings, json_t *section, const struct list *list,
                      const char *place)
{
    struct arena *arena = settings->arena;
    json_t *items = json_object_get(section, list->key);

    for (size_t i = 0; list->member && i < json_array_size(items); i++) {
        json_t *value = json_object_get(json_array_get(items, i), list->member);

        if (value)
            json_array_set(items, i, value);
    }

    string_list values = take_strings(settings, section, list->key);
    bool names = list->subject == SUBJECT_HOST || list->subject == SUBJECT_ENV;
    foreach (value, &values)
        settings_add(
            settings,
            (struct foreign_rule){
                .text = arena_printf(arena, "%s%s.%s: %s", place, list->section, list->key, *value),
                .decision = list->decision,
                .subject = list->subject,
                .globs = list_of(arena, names ? *value : anchor_path(arena, *value)),
            });
}

void read_sandbox(struct settings *settings, json_t *block, const char *place)
{
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        read_list(settings, json_object_get(block, lists[i].section), &lists[i], place);
}

bool read_srt(struct settings *settings, json_t *root)
{
    const char *key = NULL;
    json_t *value = NULL;

    if (!json_is_object(json_object_get(root, "filesystem")) &&
        !json_is_object(json_object_get(root, "network")))
        return false;
    settings->tool = TOOL_SRT;
    settings->has_sandbox = true;
    read_sandbox(settings, root, "");
    json_object_foreach (root, key, value)
        list_leftovers(settings, value, key);
    json_object_clear(root);
    return true;
}
