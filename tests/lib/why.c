/*
 * usage: why SETTING BUNDLE...
 * Answers each line of input, "OPERATION FLAGS LABEL METHOD TARGET [ARGUMENT]", on a line, with
 * tabs between the fields. A label or method of "-" is none.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <remit.h>

static void answer(const struct remit_policy *policy, char *line)
{
    const char *word[7] = { 0 };

    for (size_t i = 0; i < 6; i++)
        word[i] = strtok(i == 0 ? line : NULL, " \n");

    const struct remit_action action = {
        .size = sizeof(action),
        .operation = (uint32_t)strtoul(word[0], NULL, 10),
        .flags = (uint32_t)strtoul(word[1], NULL, 10),
        .labels = remit_policy_label(policy, word[2]),
        .method = strcmp(word[3], "-") == 0 ? NULL : word[3],
        .target = word[4],
        .argv = word + 4,
    };
    struct remit_decision decision = { .size = sizeof(decision) };

    if (remit_decide(policy, &action, &decision, NULL) < 0) {
        puts("error");
        return;
    }
    const char *label = remit_policy_label_name(policy, decision.labels);
    printf("%u\t%u\t%s\t%s\t%s\t%s\n", decision.verdict, decision.conditions, label ? label : "",
           decision.rule, decision.text ? decision.text : "",
           decision.because ? decision.because : "");
}

int main(int argc, char **argv)
{
    struct remit_bundle *bundles[4] = { 0 };
    struct remit_policy *policy = NULL;
    struct remit_error *error = NULL;
    const struct remit_policy_options options = {
        .size = sizeof(options),
        .bundles = (const struct remit_bundle *const *)bundles,
        .workspace = ".",
        .variables = (const char *const[]){ argv[1], NULL },
    };
    int r = 0;

    for (int i = 2; r == 0 && i < argc && i < 5; i++)
        r = remit_bundle_load(argv[i], NULL, &bundles[i - 2], &error);
    if (r == 0)
        r = remit_policy_bind(&options, &policy, &error);
    for (size_t i = 0; bundles[i]; i++)
        remit_bundle_free(bundles[i]);
    if (r < 0)
        printf("%d %s\n", -r, remit_error_message(error));
    for (char line[1024]; r == 0 && fgets(line, sizeof(line), stdin);)
        answer(policy, line);
    remit_error_free(error);
    remit_policy_free(policy);
    return r < 0;
}
