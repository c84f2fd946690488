/* Every limit of size, nesting and time. docs/limits.md says what happens past each. */
#pragma once

/* Links followed in one lookup; the kernel's own figure. */
#define SYMLINKS_MAX 40
