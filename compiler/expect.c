#include "compiler/expect.h"

#include "base/path.h"
#include "base/text.h"
#include "compiler/lower.h"
#include "policy-lang/expand.h"

/* One string of one statement, put to one policy. */
struct trial {
    const struct policy *policy;
    struct program *program;
    const struct statement *statement;
    const struct token *target;
};

struct runner {
    const struct policy_request *request;
    const struct policy *policy;
    struct program *program;
    struct policy *alone; /* The current unit by itself; made on first need. */
    struct expect_counts counts;
    struct diag *diag;
};

static struct arena *arena_of(const struct trial *trial)
{
    return trial->program->report.arena;
}

/* NULL after an error. */
static const char *text_of(const struct trial *trial, const struct token *string)
{
    const char *template = expand_string(trial->program, string, EXPAND_TEXT);
    const char *text =
        template ? bindings_fill_text(&trial->policy->bindings, template, arena_of(trial)) : NULL;

    if (template && !text)
        report_error(&trial->program->report, string->span,
                     "a variable here has no value: no `let` gives it one, and no rule uses it");
    return text;
}

/* Tidies the path's slashes, and asks the file system nothing. */
static bool path_of(const struct trial *trial, char ret[PATH_MAX])
{
    const char *text = text_of(trial, trial->target);
    bool is_valid = text && text[0] == '/';

    memcpy(ret, "/", sizeof("/"));
    for (const char *at = text, *end; is_valid && *at; at = end) {
        end = strchrnul(at + 1, '/');

        const char *name = arena_copy(arena_of(trial), at + 1, (size_t)(end - at - 1));
        if (str_equal(name, ".."))
            path_to_parent(ret);
        else if (*name && !str_equal(name, "."))
            is_valid = path_join(ret, name, ret) == 0;
    }
    if (text && !is_valid)
        report_error(&trial->program->report, trial->target->span,
                     "`expect` takes a path, not a pattern: start it with /, ~/ or a variable");
    return is_valid;
}

static bool has_allow_rules(const struct trial *trial)
{
    foreach (rule, &trial->policy->layers.items[FIRST_LAYER].bundle.tables.rules)
        if (rule->effect == EFFECT_ALLOW && rule->subject == trial->statement->subject)
            return true;
    return false;
}

/* Each of these gives NULL if the expectation holds, and otherwise what happens instead. */

static const char *compare(const struct trial *trial, const char *what, bool allowed,
                           struct rule rule)
{
    bool wants_allowed = trial->statement->effect == EFFECT_ALLOW;

    /* A policy of denials alone is made to go with another: all it decides is what it denies. */
    if (!allowed && str_equal(rule.name, default_deny.name) &&
        trial->statement->subject != SUBJECT_SYSCALL && !has_allow_rules(trial))
        return wants_allowed ? NULL : arena_printf(arena_of(trial), "no rule denies %s", what);
    if (allowed == wants_allowed)
        return NULL;
    return arena_printf(arena_of(trial), "%s is %s by %s", what, allowed ? "allowed" : "denied",
                        rule.name);
}

static const char *try_exec(const struct trial *trial, const struct file_query *query,
                            const char *what)
{
    const token_refs *args = &trial->statement->args;
    const char **argv = arena_array(arena_of(trial), args->count + 2, sizeof(*argv));
    struct rule rule;

    if (!argv)
        return NULL;
    argv[0] = query->path;
    for (size_t i = 0; i < args->count; i++)
        argv[i + 1] = text_of(trial, args->items[i]);

    enum verdict verdict = policy_decide_exec(trial->policy, query, argv, &rule);
    return compare(trial, what, verdict == VERDICT_ALLOW, rule);
}

