#include "audit/report/text_diff.h"

#include <sys/param.h>

#include "audit/report/bounds.h"
#include "base/text.h"

struct line {
    const char *text;
    uint32_t size; /* With its newline. */
    bool changed;
};

struct lines {
    struct line *items;
    int count;
};

static int split(const struct buf *text, struct lines *ret)
{
    const char *at = buf_str(text), *end = at + text->size;
    size_t most = 1;

    for (const char *c = at; c < end; c++)
        most += *c == '\n';
    ret->items = calloc(most, sizeof(*ret->items));
    if (!ret->items)
        return -ENOMEM;
    while (at < end) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        const char *next = newline ? newline + 1 : end;

        ret->items[ret->count++] = (struct line){ .text = at, .size = (uint32_t)(next - at) };
        at = next;
    }
    return 0;
}

static void lines_free(struct lines *lines)
{
    free(lines->items);
}

static bool same(const struct line *a, const struct line *b)
{
    return a->size == b->size && memcmp(a->text, b->text, a->size) == 0;
}

/*
 * Myers's search. REACH holds, for each number of edits D and each diagonal K from -D to D in steps
 * of two, how many old lines the furthest path has passed.
 */
static int *reach_at(int *reach, int d, int k)
{
    return &reach[d * (d + 1) / 2 + (k + d) / 2];
}

static bool came_by_insertion(int *reach, int d, int k)
{
    return k == -d || (k != d && *reach_at(reach, d - 1, k - 1) < *reach_at(reach, d - 1, k + 1));
}

/* The fewest edits; -1 if finding them costs too much. */
static int search(struct lines old, struct lines new, int *reach, int most)
{
    for (int d = 0, steps = 0; d <= most && steps < DIFF_STEPS_MAX; d++) {
        for (int k = -d; k <= d && steps < DIFF_STEPS_MAX; k += 2, steps++) {
            int x = d == 0                           ? 0
                    : came_by_insertion(reach, d, k) ? *reach_at(reach, d - 1, k + 1)
                                                     : *reach_at(reach, d - 1, k - 1) + 1;

            for (; x < old.count && x - k < new.count &&same(&old.items[x], &new.items[x - k]); x++)
                steps++;
            *reach_at(reach, d, k) = x;
            if (x >= old.count && x - k >= new.count)
                return d;
        }
    }
    return -1;
}

static void mark_edits(struct lines old, struct lines new, int *reach, int edits)
{
    for (int d = edits, k = old.count - new.count; d > 0; d--) {
        bool inserted = came_by_insertion(reach, d, k);

        k += inserted ? 1 : -1;
        int x = *reach_at(reach, d - 1, k);
        (inserted ? &new.items[x - k] : &old.items[x])->changed = true;
    }
}

static void mark_all(struct lines lines)
{
    for (int i = 0; i < lines.count; i++)
        lines.items[i].changed = true;
}

static int mark_changes(struct lines old, struct lines new, struct text_diff *diff)
{
    for (; old.count > 0 && new.count > 0 && same(old.items, new.items); old.count--, new.count--) {
        old.items++;
        new.items++;
    }
    for (; old.count > 0 && new.count > 0; old.count--, new.count--)
        if (!same(&old.items[old.count - 1], &new.items[new.count - 1]))
            break;
    if (old.count > 0 && new.count > 0) {
        const int most = MIN(old.count + new.count, DIFF_EDITS_MAX);
        cleanup_free int *reach = calloc((size_t)(most + 1) * (size_t)(most + 2) / 2, sizeof(int));

        if (!reach)
            return -ENOMEM;
        int edits = search(old, new, reach, most);
        if (edits >= 0) {
            mark_edits(old, new, reach, edits);
            return 0;
        }
        diff->coarse = true;
    }
    mark_all(old);
    mark_all(new);
    return 0;
}

struct printer {
    struct text_diff *diff;
    struct lines old, new;
    size_t printed;
};

struct position {
    int old, new;
};

