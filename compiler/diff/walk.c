/*
 * What a name does depends only on the product's state at its start, so the names that matter in
 * each such directory are found once. The walk then goes from name to name, with the marks that
 * hold beneath.
 */
#include "compiler/diff/walk.h"

#include <limits.h>
#include <string.h>

#include "base/array.h"
#include "compiler/diff/product.h"

/* The names in one directory that emit the same marks and lead to the same state. */
struct entry_class {
    uint32_t marks, directory;
    const char *names[NAMES_KEPT];
};

typedef LIST(struct entry_class) class_list;

/* What the walk notes of one state of the product. */
struct note {
    uint32_t seen_from; /* 1 + the directory whose names last led here, */
    struct edge back;   /* and by which edge. */
    class_list *classes;
};

/* A directory that was reached, and the way to it. */
struct stop {
    uint32_t parent;
    const char *name;
};

struct walk {
    struct product product;
    example_visitor *visit;
    void *context;

    struct note *notes;
    size_t note_capacity;
    struct rows places; /* By stop: the marks that hold beneath, then the product's state. */
    LIST(struct stop) stops;
    struct rows gathered; /* The marks of whole paths, */
    LIST(bool) is_shown;  /* and whether each has had its example. */
    struct row row;
};

static void walk_free(struct walk *walk)
{
    product_free(&walk->product);
    rows_free(&walk->places);
    rows_free(&walk->gathered);
    row_free(&walk->row);
    free(walk->notes);
}

/* The name that leads from DIRECTORY to STATE; NULL if no path could hold it. */
static const char *spell(struct walk *walk, uint32_t directory, uint32_t state)
{
    char name[PATH_MAX], *end = name + sizeof(name), *start = end;

    for (; state != directory; state = walk->notes[state].back.state) {
        char bytes[4];
        size_t size = letter_encode(walk->notes[state].back.letter, bytes);

        if ((size_t)(start - name) < size)
            return NULL;
        start = memcpy(start - size, bytes, size);
    }
    return arena_copy(&walk->product.arena, start, (size_t)(end - start));
}

static int add_name(struct walk *walk, uint32_t directory, uint32_t number, struct rows *known)
{
    struct product_state state = walk->product.states.items[number];
    class_list *classes = walk->notes[directory].classes;
    uint32_t key[] = { state.marks, state.directory }, index;

    int r = rows_intern(known, &(struct row){ key, .size = ARRAY_SIZE(key) }, &index);
    if (r > 0)
        list_add(&walk->product.arena, classes,
                 (struct entry_class){ state.marks, state.directory, { NULL } });
    if (r < 0 || (r = arena_status(&walk->product.arena)) < 0)
        return r;

    const char **names = classes->items[index].names;
    for (size_t i = 0; i < NAMES_KEPT; i++)
        if (!names[i]) {
            names[i] = spell(walk, directory, number);
            return names[i] ? search_spend(walk->product.search, STEPS_PER_NAME) : -E2BIG;
        }
    return 0;
}

/* Breadth first, so that each class has its shortest names. */
static int find_classes(struct walk *walk, uint32_t directory)
{
    struct product *product = &walk->product;
    cleanup(rows_free) struct rows known = { 0 };
    cleanup(row_free) struct row queue = { 0 };
    int r = 0;

    row_add(&queue, &directory, 1);
    for (size_t i = 0; r == 0 && i < queue.size; i++) {
        uint32_t number = queue.words[i];

        r = product_expand(product, number);
        if (r == 0)
            r = array_reserve(&walk->notes, &walk->note_capacity, product->states.count);
        if (r < 0)
            return r;

        struct product_state state = product->states.items[number];
        for (uint32_t j = 0; j < state.edge_count; j++) {
            struct edge edge = product->edges.items[state.first_edge + j];
            struct note *note = &walk->notes[edge.state];

            if (note->seen_from == directory + 1)
                continue;
            *note = (struct note){ directory + 1, { edge.letter, number }, note->classes };
            row_add(&queue, &edge.state, 1);
        }
        r = search_spend(product->search, STEPS_PER_PATTERN * (1 + (size_t)state.edge_count));
        if (r == 0 && state.can_end)
            r = add_name(walk, directory, number, &known);
    }
    return queue.failed ? -ENOMEM : r;
}

