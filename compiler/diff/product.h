/*
 * The product of a walk's automata, built as it is needed. A state is where each lane is, and the
 * marks that the current name has emitted. Those of the directories above are the walk's to keep.
 */
#pragma once

#include "compiler/diff/letters.h"
#include "compiler/diff/rows.h"

/* In the word for a mark. */
#define HOLDS_BENEATH 1U

struct edge {
    uint32_t letter, state;
};

struct product_state {
    bool is_expanded, can_end;
    uint32_t first_edge, edge_count;
    uint32_t marks;     /* If the name ends here: a row of the product's mark sets, */
    uint32_t directory; /* and the state in which the next name starts. */
};

struct product {
    struct search *search;
    const lane_list *lanes;
    struct domain domain;

    struct arena arena;
    letter_list letters;
    uint64_t ***telling; /* By lane and state: the letters that do not act as most do. */
    uint64_t *telling_any;
    struct rows rows, mark_sets;
    struct row next, marks;
    LIST(struct product_state) states;
    LIST(struct edge) edges;
};

/* PRODUCT has its first three members. State 0 is that before the first slash. */
must_check int product_start(struct product *product);
void product_free(struct product *product);

/* Fills in the state with this NUMBER, if that is still to do. */
must_check int product_expand(struct product *product, uint32_t number);
