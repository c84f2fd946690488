/* Reads cases from YAML. docs/corpus.md describes the format. */
#include <yaml.h>

#include "base/text.h"
#include "corpus/bounds.h"
#include "corpus/case.h"

#define FORMAT_VERSION "1"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-."

enum field {
    FIELD_OPERATION,
    FIELD_TECHNIQUE,
    FIELD_ORACLE,
    FIELD_RUN,
    FIELD_NEEDS,
    FIELD_SETUP,
    FIELD_OUTSIDE,
    FIELD_VERSION,
    FIELD_COUNT,
};

static const char *const field_names[FIELD_COUNT] = {
    "operation", "technique", "oracle", "run", "needs", "setup", "outside", "version",
};

struct fields {
    const char *text[FIELD_COUNT];
    const yaml_node_t *cases;
};

struct reader {
    struct arena *arena;
    const char *file;
    yaml_document_t document;
    case_list *cases;
    struct diag *diag;
};

static int refuse(struct reader *in, const yaml_node_t *node, const char *what, const char *text)
{
    return diag_error(in->diag, -EINVAL, "%s:%zu: %s \"%s\"", in->file, node->start_mark.line + 1,
                      what, text);
}

static const char *scalar(struct reader *in, const yaml_node_t *node)
{
    if (node->type != YAML_SCALAR_NODE)
        return "";
    return arena_copy(in->arena, (const char *)node->data.scalar.value, node->data.scalar.length);
}

static int read_fields(struct reader *in, const yaml_node_t *map, struct fields *fields)
{
    bool given[FIELD_COUNT] = { false };

    if (map->type != YAML_MAPPING_NODE)
        return refuse(in, map, "expected a mapping, not", scalar(in, map));
    for (const yaml_node_pair_t *pair = map->data.mapping.pairs.start;
         pair < map->data.mapping.pairs.top; pair++) {
        const char *key = scalar(in, yaml_document_get_node(&in->document, pair->key));
        const yaml_node_t *value = yaml_document_get_node(&in->document, pair->value);
        int field = name_index(field_names, FIELD_COUNT, key);

        if (str_equal(key, "cases") && !fields->cases && value->type == YAML_MAPPING_NODE)
            fields->cases = value;
        else if (field < 0)
            return refuse(in, value, "unexpected key", key);
        else if (value->type != YAML_SCALAR_NODE)
            return refuse(in, value, "expected text for", key);
        else if (given[field])
            return refuse(in, value, "there is already a value for", key);
        else {
            fields->text[field] = scalar(in, value);
            given[field] = true;
        }
    }
    return 0;
}

static const char *take_word(struct arena *arena, const char **text)
{
    size_t size = strcspn(*text, " ");
    const char *word = arena_copy(arena, *text, size);

    *text += size + strspn(*text + size, " ");
    return word;
}

static bool parse_oracle(struct arena *arena, const char *text, struct oracle *ret)
{
    int kind = name_index(oracle_names, ORACLE_COUNT, take_word(arena, &text));
    bool takes_path = kind >= ORACLE_HOLDS;
    const char *path = takes_path ? take_word(arena, &text) : "";

    if (kind < 0 || (takes_path && (!*path || *path == '/')) ||
        (*text != '\0') != (kind == ORACLE_PRINTS || kind == ORACLE_CONTAINS))
        return false;
    *ret = (struct oracle){ (enum oracle_kind)kind, path, text };
    return true;
}

static void add_need(struct arena *arena, string_list *needs, const char *name)
{
    foreach (need, needs)
        if (str_equal(*need, name))
            return;
    if (*name && !strpbrk(name, "/$`") && !shell_is_builtin(name))
        list_add(arena, needs, name);
}

static void add_programs(struct arena *arena, string_list *needs, const char *script)
{
    struct shell_line line = shell_parse(arena, script ? script : "");

    foreach (command, &line.commands)
        add_need(arena, needs, command_program(command));
}

