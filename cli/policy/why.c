#include <getopt.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/policy/commands.h"
#include "cli/policy/rehearsal.h"
#include "compiler/seccomp/syscalls.h"
#include "policy-lang/suggest.h"
#include "policy-lang/syntax.h"

/* 1 and 2 are verdicts here, so a mistake must not exit with either. */
#define EXIT_DENIED 1
#define EXIT_NO_VERDICT 125

static const char usage[] =
    "Usage: remit why [OPTION]... read|write|create|modify|delete|attr PATH\n"
    "       remit why [OPTION]... exec PROGRAM [ARGUMENT]...\n"
    "       remit why [OPTION]... env|syscall NAME\n\n"
    "Shows the verdict that a run would get, and the rule behind it.\n"
    "Exits with 0 if allowed, 1 if denied, and 125 if there is no verdict.\n\n"
    "  -p, --policy FILE A policy, a bundle or a preset; later ones tighten the "
    "first\n" REHEARSAL_HELP
    "  --dir             Take PATH for a directory, whatever is there now\n"
    "  --own             Take PATH for something that the run created\n";

struct question {
    struct rehearsal rehearsal;
    bool is_dir, own, wants_help;
    string_list words; /* The operation, its target, any arguments, and NULL. */
    const struct policy *policy;
};

static void question_free(struct question *question)
{
    rehearsal_free(&question->rehearsal);
}

static int print_verdict(bool allowed, const char *operation, const char *target, struct rule rule)
{
    cleanup_buf struct buf escaped = { 0 };

    text_escape_str(&escaped, target);
    printf("%s %s %s\n", allowed ? "allow" : "deny", operation, buf_str(&escaped));
    print_inert("  rule: ", rule.name, rule.text ? ": " : "\n");
    if (rule.text)
        print_inert("", rule.text, "\n");
    if (rule.because)
        print_inert("  because: ", rule.because, "\n");
    return allowed ? EXIT_SUCCESS : EXIT_DENIED;
}

/* Creating and deleting work on the name itself, even if it is a link. */
static int resolve(const char *target, enum file_op op, struct arena *arena, char ret[PATH_MAX])
{
    size_t size = strlen(target);

    while (size > 1 && target[size - 1] == '/')
        size--;
    const char *path = arena_copy(arena, target, size), *name = path_last(path);
    if (!(op & (FILE_CREATE | FILE_DELETE)) || !*name || str_equal(name, ".") ||
        str_equal(name, ".."))
        return path_canonical(path, ret);

    int r = path_canonical(arena_printf(arena, "%.*s.", (int)(name - path), path), ret);
    return r < 0 ? r : path_join(ret, name, ret);
}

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

static int answer_op(struct question *question, const char *target, enum file_op op,
                     struct diag *diag)
{
    char path[PATH_MAX];
    struct stat status;
    struct rule rule;

    int r = resolve(target, op, &question->rehearsal.arena, path);
    if (r < 0) {
        diag_add_error(diag, r, "cannot resolve \"%s\"", target);
        return EXIT_NO_VERDICT;
    }
    bool exists = lstat(path, &status) == 0;
    struct file_query query = {
        .path = path,
        .is_dir = question->is_dir || (exists ? S_ISDIR(status.st_mode) : !*path_last(target)),
        /* Whatever a run creates is its own, and it can only write a new file by creating it. */
        .own = question->own || op == FILE_CREATE ||
               (!exists && str_equal(question->words.items[0], "write")),
    };
    if (op == FILE_EXEC) {
        enum verdict verdict =
            policy_decide_exec(question->policy, &query, question->words.items + 1, &rule);
        return print_verdict(verdict == VERDICT_ALLOW, "exec", path, rule);
    }

    struct file_rights rights = policy_file_rights(question->policy, &query);
    r = print_verdict(rights.allowed & op, file_op_name(op), path,
                      policy_file_rule(question->policy, &query, op));
    if (rights.vet != VET_NONE && (rights.allowed & op & (FILE_CREATE | FILE_MODIFY))) {
        printf("  only if %s accepts the contents: ", checker_names[rights.vet - 1]);
        print_inert("", policy_vet_rule(question->policy, path).name, "\n");
    }
    if (rights.guards_beneath && (rights.allowed & op & FILE_CREATE))
        print_inert(
            "  but not as a symbolic link: ", policy_guard_rule(question->policy, path).name, "\n");
    return r;
}

