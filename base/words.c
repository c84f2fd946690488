#include "base/words.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/array.h"
#include "base/bounds.h"
#include "base/text.h"

#define CUT_NOTE_BYTES 64

int words_send_array(int socket, const int *fds, size_t fd_count,
                     const char *const words[WORDS_MAX])
{
    struct iovec parts[2 * WORDS_MAX];
    char endings[WORDS_MAX][CUT_NOTE_BYTES] = { "" };
    size_t room = WORDS_BYTES_MAX - sizeof(endings);

    for (size_t i = 0; i < WORDS_MAX; i++) {
        size_t size = words[i] ? strlen(words[i]) : 0;
        size_t kept = size < room / 2 ? size : room / 2;

        if (kept < size)
            snprintf(endings[i], CUT_NOTE_BYTES, " [and %zu bytes that are not shown]",
                     size - kept);
        parts[2 * i] = (struct iovec){ (void *)words[i], kept };
        parts[2 * i + 1] = (struct iovec){ endings[i], strlen(endings[i]) + 1 };
        room -= kept;
    }
    return message_send_parts(socket, parts, ARRAY_SIZE(parts), fds, fd_count);
}

int words_receive(int socket, struct words *ret)
{
    words_free(ret);
    cleanup_free char *storage = malloc(WORDS_BYTES_MAX + 1);
    int size = storage
                   ? message_receive(socket, storage, WORDS_BYTES_MAX, ret->fds, MESSAGE_FDS_MAX)
                   : -ENOMEM;

    if (size < 0)
        return size;
    storage[size] = '\0';
    const char *at = storage;
    for (size_t i = 0; i < WORDS_MAX && at < storage + size; at += strlen(at) + 1)
        ret->word[i++] = *at ? at : NULL;
    ret->storage = take_ptr(&storage);
    return 0;
}

void words_free(struct words *words)
{
    for (size_t i = 0; words->storage && i < MESSAGE_FDS_MAX; i++)
        close_fd(&words->fds[i]);
    free(words->storage);
    *words = (struct words){ 0 };
}

bool word_is(const struct words *words, size_t index, const char *text)
{
    return words->word[index] && str_equal(words->word[index], text);
}

uint64_t word_number(const struct words *words, size_t index)
{
    uint64_t number = 0;

    return words->word[index] && text_to_u64(words->word[index], &number) == 0 ? number : 0;
}

struct number_text number_text(uint64_t number)
{
    struct number_text result;

    snprintf(result.text, sizeof(result.text), "%" PRIu64, number);
    return result;
}
