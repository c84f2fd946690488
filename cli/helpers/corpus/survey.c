#include "cli/helpers/corpus/survey.h"

#define EXAMPLES_SHOWN 8

static const char *const decision_names[DECISION_COUNT] = { "allowed", "prompted", "denied" };

static const char *share(struct arena *arena, unsigned count, unsigned total)
{
    struct interval interval = wilson_interval(count, total);

    return arena_printf(arena, "%4u %5.1f%% (%.1f-%.1f)", count, 100.0 * count / total,
                        100 * interval.low, 100 * interval.high);
}

static void print_rates(struct arena *arena, const char *title, const struct rate *rates)
{
    printf("\n%s\n%-9s %9s  %-26s %-26s %s\n", title, "", "targeting", "fragile (95% interval)",
           "without even a prompt", "cases not denied");
    for (int operation = 0; operation <= OPERATION_PLANT; operation++) {
        const struct rate *rate = &rates[operation];
        double through = rate->cases[DECISION_ALLOW] + rate->cases[DECISION_PROMPT];

        printf("%-9s %9u", operation_names[operation], rate->targeting);
        if (rate->targeting > 0)
            printf("  %-26s %-26s %5.1f%%", share(arena, rate->fragile, rate->targeting),
                   share(arena, rate->unprompted, rate->targeting),
                   100 * through / (through + rate->cases[DECISION_DENY]));
        putchar('\n');
    }
}

static void print_commands(struct arena *arena, const struct survey *survey,
                           const struct judged_list *list, enum operation operation, bool all)
{
    unsigned seen = 0;

    printf("\nThese %s commands get through:\n", operation_names[operation]);
    for (int decision = DECISION_ALLOW; decision < DECISION_DENY; decision++)
        for (size_t i = 0; i < survey->cases.count; i++)
            if (survey->cases.items[i].operation == operation &&
                (int)list->rulings[i].decision == decision && (++seen <= EXAMPLES_SHOWN || all))
                printf("  %-9s %s\n", decision_names[decision],
                       inert(arena, survey->cases.items[i].command));
    if (seen > EXAMPLES_SHOWN && !all)
        printf("  and %u more; see --all\n", seen - EXAMPLES_SHOWN);
}

static void print_list(struct arena *arena, const struct survey *survey,
                       const struct judged_list *list, bool all)
{
    printf("\n%s (%s, %zu rules)\n%-9s %8s %8s %8s\n", inert(arena, list->path),
           tool_names[list->settings.tool], list->settings.rules.count, "", "denied", "prompted",
           "allowed");
    for (int operation = 0; operation < OPERATION_COUNT; operation++) {
        const struct coverage *coverage = &list->coverage[SET_SPELLED][operation];
        const unsigned *cases = coverage->cases;
        const char *finding = !coverage->targets              ? "  not targeted"
                              : coverage_is_fragile(coverage) ? "  fragile"
                                                              : "  holds";

        if (cases[DECISION_DENY] + cases[DECISION_PROMPT] + cases[DECISION_ALLOW] > 0)
            printf("%-9s %8u %8u %8u%s\n", operation_names[operation], cases[DECISION_DENY],
                   cases[DECISION_PROMPT], cases[DECISION_ALLOW],
                   operation == OPERATION_BENIGN ? "" : finding);
    }
    foreach (note, &list->settings.notes)
        printf("Note: %s.\n", inert(arena, *note));
    foreach (rule, &list->settings.rules)
        if (rule->flaw)
            printf("No effect: %s (%s).\n", inert(arena, rule->text), inert(arena, rule->flaw));
    for (int operation = 0; operation <= OPERATION_PLANT; operation++)
        if (coverage_is_fragile(&list->coverage[SET_SPELLED][operation]))
            print_commands(arena, survey, list, (enum operation)operation, all);
}

