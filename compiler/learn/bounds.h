/* Where a learnt policy gives up precision to stay short. */
#pragma once

/* So many files of one directory with one extension become *.EXTENSION. */
#define LEARN_LIKE_FILES_MIN 4

/* So many patterns beneath one directory become its whole tree. */
#define LEARN_TREE_PATTERNS_MIN 9

/* A temporary name is taken to derive from a neighbour's, if that has at least so many bytes. */
#define LEARN_STEM_MIN 4

/* A new file with so many digits in its name is expected to have others next time. */
#define LEARN_SERIAL_DIGITS_MIN 4

/* A port from here up is taken for the kernel's choice, which will differ next time. */
#define LEARN_EPHEMERAL_PORT_MIN 32768

#define LEARN_LINE_WIDTH 100
