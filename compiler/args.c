#include "compiler/args.h"

#include "base/buf.h"
#include "compiler/bounds.h"

DEFINE_CLEANUP(pcre2_match_data *, pcre2_match_data_free)
DEFINE_CLEANUP(pcre2_match_context *, pcre2_match_context_free)

pcre2_code *args_compile(const char *expression, struct args_error *error)
{
    /* Bytes, and a dot that takes any: no newline or stray byte in an argument hides the rest. */
    uint32_t options = PCRE2_DOTALL | PCRE2_NEVER_UTF | PCRE2_DOLLAR_ENDONLY | PCRE2_AUTO_CALLOUT;
    int cause;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)expression, PCRE2_ZERO_TERMINATED, options, &cause,
                                     &error->offset, NULL);

    if (!code)
        pcre2_get_error_message(cause, (PCRE2_UCHAR *)error->message, sizeof(error->message));
    return code;
}

/* PCRE2's own limit starts afresh at each position; this one is for the whole search. */
static int count_step(pcre2_callout_block *block, void *context)
{
    size_t *steps = context;

    (void)block;
    return ++*steps > ARGS_MATCH_STEPS_MAX ? PCRE2_ERROR_MATCHLIMIT : 0;
}

int args_search(const pcre2_code *code, const char *text, size_t size)
{
    cleanup(pcre2_match_data_freep) pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    cleanup(pcre2_match_context_freep) pcre2_match_context *limits =
        pcre2_match_context_create(NULL);
    size_t steps = 0;

    if (!data || !limits)
        return -ENOMEM;
    pcre2_set_callout(limits, count_step, &steps);
    pcre2_set_heap_limit(limits, ARGS_HEAP_KIB_MAX);

    int r = pcre2_match(code, (PCRE2_SPTR)text, size, 0, 0, data, limits);
    return r >= 0 ? 1 : r == PCRE2_ERROR_NOMATCH ? 0 : -E2BIG;
}

int args_match(const pcre2_code *code, const char *const *argv)
{
    cleanup_buf struct buf line = { 0 };

    for (size_t i = 1; argv && argv[0] && argv[i]; i++)
        buf_printf(&line, "%s%s", i > 1 ? " " : "", argv[i]);
    return line.failed ? -ENOMEM : args_search(code, buf_str(&line), line.size);
}
