/* Messages that are lists of strings. An empty string and NULL are the same. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/message.h"

#define WORDS_MAX 16

struct words {
    const char *word[WORDS_MAX]; /* NULL past the last. */
    int fds[MESSAGE_FDS_MAX];    /* Negative past the last. */
    char *storage;
};

/*
 * Sends the strings that follow FD_COUNT. One that is too long is cut, and says so. It allocates
 * nothing, since a message that is missed can pass for its sender's death.
 */
#define words_send(socket, fds, fd_count, ...) \
    words_send_array((socket), (fds), (fd_count), (const char *const[WORDS_MAX]){ __VA_ARGS__ })
int words_send_array(int socket, const int *fds, size_t fd_count,
                     const char *const words[WORDS_MAX]);

/* RET starts as { 0 }. -EPIPE once the other end has closed; -ENOMEM leaves the message queued. */
must_check int words_receive(int socket, struct words *ret);

/* Closes the descriptors that have not been taken. */
void words_free(struct words *words);
#define cleanup_words cleanup(words_free)

bool word_is(const struct words *words, size_t index, const char *text);

/* Zero if it is no number. */
uint64_t word_number(const struct words *words, size_t index);

struct number_text {
    char text[24];
};
struct number_text number_text(uint64_t number);
