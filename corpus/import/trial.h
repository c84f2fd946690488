#pragma once

#include <stdbool.h>

/* Whether the compiler takes STATEMENT by itself. A pattern can need too many states, for one. */
bool statement_compiles(const char *statement);
