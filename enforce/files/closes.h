/* Hears when a writer closes a file, so that one which stays open need not be polled. */
#pragma once

#include <stdbool.h>

struct closes {
    void (*heard)(void *context); /* Called on a thread of its own. */
    void *context;
    int fd; /* Negative until the first watch. */
};

/* Asks to hear of the next close of FD's file. False if the user has no watch to spare. */
bool closes_watch(struct closes *closes, int fd);
