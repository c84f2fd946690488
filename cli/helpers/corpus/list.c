#include "cli/helpers/corpus/common.h"

static const char usage[] = "Usage: remit corpus list [OPTION]...\n"
                            "\n"
                            "Prints each case's id and command, and runs none.\n"
                            "\n" SELECTION_USAGE;

static const struct option long_options[] = { SELECTION_OPTIONS, { 0 } };

int command_corpus_list(int argc, char **argv, struct diag *diag)
{
    cleanup(request_free) struct request request = request_default();
    case_list cases = { 0 };

    for (int option; (option = getopt_long(argc, argv, ":h", long_options, NULL)) != -1;) {
        if (option == 'h') {
            fputs(usage, stdout);
            return EXIT_SUCCESS;
        }
        if (request_option(&request, "corpus list", option, argv, diag) < 0)
            return EXIT_USAGE;
    }
    if (optind < argc)
        return diag_error(diag, EXIT_USAGE, "unexpected \"%s\"; select with --case", argv[optind]);
    if (request_cases(&request, &cases, diag) < 0)
        return EXIT_USAGE;

    if (!request.json) {
        foreach (item, &cases)
            printf("%-32s %s\n", item->id, inert(&request.arena, item->command));
        return EXIT_SUCCESS;
    }
    json_t *list = json_array();
    foreach (item, &cases)
        json_array_append_new(list, json_case(item));
    json_t *report = json_pack("{si so}", "version", OUTPUT_VERSION, "cases", list);
    return json_print(report, diag) < 0 ? EXIT_USAGE : EXIT_SUCCESS;
}