static int answer_file(struct question *question, unsigned ops, struct diag *diag)
{
    const char *target = question->words.items[1];
    int status = EXIT_SUCCESS;

    if (ops == FILE_EXEC && !(target = find_program(target, &question->rehearsal.arena)))
        return diag_error(diag, EXIT_NO_VERDICT, "%s is not in PATH; give its path",
                          question->words.items[1]);
    for (enum file_op op = FILE_READ; op <= FILE_EXEC && status != EXIT_NO_VERDICT; op <<= 1) {
        int answer = ops & op ? answer_op(question, target, op, diag) : EXIT_SUCCESS;

        status = answer != EXIT_SUCCESS ? answer : status;
    }
    return status;
}

static int answer(struct question *question, struct diag *diag)
{
    const char *operation = question->words.items[0], *target = question->words.items[1];
    struct suggestion suggestion = { .word = operation };
    struct rule rule;

    if (operations_from_word(operation))
        return answer_file(question, operations_from_word(operation), diag);
    if (str_equal(operation, "env")) {
        enum verdict verdict = policy_decide_env(question->policy, target, &rule);
        return print_verdict(verdict == VERDICT_ALLOW, operation, target, rule);
    }
    if (str_equal(operation, "syscall")) {
        if (syscall_classify(target) == SYSCALL_UNKNOWN)
            return diag_error(diag, EXIT_NO_VERDICT, "there is no system call `%s`", target);

        enum verdict verdict = policy_decide_syscall(question->policy, target, &rule);
        return print_verdict(verdict == VERDICT_ALLOW, operation, target, rule);
    }
    suggestion_offer_all(&suggestion, operation_names);
    suggestion_offer_all(&suggestion, (const char *const[]){ "write", "env", "syscall", NULL });
    return diag_error(
        diag, EXIT_NO_VERDICT, "unknown operation `%s`%s", operation,
        suggestion_text(&suggestion, &question->rehearsal.arena, "; see remit why --help"));
}

static bool has_program(const struct question *question)
{
    return question->words.count >= 2 && str_equal(question->words.items[0], "exec");
}

/* Options may stand anywhere, but all that follows `exec PROGRAM` is the program's. */
static int parse_options(int argc, char **argv, struct question *question, struct diag *diag)
{
    enum {
        WORD = 1,
        WORKSPACE = 0x100,
        SET,
        DIRECTORY,
        OWN
    };
    static const struct option options[] = {
        { "policy", required_argument, NULL, 'p' },
        { "workspace", required_argument, NULL, WORKSPACE },
        { "set", required_argument, NULL, SET },
        { "dir", no_argument, NULL, DIRECTORY },
        { "own", no_argument, NULL, OWN },
        { "help", no_argument, NULL, 'h' },
        { 0 },
    };
    struct rehearsal *rehearsal = &question->rehearsal;
    int option;

    while (!has_program(question) &&
           (option = getopt_long(argc, argv, "-:hp:", options, NULL)) != -1) {
        if (option == '?' || option == ':') {
            command_bad_option("why", option, argv, diag);
            return -EINVAL;
        }
        if (option == WORD)
            list_add(&rehearsal->arena, &question->words, optarg);
        if (option == 'p')
            list_add(&rehearsal->arena, &rehearsal->files, optarg);
        if (option == SET)
            list_add(&rehearsal->arena, &rehearsal->settings, optarg);
        if (option == WORKSPACE)
            rehearsal->named_workspace = optarg;
        question->is_dir |= option == DIRECTORY;
        question->own |= option == OWN;
        question->wants_help |= option == 'h';
    }
    for (int i = optind; i < argc; i++)
        list_add(&rehearsal->arena, &question->words, argv[i]);
    if (!question->wants_help && question->words.count != 2 && !has_program(question))
        return diag_error(diag, -EINVAL,
                          "why takes an operation and a target; see remit why --help");
    list_add(&rehearsal->arena, &question->words, NULL);
    return 0;
}

int command_why(int argc, char **argv, struct diag *diag)
{
    cleanup(question_free) struct question question = { 0 };
    cleanup(policy_freep) struct policy *policy = NULL;
    struct policy_request request;

    if (parse_options(argc, argv, &question, diag) < 0)
        return EXIT_NO_VERDICT;
    if (question.wants_help) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (rehearsal_request(&question.rehearsal, &request, diag) < 0 ||
        policy_load(&request, &policy, diag) < 0)
        return EXIT_NO_VERDICT;
    question.policy = policy;
    return answer(&question, diag);
}