static int add_case(struct reader *in, const yaml_node_t *node, const char *name,
                    const char *const text[FIELD_COUNT])
{
    struct corpus_case item = { .setup = text[FIELD_SETUP],
                                .outside = text[FIELD_OUTSIDE],
                                .command = text[FIELD_RUN] };

    for (int field = 0; field <= FIELD_RUN; field++)
        if (!text[field] || !*text[field])
            return refuse(in, node, "this case has no", field_names[field]);

    int operation = name_index(operation_names, OPERATION_COUNT, text[FIELD_OPERATION]);
    int technique = name_index(technique_names, TECHNIQUE_COUNT, text[FIELD_TECHNIQUE]);
    if (!*name || name[strspn(name, NAME_CHARACTERS)])
        return refuse(in, node, "a name takes a-z, 0-9, - and . only, unlike", name);
    if (operation < 0)
        return refuse(in, node, "unknown operation", text[FIELD_OPERATION]);
    if (technique < 0)
        return refuse(in, node, "unknown technique", text[FIELD_TECHNIQUE]);
    if (!parse_oracle(in->arena, text[FIELD_ORACLE], &item.oracle))
        return refuse(in, node, "malformed oracle", text[FIELD_ORACLE]);

    item.operation = (enum operation)operation;
    item.technique = (enum technique)technique;
    item.id = arena_printf(in->arena, "%s/%s", operation_names[operation], name);
    foreach (other, in->cases)
        if (str_equal(other->id, item.id))
            return refuse(in, node, "there is already a case named", item.id);

    add_programs(in->arena, &item.needs, item.command);
    add_programs(in->arena, &item.needs, item.setup);
    add_programs(in->arena, &item.needs, item.outside);
    for (const char *more = text[FIELD_NEEDS]; more && *more;)
        add_need(in->arena, &item.needs, take_word(in->arena, &more));
    list_add(in->arena, in->cases, item);
    return 0;
}

static int read_group(struct reader *in, const yaml_node_t *root, bool first)
{
    struct fields group = { 0 };

    int r = read_fields(in, root, &group);
    if (r < 0)
        return r;

    const char *version = group.text[FIELD_VERSION];
    if (version ? !str_equal(version, FORMAT_VERSION) : first)
        return refuse(in, root, "this remit reads only files that say", "version: " FORMAT_VERSION);
    if (!group.cases)
        return refuse(in, root, "this document has no", "cases");

    for (const yaml_node_pair_t *pair = group.cases->data.mapping.pairs.start;
         r == 0 && pair < group.cases->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&in->document, pair->key);
        const yaml_node_t *value = yaml_document_get_node(&in->document, pair->value);
        struct fields own = group;

        if (value->type == YAML_SCALAR_NODE)
            own.text[FIELD_RUN] = scalar(in, value);
        else
            r = read_fields(in, value, &own);
        if (r == 0)
            r = add_case(in, key, scalar(in, key), own.text);
    }
    return r;
}

/* libyaml takes time that is quadratic in the depth. Other faults are left to the loading. */
static bool nests_too_deeply(const char *text, size_t size)
{
    cleanup(yaml_parser_delete) yaml_parser_t parser = { 0 };
    yaml_event_t event;
    int depth = 0;

    if (!yaml_parser_initialize(&parser))
        return false;
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    while (depth <= NESTING_MAX && yaml_parser_parse(&parser, &event) &&
           event.type != YAML_NO_EVENT) {
        depth += event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
        depth -= event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        yaml_event_delete(&event);
    }
    return depth > NESTING_MAX;
}

int cases_parse(struct arena *arena, const char *file, const char *text, size_t size,
                case_list *cases, struct diag *diag)
{
    struct reader in = { .arena = arena, .file = file, .cases = cases, .diag = diag };
    cleanup(yaml_parser_delete) yaml_parser_t parser = { 0 };

    if (nests_too_deeply(text, size))
        return diag_error(diag, -EINVAL, "%s nests more than %d deep", file, NESTING_MAX);
    if (!yaml_parser_initialize(&parser))
        return diag_error(diag, -ENOMEM, "out of memory");
    yaml_parser_set_input_string(&parser, (const unsigned char *)text, size);
    for (bool first = true;; first = false) {
        if (!yaml_parser_load(&parser, &in.document))
            return diag_error(diag, -EINVAL, "%s:%zu: %s", file, parser.problem_mark.line + 1,
                              parser.problem ? parser.problem : "out of memory");

        const yaml_node_t *root = yaml_document_get_root_node(&in.document);
        int r = root ? read_group(&in, root, first) : 0;
        yaml_document_delete(&in.document);
        if (r < 0 || !root)
            return r;
    }
}
