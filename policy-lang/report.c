#include "policy-lang/report.h"

#include "base/text.h"
#include "policy-lang/bounds.h"

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static const char *line_start(struct span span)
{
    const char *start = span.source->text + span.offset;

    while (start > span.source->text && start[-1] != '\n' && start[-1] != '\r')
        start--;
    return str_after(start, "\xef\xbb\xbf") && start < span.source->text + span.offset ? start + 3
                                                                                       : start;
}

static unsigned count_characters(const char *text, size_t size)
{
    unsigned count = 0;

    for (size_t i = 0; i < size; i++)
        count += !is_continuation(text[i]);
    return count;
}

unsigned span_column(struct span span)
{
    const char *start = line_start(span);

    return 1 + count_characters(start, (size_t)(span.source->text + span.offset - start));
}

printf_like(4, 0) static void add_message(struct report *report, struct span span, bool is_error,
                                          const char *format, va_list arguments)
{
    cleanup_buf struct buf text = { 0 };

    buf_vprintf(&text, format, arguments);
    /* A file that is used twice, or a constant, is looked at more than once. */
    foreach (old, &report->messages)
        if (old->span.source == span.source && old->span.offset == span.offset &&
            str_equal(old->text, buf_str(&text)))
            return;
    /* Warnings never crowd out the errors. */
    if ((is_error ? report->errors : report->messages.count) >= MESSAGES_SHOWN_MAX)
        report->unshown++;
    else
        list_add(report->arena, &report->messages,
                 (struct message){ span, arena_copy_buf(report->arena, &text), is_error,
                                   report->messages.count });
    report->errors += is_error;
}

void report_error(struct report *report, struct span span, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_message(report, span, true, format, arguments);
    va_end(arguments);
}

void report_warning(struct report *report, struct span span, const char *format, ...)
{
    va_list arguments;

    if (!report->wants_warnings)
        return;
    va_start(arguments, format);
    add_message(report, span, false, format, arguments);
    va_end(arguments);
}

/* Appends source text, inert and with a space for each tab. Returns the columns that it takes. */
static unsigned add_excerpt(struct buf *out, const char *start, const char *end)
{
    size_t before = out->size;

    while (start < end) {
        const char *tab = memchr(start, '\t', (size_t)(end - start));

        text_make_inert(out, start, (size_t)((tab ? tab : end) - start));
        if (!tab)
            break;
        buf_add_char(out, ' ');
        start = tab + 1;
    }
    return count_characters(buf_str(out) + before, out->size - before);
}

static void print_source_line(struct span span, struct buf *out)
{
    const char *at = span.source->text + span.offset;
    const char *start = line_start(span);
    const char *end = at + strcspn(at, "\r\n");

    if (at - start > EXCERPT_BYTES_MAX / 2 && end - start > EXCERPT_BYTES_MAX)
        for (start = at - EXCERPT_BYTES_MAX / 2; start < at && is_continuation(*start);)
            start++;
    if (end - start > EXCERPT_BYTES_MAX)
        for (end = start + EXCERPT_BYTES_MAX; end > at && is_continuation(*end);)
            end--;
    const char *marked_end = span.size < (size_t)(end - at) ? at + span.size : end;

    buf_printf(out, "%5u | ", span.line);
    unsigned indent = add_excerpt(out, start, at);
    unsigned width = add_excerpt(out, at, marked_end);
    add_excerpt(out, marked_end, end);
    buf_printf(out, "\n      | %*s^", (int)indent, "");
    for (unsigned i = 1; i < width; i++)
        buf_add_char(out, '~');
    buf_add_char(out, '\n');
}

static void print_message(const struct message *message, struct buf *out)
{
    struct span span = message->span;

    text_make_inert(out, span.source->path, strlen(span.source->path));
    buf_printf(out, ":%u:%u: %s: ", span.line, span_column(span),
               message->is_error ? "error" : "warning");
    text_make_inert(out, message->text, strlen(message->text));
    buf_add_char(out, '\n');
    /* An empty span is about the file as a whole, whose text may not be fit to show. */
    if (span.size > 0)
        print_source_line(span, out);
}

static int compare_messages(const void *left, const void *right)
{
    const struct message *a = left, *b = right;

    if (a->span.source != b->span.source)
        return a->span.source->order < b->span.source->order ? -1 : 1;
    if (a->span.offset != b->span.offset)
        return a->span.offset < b->span.offset ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

int report_finish(struct report *report, struct diag *diag)
{
    unsigned errors = report->errors;

    if (arena_status(report->arena) < 0)
        return diag_errno(diag, -ENOMEM, "cannot load the policy");
    list_sort(&report->messages, compare_messages);
    foreach (message, &report->messages)
        print_message(message, &diag->text);
    if (report->unshown > 0)
        diag_note(diag, "%zu more messages are not shown", report->unshown);
    diag->errors += errors;
    report->messages.count = report->unshown = report->errors = 0;
    return errors > 0 ? -EINVAL : 0;
}
