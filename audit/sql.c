#include "audit/sql.h"

#include <signal.h>
#include <sys/statvfs.h>

/* SQLite keeps no errno for some writes, such as growing its shared memory. */
static int system_cause(struct store *store)
{
    int error = sqlite3_system_errno(store->db);
    struct statvfs disk;
    sigset_t pending;

    if (error == EDQUOT ||
        (fstatvfs(store->dir_fd, &disk) == 0 && disk.f_blocks > 0 && disk.f_bavail == 0))
        return -ENOSPC;

    /* The recorder blocks every signal, so a write past RLIMIT_FSIZE has left this one pending. */
    if (sigpending(&pending) == 0 && sigismember(&pending, SIGXFSZ) == 1)
        return -EFBIG;
    return error > 0 ? -error : -EIO;
}

int sql_failure(struct store *store, int code)
{
    switch (code & 0xff) {
    case SQLITE_FULL:
        return diag_errno(store->diag, -ENOSPC, "cannot write the audit log %s", store->path);
    case SQLITE_NOMEM:
        return diag_errno(store->diag, -ENOMEM, "cannot use the audit log %s", store->path);
    case SQLITE_READONLY:
        return diag_errno(store->diag, -EACCES, "cannot write the audit log %s", store->path);
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        return diag_error(store->diag, -EBUSY, "another process keeps the audit log %s locked",
                          store->path);
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return diag_errno(store->diag, system_cause(store), "cannot use the audit log %s",
                          store->path);
    default:
        return store_damaged(store, "%s", sqlite3_errmsg(store->db));
    }
}

int sql_execute(struct store *store, const char *sql)
{
    int code = sqlite3_exec(store->db, sql, NULL, NULL, NULL);

    return code == SQLITE_OK ? 0 : sql_failure(store, code);
}

int sql_prepare(struct store *store, const char *sql, sqlite3_stmt **ret)
{
    int code = sqlite3_prepare_v2(store->db, sql, -1, ret, NULL);

    return code == SQLITE_OK ? 0 : sql_failure(store, code);
}

int sql_step(struct store *store, sqlite3_stmt *statement)
{
    int code = sqlite3_step(statement);

    if (code == SQLITE_ROW)
        return 1;
    int r = code == SQLITE_DONE ? 0 : sql_failure(store, code);
    sqlite3_reset(statement);
    return r;
}

int sql_number(struct store *store, const char *sql, int64_t *ret)
{
    cleanup_statement sqlite3_stmt *query = NULL;
    int r = sql_prepare(store, sql, &query);

    if (r == 0)
        r = sql_step(store, query);
    if (r < 0)
        return r;
    *ret = r > 0 ? sqlite3_column_int64(query, 0) : 0;
    return 0;
}

const char *sql_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);

    return text ? text : "";
}

bool sql_text_is(sqlite3_stmt *statement, int column, const char *text)
{
    return sqlite3_column_type(statement, column) == SQLITE_TEXT &&
           strcmp(sql_text(statement, column), text) == 0 &&
           (size_t)sqlite3_column_bytes(statement, column) == strlen(text);
}

int transaction_read(struct store *store, struct transaction *transaction)
{
    transaction->store = store;
    return sql_execute(store, "BEGIN");
}

int transaction_write(struct store *store, struct transaction *transaction)
{
    sigset_t stop;

    /* Ctrl-Z must not stop a command while it holds the lock that every run needs. */
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    pthread_sigmask(SIG_BLOCK, &stop, &transaction->signals);
    transaction->store = store;
    transaction->writing = true;
    return sql_execute(store, "BEGIN IMMEDIATE");
}

int transaction_commit(struct transaction *transaction)
{
    return sql_execute(transaction->store, "COMMIT");
}

void transaction_end(struct transaction *transaction)
{
    if (transaction->store && !sqlite3_get_autocommit(transaction->store->db))
        sqlite3_exec(transaction->store->db, "ROLLBACK", NULL, NULL, NULL);
    if (transaction->writing)
        pthread_sigmask(SIG_SETMASK, &transaction->signals, NULL);
    *transaction = (struct transaction){ 0 };
}
