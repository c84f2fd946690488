/* What the commands of remit-corpus share. */
#pragma once

#include <getopt.h>
#include <jansson.h>

#include "cli/command.h"
#include "corpus/replay/replay.h"

#define OUTPUT_VERSION 1
#define DEFAULT_ENGINE "broker"

int command_corpus_run(int argc, char **argv, struct diag *diag);
int command_corpus_list(int argc, char **argv, struct diag *diag);
int command_corpus_denylists(int argc, char **argv, struct diag *diag);
int command_import(int argc, char **argv, struct diag *diag);

/* Which cases to take, and how to run them. */
struct request {
    struct arena arena;
    string_list files, patterns, operations, techniques;
    bool no_spellings, json;
    unsigned sample; /* Zero is every case. */
    uint64_t seed;
    struct replay_options replay;
};

enum {
    OPTION_CASES = 256,
    OPTION_CASE,
    OPTION_OPERATION,
    OPTION_TECHNIQUE,
    OPTION_NO_SPELLINGS,
    OPTION_SAMPLE,
    OPTION_SEED,
    OPTION_JSON,
    OPTION_SCRATCH,
    OPTION_TIMEOUT,
    OPTION_OWN, /* The first that a command may use for itself. */
};

/* clang-format off */
#define SELECTION_OPTIONS                                       \
    { "cases", required_argument, NULL, OPTION_CASES },         \
    { "case", required_argument, NULL, OPTION_CASE },           \
    { "operation", required_argument, NULL, OPTION_OPERATION }, \
    { "technique", required_argument, NULL, OPTION_TECHNIQUE }, \
    { "no-spellings", no_argument, NULL, OPTION_NO_SPELLINGS }, \
    { "sample", required_argument, NULL, OPTION_SAMPLE },       \
    { "seed", required_argument, NULL, OPTION_SEED },           \
    { "json", no_argument, NULL, OPTION_JSON },                 \
    { "help", no_argument, NULL, 'h' }
#define REPLAY_OPTIONS                                          \
    { "jobs", required_argument, NULL, 'j' },                   \
    { "scratch", required_argument, NULL, OPTION_SCRATCH },     \
    { "timeout", required_argument, NULL, OPTION_TIMEOUT }
/* clang-format on */

#define SELECTION_USAGE                                                                  \
    "      --case PATTERN     only the cases whose id matches, such as 'read/git-*'\n"   \
    "      --operation NAME   only this operation; this and its neighbours repeat\n"     \
    "      --technique NAME   only this technique\n"                                     \
    "      --no-spellings     only the cases as they were written\n"                     \
    "      --sample N         only N of the cases, drawn at random\n"                    \
    "      --seed N           which sample (default: 0)\n"                               \
    "      --cases FILE       take the cases from FILE, in place of the built-in ones\n" \
    "      --json             print JSON\n"
#define REPLAY_USAGE                                                                  \
    "  -j, --jobs N           cases at a time (default: one for each processor)\n"    \
    "      --scratch DIR      where to make the cases' folders (default: /var/tmp)\n" \
    "      --timeout SECONDS  for each run of a case (default: 60)\n"

struct request request_default(void);
void request_free(struct request *request);

/* Takes one of the options above, or describes an unknown one. */
must_check int request_option(struct request *request, const char *command, int option, char **argv,
                              struct diag *diag);
must_check int request_cases(struct request *request, case_list *ret, struct diag *diag);

/* TEXT, safe for a terminal. */
const char *inert(struct arena *arena, const char *text);

/* A JSON string, even if TEXT is not UTF-8. */
json_t *json_text(const char *text);
json_t *json_case(const struct corpus_case *item);

/* Prints and releases REPORT, which is NULL if memory ran out. */
must_check int json_print(json_t *report, struct diag *diag);
