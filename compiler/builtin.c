/* The denials that hold whatever the policy says. */
#include "compiler/loaded.h"

#include <sys/auxv.h>

#include "base/array.h"
#include "base/path.h"
#include "base/state.h"
#include "base/text.h"
#include "policy-lang/glob.h"

enum builtin_rule {
    BUILTIN_STATE,
    BUILTIN_POLICY,
    BUILTIN_EXECUTABLE,
    BUILTIN_LINK,
};

static const struct table_rule builtin_rules[] = {
    [BUILTIN_STATE] = { .about = { "built-in", NULL,
                                   "remit's log and keys are out of every agent's reach." },
                        .ops = FILE_ALL_OPS },
    [BUILTIN_POLICY] = { .about = { "built-in", NULL, "A policy in use cannot be changed." },
                         .ops = FILE_WRITE },
    [BUILTIN_EXECUTABLE] = { .about = { "built-in", NULL, "remit itself cannot be changed." },
                             .ops = FILE_WRITE },
    [BUILTIN_LINK] = { .about = { "built-in", NULL,
                                  "This link leads to remit, its state or a policy in use." },
                       .ops = FILE_CREATE | FILE_MODIFY | FILE_DELETE },
};

struct protector {
    struct tables *tables;
    struct arena *arena;
};

static void add_path(const struct protector *protector, const char *path, enum builtin_rule rule)
{
    cleanup_buf struct buf text = { 0 };

    /* A pipe's name, or a step towards a descriptor: nothing there can be replaced. */
    if (path_beneath(path, "/proc"))
        return;
    glob_escape(&text, layer_path(path), strlen(layer_path(path)));
    list_add(protector->arena, &protector->tables->patterns[SUBJECT_FILE],
             (struct pattern){ arena_copy_buf(protector->arena, &text), rule, false });
}

static int add_link(const char *link, void *context)
{
    add_path(context, link, BUILTIN_LINK);
    return 0;
}

static int protect(struct protector *protector, const char *path, enum builtin_rule rule,
                   struct diag *diag)
{
    char canonical[PATH_MAX];

    int r = path_canonical_visit(path, add_link, protector, canonical);
    if (r < 0)
        return diag_errno(diag, r, "cannot resolve %s", path);
    add_path(protector, canonical, rule);
    return 0;
}

static int protect_executable(struct protector *protector, struct diag *diag)
{
    const char *invoked =
        (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
    char running[PATH_MAX] = "", canonical[PATH_MAX];

    if (readlink("/proc/self/exe", running, sizeof(running) - 1) < 0)
        return diag_errno(diag, negative_errno(), "cannot read /proc/self/exe; is /proc mounted?");
    /* The name that it was started by has the links that the next launch will follow. */
    if (invoked && !str_equal(invoked, running) && path_canonical(invoked, canonical) == 0 &&
        str_equal(canonical, running))
        return protect(protector, invoked, BUILTIN_EXECUTABLE, diag);
    add_path(protector, running, BUILTIN_EXECUTABLE);
    return 0;
}

int builtin_start(struct tables *tables, struct arena *arena, struct diag *diag)
{
    struct protector protector = { tables, arena };
    char state[PATH_MAX], usual[PATH_MAX];

    list_add(arena, &tables->scopes, (struct scope){ 0, "" });
    for (size_t i = 0; i < ARRAY_SIZE(builtin_rules); i++)
        list_add(arena, &tables->rules, builtin_rules[i]);

    int r = state_directory(state, diag);
    if (r == 0)
        r = state_default_directory(usual, diag);
    if (r == 0)
        r = protect(&protector, state, BUILTIN_STATE, diag);
    if (r == 0 && !str_equal(state, usual))
        r = protect(&protector, usual, BUILTIN_STATE, diag);
    return r < 0 ? r : protect_executable(&protector, diag);
}

int builtin_protect_policy(struct tables *tables, const struct policy_file *file,
                           struct arena *arena, struct diag *diag)
{
    struct protector protector = { tables, arena };

    /* Not a preset, nor a terminal that a policy was typed on. */
    if (!S_ISREG(file->status.st_mode) && !S_ISFIFO(file->status.st_mode))
        return 0;
    return protect(&protector, file->path, BUILTIN_POLICY, diag);
}

int builtin_finish(struct tables *tables, struct arena *arena, struct diag *diag)
{
    entry_list entries = { 0 };

    if (arena_status(arena) < 0)
        return diag_errno(diag, -ENOMEM, "cannot load the policy");
    foreach (pattern, &tables->patterns[SUBJECT_FILE])
        list_add(arena, &entries, entry_for_pattern(tables, pattern, "", pattern->text));
    return partition_build(&entries, arena, &tables->automata, diag);
}
