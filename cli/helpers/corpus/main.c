/* remit-corpus: `remit corpus` and `remit import`, apart so that remit links no YAML or JSON. */
#include <sodium.h>

#include "base/text.h"
#include "cli/helpers/corpus/common.h"

static const struct command commands[] = {
    { "run", "Replay the cases under remit, or under another sandbox", command_corpus_run },
    { "denylists", "Measure what the command rules of other tools let through",
      command_corpus_denylists },
    { "list", "Print the cases", command_corpus_list },
    { 0 },
};

static int print_usage(FILE *out, int status)
{
    fputs("Usage: remit corpus COMMAND [ARGUMENT]...\n\n", out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-10s %s\n", command->name, command->summary);
    fputs("\nEach command takes --help.\n", out);
    return status;
}

static int command_corpus(int argc, char **argv, struct diag *diag)
{
    if (argc < 2)
        return print_usage(stderr, EXIT_USAGE);
    if (word_in(argv[1], "--help -h"))
        return print_usage(stdout, EXIT_SUCCESS);
    for (const struct command *command = commands; command->name; command++)
        if (str_equal(command->name, argv[1]))
            return command->run(argc - 1, argv + 1, diag);
    return diag_error(diag, EXIT_USAGE, "unknown command \"%s\"; see remit corpus --help", argv[1]);
}

static int dispatch(int argc, char **argv, struct diag *diag)
{
    if (argc == 3 && str_equal(argv[1], "confine")) {
        diag_add_error(diag, replay_enter(argv[2]), "cannot confine the case");
        return EXIT_USAGE;
    }
    if (sodium_init() < 0)
        return diag_error(diag, EXIT_USAGE, "cannot start libsodium");
    opterr = 0;
    if (argc > 1 && str_equal(argv[1], "corpus"))
        return command_corpus(argc - 1, argv + 1, diag);
    if (argc > 1 && str_equal(argv[1], "import"))
        return command_import(argc - 1, argv + 1, diag);
    return diag_error(diag, EXIT_USAGE, "start this program as remit corpus or remit import");
}

int main(int argc, char **argv)
{
    struct diag diag = { 0 };
    int status = dispatch(argc, argv, &diag);

    if (fflush(stdout) != 0 || ferror(stdout)) {
        diag_add_error(&diag, negative_errno(), "cannot write to standard output");
        status = EXIT_USAGE;
    }
    diag_flush(&diag);
    return status;
}
