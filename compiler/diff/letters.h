/* The characters that a walk tries: one at least from each class of each automaton. */
#pragma once

#include "compiler/diff/walk.h"

typedef LIST(uint32_t) letter_list;

/* The most readable come first. There is no slash among them. */
letter_list letters_choose(const lane_list *lanes, struct domain domain, struct arena *arena);

/* The inverse of glob_decode. Returns the length. */
size_t letter_encode(uint32_t letter, char ret[4]);