static int visit_path(struct walk *walk, uint32_t stop, const char *name)
{
    char path[PATH_MAX], *start = path + sizeof(path) - 1;

    for (*start = '\0';;
         name = walk->stops.items[stop].name, stop = walk->stops.items[stop].parent) {
        size_t size = strlen(name);

        /* A shortest example that is too long to judge cannot be vouched for. */
        if ((size_t)(start - path) <= size)
            return -E2BIG;
        start = (char *)memcpy(start - size, name, size) - 1;
        *start = '/';
        if (stop == 0)
            return walk->visit(start, walk->context);
    }
}

/* Hands over CLASS's path from STOP, unless the marks in the walk's row have had their example. */
static int offer(struct walk *walk, uint32_t stop, const struct entry_class *class)
{
    uint32_t index;

    int r = rows_intern(&walk->gathered, &walk->row, &index);
    if (r > 0)
        list_add(&walk->product.arena, &walk->is_shown, false);
    if (r < 0 || (r = arena_status(&walk->product.arena)) < 0)
        return r;
    for (size_t i = 0; r >= 0 && !walk->is_shown.items[index] && i < NAMES_KEPT && class->names[i];
         i++) {
        r = visit_path(walk, stop, class->names[i]);
        walk->is_shown.items[index] = r == 0;
    }
    return r < 0 ? r : 0;
}

/* Judges an entry of the directory at STOP, and queues it as a directory if it is a new one. */
static int enter(struct walk *walk, uint32_t stop, const struct entry_class *class, bool descends)
{
    struct row marks = rows_get(&walk->product.mark_sets, class->marks), *row = &walk->row;
    size_t kept = 0;
    uint32_t index;

    for (size_t i = 0; i < marks.size; i++)
        row_insert(row, marks.words[i]);

    int r = search_spend(walk->product.search, STEPS_PER_STOP + 2 * row->size);
    if (r == 0)
        r = offer(walk, stop, class);
    if (r < 0 || !descends)
        return r;
    for (size_t i = 0; i < row->size; i++)
        if (row->words[i] & HOLDS_BENEATH)
            row->words[kept++] = row->words[i];
    row->size = kept;
    row_add(row, &class->directory, 1);
    r = rows_intern(&walk->places, row, &index);
    if (r > 0)
        list_add(&walk->product.arena, &walk->stops, (struct stop){ stop, class->names[0] });
    return r < 0 ? r : arena_status(&walk->product.arena);
}

static int list_directory(struct walk *walk, uint32_t stop)
{
    struct row place = rows_get(&walk->places, stop);
    uint32_t directory = place.words[place.size - 1];

    int r = array_reserve(&walk->notes, &walk->note_capacity, walk->product.states.count);
    if (r == 0 && !walk->notes[directory].classes) {
        walk->notes[directory].classes = arena_array(&walk->product.arena, 1, sizeof(class_list));
        r = walk->notes[directory].classes ? find_classes(walk, directory) : -ENOMEM;
    }
    if (r < 0)
        return r;

    const class_list *classes = walk->notes[directory].classes;
    for (size_t i = 0; r == 0 && i < classes->count; i++) {
        place = rows_get(&walk->places, stop);
        walk->row.size = 0;
        row_add(&walk->row, place.words, place.size - 1);
        r = enter(walk, stop, &classes->items[i], !walk->product.domain.is_flat);
    }
    return r;
}

int walk_lanes(struct search *search, const lane_list *lanes, struct domain domain,
               example_visitor *visit, void *context)
{
    cleanup(walk_free) struct walk walk = { { search, lanes, .domain = domain },
                                            visit,
                                            .context = context };

    int r = arena_status(search->arena);
    if (r == 0)
        r = product_start(&walk.product);
    if (r == 0)
        r = product_expand(&walk.product, 0);
    if (r != 0)
        return r;

    struct product_state root = walk.product.states.items[0];
    r = enter(&walk, 0, &(struct entry_class){ root.marks, root.directory, { "" } }, true);
    for (uint32_t stop = 0; r == 0 && stop < walk.stops.count; stop++)
        r = list_directory(&walk, stop);
    return r;
}
