#include "cli/helpers/corpus/common.h"

#include <fnmatch.h>
#include <sched.h>

#include "base/input.h"
#include "base/text.h"

static void show_progress(size_t done, size_t total)
{
    fprintf(stderr, done < total ? "\r%zu of %zu cases" : "\r\033[K", done, total);
}

struct request request_default(void)
{
    cpu_set_t processors;
    int jobs = sched_getaffinity(0, sizeof(processors), &processors) ? 1 : CPU_COUNT(&processors);

    /* Not /tmp, where the `system` preset lets a run create files. */
    return (
        struct request){ .replay = { .scratch = "/var/tmp",
                                     .engine = DEFAULT_ENGINE,
                                     .jobs = jobs < JOBS_MAX ? (unsigned)jobs : JOBS_MAX,
                                     .seconds = CASE_SECONDS_DEFAULT,
                                     .progress = isatty(STDERR_FILENO) ? show_progress : NULL } };
}

void request_free(struct request *request)
{
    arena_free(&request->arena);
}

static int take_count(const char *option, unsigned most, unsigned *ret, struct diag *diag)
{
    uint64_t value = 0;

    if (text_to_u64(optarg, &value) < 0 || value < 1 || value > most)
        return diag_error(diag, -EINVAL, "%s takes a number from 1 to %u, not \"%s\"", option, most,
                          optarg);
    *ret = (unsigned)value;
    return 0;
}

static int take_name(struct request *request, string_list *list, const char *const *names,
                     size_t count, struct diag *diag)
{
    cleanup_buf struct buf known = { 0 };

    list_add(&request->arena, list, optarg);
    if (name_index(names, count, optarg) >= 0)
        return 0;
    for (size_t i = 0; i < count; i++)
        buf_printf(&known, "%s%s", i ? ", " : "", names[i]);
    return diag_error(diag, -EINVAL, "\"%s\" is not one of: %s", optarg, buf_str(&known));
}

int request_option(struct request *request, const char *command, int option, char **argv,
                   struct diag *diag)
{
    switch (option) {
    case OPTION_CASES:
        list_add(&request->arena, &request->files, optarg);
        return 0;
    case OPTION_CASE:
        list_add(&request->arena, &request->patterns, optarg);
        return 0;
    case OPTION_OPERATION:
        return take_name(request, &request->operations, operation_names, OPERATION_COUNT, diag);
    case OPTION_TECHNIQUE:
        return take_name(request, &request->techniques, technique_names, TECHNIQUE_COUNT, diag);
    case OPTION_NO_SPELLINGS:
        request->no_spellings = true;
        return 0;
    case OPTION_JSON:
        request->json = true;
        return 0;
    case OPTION_SAMPLE:
        return take_count("--sample", INT32_MAX, &request->sample, diag);
    case OPTION_SEED:
        if (text_to_u64(optarg, &request->seed) < 0)
            return diag_error(diag, -EINVAL, "--seed takes a number, not \"%s\"", optarg);
        return 0;
    case 'j':
        return take_count("--jobs", JOBS_MAX, &request->replay.jobs, diag);
    case OPTION_TIMEOUT:
        return take_count("--timeout", CASE_SECONDS_MAX, &request->replay.seconds, diag);
    case OPTION_SCRATCH:
        request->replay.scratch = optarg;
        return 0;
    default:
        command_bad_option(command, option, argv, diag);
        return -EINVAL;
    }
}

static bool selects(const string_list *patterns, const char *name)
{
    foreach (pattern, patterns)
        if (fnmatch(*pattern, name, 0) == 0)
            return true;
    return patterns->count == 0;
}

static int load_cases(struct request *request, case_list *cases, struct diag *diag)
{
    int r = 0;

    for (const struct embedded_file *file = embedded_cases;
         r == 0 && request->files.count == 0 && file->name; file++)
        r = cases_parse(&request->arena, file->name, file->bytes, file->size, cases, diag);
    foreach (path, &request->files) {
        cleanup_buf struct buf text = { 0 };

        r = input_read(*path, CORPUS_FILE_MAX, &text, NULL);
        if (r < 0)
            return diag_error(diag, r, "cannot read %s: %s", *path,
                              input_failure(r, CORPUS_FILE_MAX).text);
        r = cases_parse(&request->arena, *path, buf_str(&text), text.size, cases, diag);
        if (r < 0)
            return r;
    }
    return r;
}

int request_cases(struct request *request, case_list *ret, struct diag *diag)
{
    case_list all = { 0 }, chosen = { 0 };

    int r = load_cases(request, &all, diag);
    if (r < 0)
        return r;
    if (!request->no_spellings)
        cases_add_spellings(&request->arena, &all);
    foreach (item, &all)
        if (selects(&request->patterns, item->id) &&
            selects(&request->operations, operation_names[item->operation]) &&
            selects(&request->techniques, technique_names[item->technique]))
            list_add(&request->arena, &chosen, *item);
    if (request->sample)
        cases_sample(&chosen, request->sample, request->seed);
    if (arena_status(&request->arena) < 0)
        return diag_error(diag, -ENOMEM, "out of memory");
    if (chosen.count == 0)
        return diag_error(diag, -ENOENT, "no case is selected; see remit corpus list");
    *ret = chosen;
    return 0;
}

const char *inert(struct arena *arena, const char *text)
{
    cleanup_buf struct buf safe = { 0 };

    text_make_inert(&safe, text, strlen(text));
    return arena_copy_buf(arena, &safe);
}

json_t *json_text(const char *text)
{
    cleanup_arena struct arena arena = { 0 };
    json_t *exact = json_string(text);

    return exact ? exact : json_string(inert(&arena, text));
}

json_t *json_case(const struct corpus_case *item)
{
    json_t *needs = json_array();

    foreach (need, &item->needs)
        json_array_append_new(needs, json_text(*need));
    return json_pack("{ss ss ss ss? sb so so}", "id", item->id, "operation",
                     operation_names[item->operation], "technique",
                     technique_names[item->technique], "spelling", item->spelling, "invocation",
                     case_is_invocation(item), "needs", needs, "command", json_text(item->command));
}

int json_print(json_t *report, struct diag *diag)
{
    if (!report)
        return diag_error(diag, -ENOMEM, "out of memory");
    json_dumpf(report, stdout, JSON_ENSURE_ASCII | JSON_COMPACT | JSON_REAL_PRECISION(4));
    json_decref(report);
    putchar('\n');
    return 0;
}
