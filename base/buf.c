#include "base/buf.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){ 0 };
}

static bool make_room(struct buf *buf, size_t extra)
{
    if (extra >= SIZE_MAX - buf->size ||
        array_reserve(&buf->data, &buf->capacity, buf->size + extra + 1) < 0)
        buf->failed = true;
    return !buf->failed;
}

void buf_add(struct buf *buf, const void *bytes, size_t size)
{
    if (!make_room(buf, size))
        return;
    if (size > 0)
        memcpy(buf->data + buf->size, bytes, size);
    buf->size += size;
    buf->data[buf->size] = '\0';
}

void buf_add_char(struct buf *buf, char c)
{
    buf_add(buf, &c, 1);
}

void buf_add_str(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_vprintf(struct buf *buf, const char *format, va_list arguments)
{
    cleanup_free char *text = NULL;
    int size = vasprintf(&text, format, arguments);

    if (size < 0) {
        text = NULL;
        buf->failed = true;
        return;
    }
    buf_add(buf, text, (size_t)size);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    buf_vprintf(buf, format, arguments);
    va_end(arguments);
}

void buf_truncate(struct buf *buf, size_t size)
{
    if (size >= buf->size)
        return;
    buf->size = size;
    buf->data[size] = '\0';
}

int buf_status(const struct buf *buf)
{
    return buf->failed ? -ENOMEM : 0;
}

const char *buf_str(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(struct buf *buf)
{
    char *text = make_room(buf, 0) ? take_ptr(&buf->data) : NULL;

    buf_free(buf);
    return text;
}