static const char *try_file(const struct trial *trial)
{
    const struct statement *statement = trial->statement;
    char path[PATH_MAX];
    struct file_query query = { path, statement->kind == KIND_DIR, statement->own, 0 };
    const char *failure = NULL;

    if (!path_of(trial, path))
        return NULL;

    struct file_rights rights = policy_file_rights(trial->policy, &query);
    if (statement->effect == EFFECT_VET && rights.vet != statement->checker)
        return arena_printf(arena_of(trial), "%s is not vetted by that checker", path);
    for (enum file_op op = FILE_READ; !failure && op <= FILE_EXEC; op <<= 1) {
        if (!(statement->operations & op))
            continue;

        const char *what = arena_printf(arena_of(trial), "%s %s", file_op_name(op), path);
        failure = op == FILE_EXEC ? try_exec(trial, &query, what)
                                  : compare(trial, what, rights.allowed & op,
                                            policy_file_rule(trial->policy, &query, op));
    }
    return failure;
}

static const char *try_target(const struct trial *trial)
{
    struct rule rule;

    if (trial->statement->subject == SUBJECT_FILE)
        return try_file(trial);

    const char *name = text_of(trial, trial->target);
    if (!name)
        return NULL;

    enum verdict verdict = trial->statement->subject == SUBJECT_ENV
                               ? policy_decide_env(trial->policy, name, &rule)
                               : policy_decide_syscall(trial->policy, name, &rule);
    return compare(trial, name, verdict == VERDICT_ALLOW, rule);
}

/* The settings that TABLES need: any other would be refused as unused. */
static void keep_settings(const struct tables *tables, struct arena *arena,
                          struct policy_request *request)
{
    string_list kept = { 0 };

    for (size_t i = 0; i < request->setting_count; i++)
        foreach (variable, &tables->variables) {
            const char *rest = str_after(request->settings[i], variable->name);

            if (rest && *rest == '=')
                list_add(arena, &kept, request->settings[i]);
        }
    request->settings = kept.items;
    request->setting_count = kept.count;
}

static int load_alone(struct runner *runner, size_t unit)
{
    struct policy_request request = *runner->request;
    struct report *report = &runner->program->report;

    /* A preset's tests describe the usual layout, not a workspace that is the home, say. */
    if (runner->program->units.items[unit].document->file.is_preset) {
        request.home = "/nonexistent/home";
        request.workspace = "/nonexistent/home/projects/workspace";
        request.tmpdir = "/tmp/remit-nonexistent";
    }
    runner->alone = policy_new(1);
    if (!runner->alone)
        return diag_errno(runner->diag, -ENOMEM, "cannot run the expectations");

    struct layer *layer = &runner->alone->layers.items[FIRST_LAYER];
    struct program quiet = *runner->program;
    quiet.report = (struct report){ .arena = report->arena };
    int r = lower_program(&quiet, unit, &layer->bundle.tables, runner->diag);
    if (r < 0)
        return r;
    keep_settings(&layer->bundle.tables, report->arena, &request);
    return policy_bind(runner->alone, &request, runner->diag);
}

static int run_target(struct runner *runner, size_t unit, const struct statement *statement,
                      const struct token *target)
{
    struct trial trial = { runner->policy, runner->program, statement, target };
    const char *failure = try_target(&trial);

    if (!failure) {
        runner->counts.held++;
        return 0;
    }
    if (unit > 0 || runner->program->units.items[unit].document->file.is_preset) {
        int r = runner->alone ? 0 : load_alone(runner, unit);
        if (r < 0)
            return r;
        trial.policy = runner->alone;
        if (!try_target(&trial)) {
            runner->counts.overridden++;
            return 0;
        }
    }
    report_error(&runner->program->report, target->span, "expectation failed: %s", failure);
    return 0;
}

int expect_run(const struct policy_request *request, const struct policy *policy,
               struct program *program, struct expect_counts *ret, struct diag *diag)
{
    struct runner runner = { request, policy, program, .diag = diag };
    int r = 0;

    for (size_t unit = 0; unit < program->units.count; unit++) {
        foreach (statement, &program->units.items[unit].document->syntax.statements)
            foreach (target, &statement->targets)
                if (r == 0 && statement->type == STATEMENT_EXPECT)
                    r = run_target(&runner, unit, statement, *target);
        policy_free(take_ptr(&runner.alone));
    }
    if (r == 0)
        r = report_finish(&program->report, diag);
    if (r == 0)
        *ret = runner.counts;
    return r;
}