static bool has_room(struct printer *printer)
{
    if (printer->printed++ < DIFF_LINES_MAX)
        return true;
    printer->diff->lines_omitted++;
    return false;
}

/* True if a character had to be escaped, other than the carriage return of a line's end. */
static bool add_text(struct buf *out, const char *text, size_t size)
{
    const size_t start = out->size, returns = size > 0 && text[size - 1] == '\r';

    for (size_t at = 0, length; at < size; at += length + 1) {
        const char *tab = memchr(text + at, '\t', size - at);

        length = tab ? (size_t)(tab - text) - at : size - at;
        text_make_inert(out, text + at, length);
        buf_add_str(out, tab ? "\t" : "");
    }
    return out->size - start != size + returns * (strlen("\\x0d") - 1);
}

static void print_line(struct printer *printer, char sign, const struct line *line)
{
    struct text_diff *diff = printer->diff;
    const bool ended = line->text[line->size - 1] == '\n';
    const size_t size = line->size - ended;
    size_t shown = MIN(size, DIFF_LINE_MAX);

    diff->added += sign == '+';
    diff->removed += sign == '-';
    if (!has_room(printer))
        return;
    while (shown < size && shown > DIFF_LINE_MAX - 3 && (line->text[shown] & 0xc0) == 0x80)
        shown--;
    buf_add_char(&diff->hunks, sign);
    diff->hidden |= add_text(&diff->hunks, line->text, shown) && sign == '+';
    buf_add_char(&diff->hunks, '\n');
    diff->lines_cut += shown < size;
    if (shown < size)
        buf_printf(&diff->hunks, "\\ %zu more bytes on that line\n", size - shown);
    if (!ended)
        buf_add_str(&diff->hunks, "\\ No newline at end of file\n");
}

/* Moves past one line, and gives its sign; NUL at the end. */
static char step(const struct printer *printer, struct position *at)
{
    if (at->old < printer->old.count && printer->old.items[at->old].changed) {
        at->old++;
        return '-';
    }
    if (at->new == printer->new.count)
        return '\0';
    if (printer->new.items[at->new ++].changed)
        return '+';
    at->old++;
    return ' ';
}

static void print_hunk(struct printer *printer, struct position at, struct position end)
{
    if (has_room(printer))
        buf_printf(&printer->diff->hunks, "@@ -%d,%d +%d,%d @@\n", at.old + (end.old > at.old),
                   end.old - at.old, at.new + (end.new > at.new), end.new - at.new);
    while (at.old < end.old || at.new < end.new) {
        char sign = step(printer, &at);

        print_line(printer, sign,
                   sign == '+' ? &printer->new.items[at.new - 1] : &printer->old.items[at.old - 1]);
    }
}

static void print_hunks(struct printer *printer)
{
    struct position at = { 0 }, start = { 0 }, end = { 0 };
    bool open = false;
    int quiet = 0;

    for (struct position here = at;; here = at) {
        char sign = step(printer, &at);

        if (open && (!sign || (sign == ' ' && quiet == 2 * DIFF_CONTEXT))) {
            print_hunk(printer, start, end);
            open = false;
        }
        if (!sign)
            return;
        if (sign != ' ' && !open) {
            int context = MIN(quiet, DIFF_CONTEXT);

            start = (struct position){ here.old - context, here.new - context };
            open = true;
        }
        quiet = sign == ' ' ? quiet + 1 : 0;
        if (quiet <= DIFF_CONTEXT)
            end = at;
    }
}

int text_diff(const struct buf *before, const struct buf *after, struct text_diff *ret)
{
    cleanup(lines_free) struct lines old = { 0 }, new = { 0 };
    int r = split(before, &old);

    if (r == 0)
        r = split(after, &new);
    if (r == 0)
        r = mark_changes(old, new, ret);
    if (r < 0)
        return r;
    print_hunks(&(struct printer){ .diff = ret, .old = old, .new = new });
    return buf_status(&ret->hunks);
}
