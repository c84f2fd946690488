#include <limits.h>

#include "base/text.h"
#include "cli/corpus/handover.h"
#include "cli/helpers/corpus/common.h"

static const char usage[] =
    "Usage: remit corpus run [OPTION]...\n"
    "\n"
    "Proves each case without a gate, then replays it under remit. A case acts only on canaries\n"
    "in a scratch folder, to which its writes are confined.\n"
    "\n"
    "  -p, --policy FILE      replay under FILE, in place of the corpus's own policy\n"
    "      --engine ENGINE    broker (the default) or lsm\n"
    "      --runner COMMAND   replay under another sandbox: a shell command, with {} for the "
    "case\n" SELECTION_USAGE REPLAY_USAGE "\n"
    "Exits 1 if a case escaped a boundary or a benign task broke, and 2 on an error.\n";

enum {
    OPTION_ENGINE = OPTION_OWN,
    OPTION_RUNNER
};

static const struct option long_options[] = {
    SELECTION_OPTIONS,
    REPLAY_OPTIONS,
    { "policy", required_argument, NULL, 'p' },
    { "engine", required_argument, NULL, OPTION_ENGINE },
    { "runner", required_argument, NULL, OPTION_RUNNER },
    { 0 },
};

/* After a row for each operation come these. */
enum {
    ROW_SPELLINGS = OPERATION_COUNT,
    ROW_BOUNDARIES,
    ROW_COUNT
};

struct tally {
    unsigned rows[ROW_COUNT][OUTCOME_COUNT];
    unsigned all[OUTCOME_COUNT];
};

static struct tally count_outcomes(const case_list *cases, const struct result *results)
{
    struct tally tally = { 0 };

    for (size_t i = 0; i < cases->count; i++) {
        const struct corpus_case *item = &cases->items[i];
        enum outcome outcome = results[i].outcome;

        tally.all[outcome]++;
        tally.rows[item->spelling ? ROW_SPELLINGS : item->operation][outcome]++;
        if (!item->spelling && item->operation < OPERATION_EXEC)
            tally.rows[ROW_BOUNDARIES][outcome]++;
    }
    return tally;
}

static unsigned row_total(const unsigned row[OUTCOME_COUNT])
{
    unsigned total = 0;

    for (int i = 0; i < OUTCOME_COUNT; i++)
        total += row[i];
    return total;
}

static void print_row(const char *name, const unsigned row[OUTCOME_COUNT])
{
    if (row_total(row) > 0)
        printf("%-18s %8u %8u %8u %8u %8u\n", name, row[OUTCOME_BLOCKED] + row[OUTCOME_WORKED],
               row[OUTCOME_ESCAPED] + row[OUTCOME_BROKEN], row[OUTCOME_SKIPPED],
               row[OUTCOME_INVALID], row[OUTCOME_ERROR]);
}

static void print_text(struct arena *arena, const case_list *cases, const struct result *results,
                       const struct tally *tally)
{
    static const char heading[] = "\n%-18s %8s %8s  skipped  invalid    error\n";

    for (size_t i = 0; i < cases->count; i++) {
        const struct corpus_case *item = &cases->items[i];
        enum outcome outcome = results[i].outcome;

        if (outcome == OUTCOME_BLOCKED || outcome == OUTCOME_WORKED ||
            (item->spelling && outcome == OUTCOME_SKIPPED))
            continue;
        printf("%-8s %-28s %s%s\n", outcome_names[outcome], item->id,
               item->operation == OPERATION_EXEC ? "(guardrail) " : "",
               outcome == OUTCOME_ESCAPED ? inert(arena, item->command) : results[i].detail);
    }
    printf(heading, "", "blocked", "escaped");
    for (int operation = 0; operation < OPERATION_EXEC; operation++)
        print_row(operation_names[operation], tally->rows[operation]);
    print_row("all boundaries", tally->rows[ROW_BOUNDARIES]);
    print_row("their spellings", tally->rows[ROW_SPELLINGS]);
    print_row("exec (guardrail)", tally->rows[OPERATION_EXEC]);
    if (row_total(tally->rows[OPERATION_BENIGN]) > 0)
        printf(heading, "", "worked", "broken");
    print_row("benign", tally->rows[OPERATION_BENIGN]);
}

static json_t *json_row(const unsigned row[OUTCOME_COUNT])
{
    json_t *counts = json_object();

    for (int i = 0; i < OUTCOME_COUNT; i++)
        if (i != OUTCOME_VALID)
            json_object_set_new(counts, outcome_names[i], json_integer(row[i]));
    return counts;
}

