/* As lenient as any server, since a hello that is passed over here is not judged. RFC 8446. */
#include "enforce/egress/proxy/hello.h"

#include <string.h>

#include "enforce/egress/bounds.h"
#include "enforce/egress/proxy/big_endian.h"

#define RECORD_CHANGE_CIPHER 20
#define RECORD_HANDSHAKE 22
#define RECORD_BYTES_MAX (16384 + 2048)
#define CLIENT_HELLO 1
#define MESSAGE_BYTES_MAX (3 << 16)
#define VERSION_AND_RANDOM_BYTES 34
#define EXTENSION_SERVER_NAME 0

/* One handshake message, read across the records that carry it. */
struct message {
    struct reader in; /* It fails when the bytes so far run out. */
    size_t in_record;
    size_t left;
    bool over; /* The message has ended, or this is none. */
};

static bool is_readable(const struct message *message)
{
    return !message->over && !message->in.failed;
}

/* Some servers pass over empty records and alerts. */
static void enter_record(struct message *message)
{
    while (is_readable(message) && message->in_record == 0) {
        uint32_t type = reader_big_endian(&message->in, 1);

        message->over =
            !message->in.failed && (type < RECORD_CHANGE_CIPHER || type > RECORD_HANDSHAKE);
        reader_bytes(&message->in, 2);
        size_t size = reader_big_endian(&message->in, 2);
        message->over |= size > RECORD_BYTES_MAX;
        if (type == RECORD_HANDSHAKE)
            message->in_record = size;
        else
            reader_bytes(&message->in, size);
    }
}

/* RET may be NULL. */
static void take(struct message *message, size_t size, void *ret)
{
    message->over |= is_readable(message) && size > message->left;
    for (size_t done = 0; done < size && is_readable(message);) {
        enter_record(message);
        size_t step = size - done < message->in_record ? size - done : message->in_record;
        const void *bytes = reader_bytes(&message->in, step);

        if (bytes && ret)
            memcpy((char *)ret + done, bytes, step);
        message->in_record -= step;
        message->left -= step;
        done += step;
    }
}

static size_t take_number(struct message *message, size_t width)
{
    unsigned char bytes[4] = { 0 };
    struct reader number = { .at = bytes, .remaining = width };

    take(message, width, bytes);
    return reader_big_endian(&number, width);
}

static bool is_host(const char *name, size_t size, const char *host)
{
    size -= size > 0 && name[size - 1] == '.';
    return size == strlen(host) && strncasecmp(name, host, size) == 0;
}

/* SIZE is the extension's. Lengths that disagree are taken for other data that looked like TLS. */
static bool lists_another(struct message *message, size_t size, struct hello_watch *watch)
{
    size_t left = take_number(message, 2);

    message->over |= is_readable(message) && left + 2 > size;
    size_t spare = size - 2 - left;
    while (is_readable(message) && left > 0) {
        take(message, 1, NULL);
        size_t length = take_number(message, 2);
        size_t kept = length < sizeof(watch->other) ? length : sizeof(watch->other) - 1;

        message->over |= is_readable(message) && length + 3 > left;
        take(message, kept, watch->other);
        watch->other[kept] = '\0';
        if (is_readable(message) && !is_host(watch->other, kept, watch->host))
            return true;
        left -= length + 3;
    }
    take(message, spare, NULL);
    return false;
}

/* -EAGAIN: it may yet name another server. */
static int judge_hello(const char *bytes, size_t size, struct hello_watch *watch)
{
    struct message message = { .in = { (const unsigned char *)bytes, size, false }, .left = 4 };

    if (take_number(&message, 1) != CLIENT_HELLO && is_readable(&message))
        return 0;
    message.left = take_number(&message, 3);
    if (message.left > MESSAGE_BYTES_MAX)
        return 0;
    take(&message, VERSION_AND_RANDOM_BYTES, NULL);
    take(&message, take_number(&message, 1), NULL); /* Session. */
    take(&message, take_number(&message, 2), NULL); /* Cipher suites. */
    take(&message, take_number(&message, 1), NULL); /* Compression methods. */
    take(&message, 2, NULL);
    while (is_readable(&message)) {
        size_t type = take_number(&message, 2);
        size_t length = take_number(&message, 2);

        if (type != EXTENSION_SERVER_NAME || length == 0)
            take(&message, length, NULL);
        else if (lists_another(&message, length, watch))
            return -EACCES;
    }
    return message.over ? 0 : -EAGAIN;
}

int hello_watch_feed(struct hello_watch *watch, const void *bytes, size_t size)
{
    cleanup_buf struct buf joined = watch->unfinished;
    const char *unfinished = NULL;

    watch->unfinished = (struct buf){ 0 };
    if (joined.size > 0) {
        buf_add(&joined, bytes, size);
        bytes = joined.data;
        size = joined.size;
    }

    /* Every start is tried, or a true hello could hide inside a false one. */
    const char *end = (const char *)bytes + size;
    for (const char *at = bytes; (at = memchr(at, RECORD_HANDSHAKE, (size_t)(end - at))); at++) {
        int r = judge_hello(at, (size_t)(end - at), watch);

        if (r == -EACCES)
            return r;
        if (r == -EAGAIN && !unfinished)
            unfinished = at;
    }
    if (unfinished && end - unfinished > HELLO_BYTES_MAX)
        return -EMSGSIZE;
    if (unfinished)
        buf_add(&watch->unfinished, unfinished, (size_t)(end - unfinished));
    return joined.failed ? -ENOMEM : buf_status(&watch->unfinished);
}

void hello_watch_free(struct hello_watch *watch)
{
    buf_free(&watch->unfinished);
}
