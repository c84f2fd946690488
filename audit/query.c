#include "audit/query.h"

#include <inttypes.h>

#include "audit/sql.h"

struct row_header {
    int64_t seq;
    size_t size;
};

static int parse(struct store *store, struct row_header row, const char *bytes, struct entry *ret)
{
    if (entry_parse(bytes, row.size, ret) < 0)
        return store_damaged(store, "record %" PRId64 " is malformed", row.seq);
    return 0;
}

/* Fills PAGE with rows, each a header and its bytes, and moves *FROM_SEQ past them. */
static int read_page(struct store *store, const struct run_summary *run, int64_t *from_seq,
                     struct buf *page)
{
    cleanup_statement sqlite3_stmt *query = NULL;

    int r = sql_prepare(
        store, "SELECT seq, entry FROM records WHERE seq BETWEEN ? AND ? AND run = ? ORDER BY seq",
        &query);
    if (r < 0)
        return r;
    sqlite3_bind_int64(query, 1, *from_seq);
    sqlite3_bind_int64(query, 2, run->last_seq);
    sqlite3_bind_text(query, 3, run->id, -1, SQLITE_STATIC);
    while (page->size < QUERY_PAGE_MAX && (r = sql_step(store, query)) > 0) {
        const void *bytes = sqlite3_column_blob(query, 1);
        const struct row_header row = { sqlite3_column_int64(query, 0),
                                        (size_t)sqlite3_column_bytes(query, 1) };

        if (row.seq < *from_seq || row.seq > run->last_seq)
            return store_damaged(store, "its records are out of order");
        buf_add(page, &row, sizeof(row));
        buf_add(page, bytes, row.size);
        *from_seq = row.seq + 1;
    }
    if (r < 0)
        return r;
    return buf_status(page) < 0 ? sql_failure(store, SQLITE_NOMEM) : 0;
}

static int visit_page(struct store *store, const struct buf *page, record_visitor *visit,
                      void *context)
{
    struct row_header row;

    for (size_t at = 0; at < page->size; at += sizeof(row) + row.size) {
        struct entry entry;

        memcpy(&row, page->data + at, sizeof(row));
        int r = parse(store, row, page->data + at + sizeof(row), &entry);
        if (r == 0)
            r = visit(&entry, context);
        if (r < 0)
            return r;
    }
    return 0;
}

int query_run(struct store *store, const struct run_summary *run, int64_t from_seq,
              record_visitor *visit, void *context)
{
    cleanup_buf struct buf page = { 0 };
    int r;

    do {
        buf_truncate(&page, 0);
        r = read_page(store, run, &from_seq, &page);
        if (r == 0)
            r = visit_page(store, &page, visit, context);
    } while (r == 0 && page.size > 0);
    return r;
}

int query_record(struct store *store, int64_t seq, struct buf *bytes, struct entry *ret)
{
    cleanup_statement sqlite3_stmt *query = NULL;

    int r = sql_prepare(store, "SELECT entry FROM records WHERE seq = ?", &query);
    if (r < 0)
        return r;
    sqlite3_bind_int64(query, 1, seq);
    r = sql_step(store, query);
    if (r <= 0)
        return r < 0 ? r : store_damaged(store, "record %" PRId64 " is missing", seq);

    const void *stored = sqlite3_column_blob(query, 0);
    buf_truncate(bytes, 0);
    buf_add(bytes, stored, (size_t)sqlite3_column_bytes(query, 0));
    if (buf_status(bytes) < 0)
        return sql_failure(store, SQLITE_NOMEM);
    return parse(store, (struct row_header){ seq, bytes->size }, bytes->data, ret);
}
