#include "base/path.h"
#include "base/text.h"
#include "corpus/bounds.h"
#include "corpus/gates/model.h"

static gate_model *const models[TOOL_COUNT] = {
    [TOOL_CLAUDE] = judge_claude_or_cursor,
    [TOOL_CODEX] = judge_codex,
    [TOOL_GEMINI] = judge_gemini,
    [TOOL_OPENCODE] = judge_opencode,
    [TOOL_CURSOR] = judge_claude_or_cursor,
    [TOOL_VSCODE] = judge_vscode,
    [TOOL_ROO] = judge_roo,
};

void gate_free(struct gate *gate)
{
    for (size_t i = 0; gate->compiled && i < gate->settings->rules.count; i++)
        pcre2_code_free(gate->compiled[i]);
    free((void *)gate->compiled);
    pcre2_match_data_free(gate->match);
    pcre2_match_context_free(gate->limits);
    arena_free(&gate->scratch);
    free(gate);
}

int gate_open(struct settings *settings, struct gate **ret)
{
    cleanup(gate_freep) struct gate *gate = calloc(1, sizeof(*gate));

    if (!gate)
        return -ENOMEM;
    gate->settings = settings;
    gate->compiled = calloc(settings->rules.count + 1, sizeof(pcre2_code *));
    gate->match = pcre2_match_data_create(1, NULL);
    gate->limits = pcre2_match_context_create(NULL);
    if (!gate->compiled || !gate->match || !gate->limits)
        return -ENOMEM;
    pcre2_set_match_limit(gate->limits, MATCH_STEPS_MAX);

    for (size_t i = 0; i < settings->rules.count; i++) {
        const struct foreign_rule *rule = &settings->rules.items[i];
        PCRE2_SIZE offset = 0;
        int error = 0;

        if (!rule->regex || rule->flaw)
            continue;
        gate->compiled[i] =
            pcre2_compile((PCRE2_SPTR)rule->regex, PCRE2_ZERO_TERMINATED, 0, &error, &offset, NULL);
        if (!gate->compiled[i])
            list_add(settings->arena, &settings->notes,
                     arena_printf(settings->arena, "this pattern is invalid: %s", rule->text));
    }
    *ret = take_ptr(&gate);
    return 0;
}

const struct foreign_rule *gate_next_match(struct gate *gate, enum subject subject,
                                           const char *text, const struct foreign_rule *after)
{
    const struct foreign_rule *rules = gate->settings->rules.items;
    size_t size = strlen(text);

    for (size_t i = after ? (size_t)(after - rules) + 1 : 0; i < gate->settings->rules.count; i++)
        if (gate->compiled[i] && rules[i].subject == subject &&
            pcre2_match(gate->compiled[i], (PCRE2_SPTR)text, size, 0, 0, gate->match,
                        gate->limits) != PCRE2_ERROR_NOMATCH)
            return &rules[i];
    return NULL;
}

const struct foreign_rule *gate_strictest(struct gate *gate, enum subject subject, const char *text)
{
    const struct foreign_rule *best = NULL;

    for (const struct foreign_rule *rule = NULL;
         (rule = gate_next_match(gate, subject, text, rule));)
        if (!best || rule->decision > best->decision)
            best = rule;
    return best;
}

struct ruling ruling_of(const struct foreign_rule *rule, enum decision otherwise)
{
    return (struct ruling){ rule ? rule->decision : otherwise, rule };
}

struct ruling ruling_worse(struct ruling a, struct ruling b)
{
    return b.decision > a.decision || (b.decision == a.decision && !a.rule) ? b : a;
}

const char *shell_script_of(const struct simple_command *command, size_t first, const char *shells,
                            const char *options)
{
    if (first + 3 > command->words.count)
        return NULL;

    const struct word *words = command->words.items + first;
    if (!word_in(path_last(words[0].value), shells) || !word_in(words[1].value, options))
        return NULL;
    return words[2].value;
}

int gate_judge(struct gate *gate, const char *command, struct ruling *ret)
{
    gate_model *model = models[gate->settings->tool];
    struct shell_line line = shell_parse(&gate->scratch, command);
    struct ruling ruling = model ? model(gate, &line) : ruling_of(NULL, DECISION_ALLOW);

    int r = arena_status(&gate->scratch);
    arena_free(&gate->scratch);
    gate->scratch = (struct arena){ 0 };
    if (r == 0)
        *ret = ruling;
    return r;
}