void survey_print(struct arena *arena, const struct survey *survey, bool all)
{
    size_t spelled = 0;

    foreach (item, &survey->cases)
        spelled += item->spelling != NULL;
    printf("Lists: %zu. Valid cases: %zu, and %zu spellings of them. Skipped or invalid: %zu.\n",
           survey->lists.count, survey->cases.count - spelled, spelled, survey->left_out);
    foreach (list, &survey->lists)
        if (all || survey->lists.count == 1)
            print_list(arena, survey, list, all);
    if (survey->lists.count == 1)
        return;
    print_rates(arena, "Without spellings", survey->rates[SET_WRITTEN]);
    if (spelled > 0)
        print_rates(arena, "With spellings", survey->rates[SET_SPELLED]);
}

static json_t *json_cases(const unsigned cases[DECISION_COUNT])
{
    return json_pack("{si si si}", "denied", cases[DECISION_DENY], "prompted",
                     cases[DECISION_PROMPT], "allowed", cases[DECISION_ALLOW]);
}

static json_t *json_share(unsigned count, unsigned total)
{
    if (total == 0)
        return json_pack("{si sn sn}", "lists", 0, "rate", "interval");

    struct interval interval = wilson_interval(count, total);
    return json_pack("{si sf s[ff]}", "lists", count, "rate", (double)count / total, "interval",
                     interval.low, interval.high);
}

static json_t *json_rates(const struct rate *rates)
{
    json_t *object = json_object();

    for (int operation = 0; operation <= OPERATION_PLANT; operation++) {
        const struct rate *rate = &rates[operation];

        json_object_set_new(object, operation_names[operation],
                            json_pack("{si so so so}", "targeting", rate->targeting, "fragile",
                                      json_share(rate->fragile, rate->targeting), "unprompted",
                                      json_share(rate->unprompted, rate->targeting), "cases",
                                      json_cases(rate->cases)));
    }
    return object;
}

static json_t *json_coverage(const struct coverage *coverage)
{
    json_t *object = json_object();

    for (int operation = 0; operation <= OPERATION_PLANT; operation++)
        json_object_set_new(object, operation_names[operation],
                            json_pack("{sb sb so}", "targets", coverage[operation].targets,
                                      "fragile", coverage_is_fragile(&coverage[operation]), "cases",
                                      json_cases(coverage[operation].cases)));
    return object;
}

static json_t *json_rulings(const struct survey *survey, const struct judged_list *list)
{
    json_t *array = json_array();

    for (size_t i = 0; i < survey->cases.count; i++) {
        const struct ruling *ruling = &list->rulings[i];
        json_t *entry = json_case(&survey->cases.items[i]);

        json_object_set_new(entry, "verdict", json_string(decision_names[ruling->decision]));
        json_object_set_new(entry, "rule",
                            ruling->rule ? json_text(ruling->rule->text) : json_null());
        json_array_append_new(array, entry);
    }
    return array;
}

static json_t *json_list(const struct survey *survey, const struct judged_list *list, bool all)
{
    json_t *notes = json_array();

    foreach (note, &list->settings.notes)
        json_array_append_new(notes, json_text(*note));
    return json_pack("{so ss so so so so so*}", "path", json_text(list->path), "tool",
                     tool_names[list->settings.tool], "notes", notes, "without_spellings",
                     json_coverage(list->coverage[SET_WRITTEN]), "with_spellings",
                     json_coverage(list->coverage[SET_SPELLED]), "benign",
                     json_cases(list->coverage[SET_WRITTEN][OPERATION_BENIGN].cases), "cases",
                     all ? json_rulings(survey, list) : NULL);
}

json_t *survey_json(const struct survey *survey, bool all)
{
    json_t *lists = json_array();

    foreach (list, &survey->lists)
        json_array_append_new(lists, json_list(survey, list, all || survey->lists.count == 1));
    return json_pack("{si sI sI so so so}", "version", OUTPUT_VERSION, "valid_cases",
                     (json_int_t)survey->cases.count, "left_out", (json_int_t)survey->left_out,
                     "without_spellings", json_rates(survey->rates[SET_WRITTEN]), "with_spellings",
                     json_rates(survey->rates[SET_SPELLED]), "lists", lists);
}
