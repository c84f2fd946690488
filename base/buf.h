/* A growing run of bytes. A failed allocation sticks: append freely, then check buf_status. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/cleanup.h"

struct buf {
    char *data; /* A NUL follows the last byte once anything has been added. */
    size_t size;
    size_t capacity;
    bool failed;
};

void buf_free(struct buf *buf);
#define cleanup_buf cleanup(buf_free)

void buf_add(struct buf *buf, const void *bytes, size_t size);
void buf_add_char(struct buf *buf, char c);
void buf_add_str(struct buf *buf, const char *text);
printf_like(2, 3) void buf_printf(struct buf *buf, const char *format, ...);
printf_like(2, 0) void buf_vprintf(struct buf *buf, const char *format, va_list arguments);

/* Drops all but the first SIZE bytes. */
void buf_truncate(struct buf *buf, size_t size);

/* 0, or -ENOMEM if any append was lost. */
must_check int buf_status(const struct buf *buf);

/* The contents as a string; never NULL. */
const char *buf_str(const struct buf *buf);

/* Empties BUF and gives its string to the caller; NULL if any append was lost. */
char *buf_take(struct buf *buf);
