#include "compiler/wire.h"

#include <endian.h>
#include <string.h>

void wire_add_number(struct buf *out, size_t value, size_t width)
{
    uint64_t little = htole64(value);

    buf_add(out, &little, width);
}

void wire_add_string(struct buf *out, const char *text)
{
    size_t size = text ? strlen(text) + 1 : 0;

    wire_add_number(out, size, 4);
    if (text)
        buf_add(out, text, size);
}

bool reader_require(struct reader *reader, bool condition)
{
    reader->failed |= !condition;
    return !reader->failed;
}

const void *reader_bytes(struct reader *reader, size_t size)
{
    const unsigned char *bytes = reader->at;

    if (!reader_require(reader, size <= reader->remaining))
        return NULL;
    reader->at += size;
    reader->remaining -= size;
    return bytes;
}

uint32_t reader_number(struct reader *reader, size_t width, uint64_t limit)
{
    const unsigned char *bytes = reader_bytes(reader, width);
    uint32_t value = 0;

    for (size_t i = 0; bytes && i < width; i++)
        value |= (uint32_t)bytes[i] << (8 * i);
    return reader_require(reader, value < limit) ? value : 0;
}

const char *reader_optional_string(struct reader *reader, size_t size_max)
{
    size_t size = reader_number(reader, 4, (uint64_t)size_max + 2);
    const char *text = size > 0 ? reader_bytes(reader, size) : NULL;

    return text && reader_require(reader, strnlen(text, size) == size - 1) ? text : NULL;
}

const char *reader_string(struct reader *reader, size_t size_max)
{
    const char *text = reader_optional_string(reader, size_max);

    reader_require(reader, text != NULL);
    return text ? text : "";
}