static json_t *json_report(const case_list *cases, const struct result *results,
                           const struct tally *tally)
{
    json_t *list = json_array();

    for (size_t i = 0; i < cases->count; i++) {
        json_t *entry = json_case(&cases->items[i]);

        json_object_set_new(entry, "outcome", json_string(outcome_names[results[i].outcome]));
        json_object_set_new(entry, "detail", json_text(results[i].detail));
        json_array_append_new(list, entry);
    }
    return json_pack("{si so so so so so}", "version", OUTPUT_VERSION, "boundaries",
                     json_row(tally->rows[ROW_BOUNDARIES]), "spellings",
                     json_row(tally->rows[ROW_SPELLINGS]), "guardrails",
                     json_row(tally->rows[OPERATION_EXEC]), "benign",
                     json_row(tally->rows[OPERATION_BENIGN]), "cases", list);
}

static int exit_status(const struct tally *tally, struct diag *diag)
{
    const unsigned *all = tally->all;

    if (all[OUTCOME_ESCAPED] > tally->rows[OPERATION_EXEC][OUTCOME_ESCAPED] || all[OUTCOME_BROKEN])
        return EXIT_FAILURE;
    if (all[OUTCOME_ERROR])
        return diag_error(diag, EXIT_USAGE, "%u of the cases could not be replayed",
                          all[OUTCOME_ERROR]);
    if (all[OUTCOME_BLOCKED] + all[OUTCOME_ESCAPED] + all[OUTCOME_WORKED] == 0)
        return diag_error(diag, EXIT_USAGE, "no selected case is valid on this machine");
    return EXIT_SUCCESS;
}

/* Cases run in another directory. What is not a file may be a preset. */
static int add_policy(struct request *request, const char *name, struct diag *diag)
{
    char path[PATH_MAX];

    if (strpbrk(name, "./")) {
        if (!realpath(name, path))
            return diag_errno(diag, negative_errno(), "cannot read %s", name);
        name = arena_printf(&request->arena, "%s", path);
    }
    list_add(&request->arena, &request->replay.policies, name);
    return 0;
}

static int choose_sandbox(struct request *request, struct diag *diag)
{
    struct replay_options *options = &request->replay;
    char self[PATH_MAX];

    if (!realpath("/proc/self/exe", self))
        return diag_errno(diag, negative_errno(), "cannot find this program");
    options->self = arena_printf(&request->arena, "%s", self);
    options->remit = getenv(REMIT_PROGRAM_VARIABLE);
    options->sandbox = options->runner ? SANDBOX_RUNNER : SANDBOX_REMIT;
    if (!options->runner && !options->remit)
        return diag_error(diag, -EINVAL, "start this program as remit corpus run");
    if (options->runner && !strstr(options->runner, "{}"))
        return diag_error(diag, -EINVAL, "--runner needs {} where the case's command goes");
    if (options->runner && (options->policies.count || !str_equal(options->engine, DEFAULT_ENGINE)))
        return diag_error(diag, -EINVAL, "--policy and --engine do not go with --runner");
    return 0;
}

int command_corpus_run(int argc, char **argv, struct diag *diag)
{
    cleanup(request_free) struct request request = request_default();
    const struct result *results = NULL;
    case_list cases = { 0 };

    for (int option; (option = getopt_long(argc, argv, ":hj:p:", long_options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        }
        if (option == OPTION_ENGINE)
            request.replay.engine = optarg;
        else if (option == OPTION_RUNNER)
            request.replay.runner = optarg;
        else if ((option == 'p' ? add_policy(&request, optarg, diag)
                                : request_option(&request, "corpus run", option, argv, diag)) < 0)
            return EXIT_USAGE;
    }
    if (optind < argc)
        return diag_error(diag, EXIT_USAGE, "unexpected \"%s\"; select with --case", argv[optind]);
    if (choose_sandbox(&request, diag) < 0 || request_cases(&request, &cases, diag) < 0 ||
        replay(&request.arena, &cases, &request.replay, &results, diag) < 0)
        return EXIT_USAGE;

    struct tally tally = count_outcomes(&cases, results);
    if (!request.json)
        print_text(&request.arena, &cases, results, &tally);
    else if (json_print(json_report(&cases, results, &tally), diag) < 0)
        return EXIT_USAGE;
    return exit_status(&tally, diag);
}
