/* `remit why` for files. */
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/policy/why.h"
#include "compiler/question.h"

/* As a shell would find it. NULL if it is not there. */
static const char *find_program(const char *name, struct arena *arena)
{
    const char *search = getenv("PATH");
    struct stat status;

    if (strchr(name, '/'))
        return name;
    for (const char *at = search ? search : "/usr/bin:/bin", *end;; at = end + 1) {
        end = strchrnul(at, ':');

        const char *path =
            arena_printf(arena, "%.*s%s/%s", (int)(end - at), at, end > at ? "" : ".", name);
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return path;
        if (!*end)
            return NULL;
    }
}

static void add_consequences(struct finding *finding, struct inquiry *inquiry, enum file_op op,
                             const struct file_rights *rights)
{
    if (op & (FILE_READ | FILE_EXEC))
        finding_add_labels(finding, inquiry, rights->labels);
    if (rights->vet != VET_NONE && (op & (FILE_CREATE | FILE_MODIFY)))
        finding_add_condition(finding, inquiry, "only if %s accepts the contents: %s",
                              checker_names[rights->vet - 1],
                              policy_vet_rule(inquiry->policy, finding->target).name);
    if (rights->guards_beneath && (op & FILE_CREATE))
        finding_add_condition(finding, inquiry, "but not as a symbolic link: %s",
                              policy_guard_rule(inquiry->policy, finding->target).name);
}

static int answer_op(struct inquiry *inquiry, const char *target, enum file_op op,
                     struct diag *diag)
{
    char path[PATH_MAX];
    struct stat status;

    int r = question_resolve(target, op, path);
    if (r < 0) {
        diag_add_error(diag, r, "cannot resolve \"%s\"", target);
        return EXIT_NO_VERDICT;
    }
    bool exists = lstat(path, &status) == 0;
    struct file_query query = {
        .path = path,
        .is_dir = inquiry->is_dir || (exists ? S_ISDIR(status.st_mode) : !*path_last(target)),
        /* Whatever a run creates is its own, and it can only write a new file by creating it. */
        .own = inquiry->own || op == FILE_CREATE ||
               (!exists && str_equal(inquiry->words.items[0], "write")),
        .labels = inquiry->labels,
    };
    struct file_rights rights = policy_file_rights(inquiry->policy, &query);
    struct finding finding = { .verdict = file_verdict(&rights, op),
                               .op = file_op_name(op),
                               .target = path };

    if (op == FILE_EXEC)
        finding.verdict =
            policy_decide_exec(inquiry->policy, &query, inquiry->words.items + 1, &finding.rule);
    else
        finding.rule = policy_file_rule(inquiry->policy, &query, op);
    if (finding.verdict != VERDICT_DENY)
        add_consequences(&finding, inquiry, op, &rights);
    return finding_print(&finding, inquiry, diag);
}

int answer_file(struct inquiry *inquiry, unsigned ops, struct diag *diag)
{
    const char *target = inquiry->words.items[1];
    int status = EXIT_SUCCESS;

    if (ops == FILE_EXEC && !(target = find_program(target, &inquiry->rehearsal.arena)))
        return diag_error(diag, EXIT_NO_VERDICT, "%s is not in PATH; give its path",
                          inquiry->words.items[1]);
    for (enum file_op op = FILE_READ; op <= FILE_EXEC && status != EXIT_NO_VERDICT; op <<= 1) {
        int answer = ops & op ? answer_op(inquiry, target, op, diag) : EXIT_SUCCESS;

        if (answer != EXIT_SUCCESS && !(answer == EXIT_ASKED && status == EXIT_DENIED))
            status = answer;
    }
    return status;
}
