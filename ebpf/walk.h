/*
 * Judges a path by the flat tables: compiler/match.c and decide.c, in a form that the verifier
 * accepts. The tests run this same code on the host, against those. Whoever includes it defines:
 *
 *   const void *flat_at(uint32_t offset)   the tables' bytes there
 *   walk_repeat(count, step, loop)         calls step(index, loop) until one returns STOP
 *   WALK_ENTRY                             the linkage of a function that is verified by itself,
 *                                          and must therefore test its pointer
 *
 * Every cursor lives in struct walk, where the verifier does not track its value, and so need not
 * follow each loop round by round.
 */
#pragma once

#include <stdbool.h>

#include "compiler/flat_format.h"
#include "ebpf/bounds.h"

#define WALK_INLINE static inline __attribute__((always_inline))
#define FLAT_ITEM(type, offset, index) \
    ((const type *)flat_at((offset) + (index) * (uint32_t)sizeof(type)))

enum {
    GO_ON,
    STOP
};

struct bits {
    uint64_t words[FLAT_INDEXES_MAX / 64];
};

/* Distinct indexes, in the order in which they were found. */
struct finds {
    uint32_t count;
    uint16_t items[WALK_FOUND_MAX];
    struct bits has;
};

/* The path, or an alias's name for it. A slash is added, so the root directory's SIZE is 0. */
struct name {
    uint32_t size;
    uint32_t last; /* Where its last component starts. */
    struct bits excepted;
    union {
        unsigned char bytes[WALK_NAME_MAX + 8];
        uint64_t words[WALK_NAME_MAX / 8];
    };
};

struct walk {
    /* The question, with the path in names[0], and the answer. */
    uint32_t is_dir, own, labels;
    uint32_t allowed, sets;

    struct flat_pass pass;
    uint32_t granted, scope;
    struct flat_list prefix;
    uint32_t differs;

    struct flat_instance instance;
    struct flat_automaton automaton;
    uint32_t at, state;
    uint32_t mark, marks_end, in_last;
    uint32_t character, low, high;

    struct finds rules, awake;
    struct name names[2];
};

/* The kernel hands a loop's step only what is on the stack. */
struct walk_loop {
    struct walk *walk;
};

/* Keeps the compiler from dropping a mask that it finds needless, and the verifier does not. */
WALK_INLINE uint64_t within(uint64_t index, uint64_t size)
{
    __asm__ volatile("" : "+r"(index));
    return index & (size - 1);
}

WALK_INLINE uint64_t *bits_word(struct bits *bits, uint32_t index)
{
    return &bits->words[within(index / 64, FLAT_INDEXES_MAX / 64)];
}

WALK_INLINE uint64_t bit_of(uint32_t index)
{
    return (uint64_t)1 << (index % 64);
}

WALK_INLINE void finds_add(struct walk *walk, struct finds *finds, uint32_t index)
{
    uint64_t *word = bits_word(&finds->has, index);

    if (*word & bit_of(index))
        return;
    if (finds->count >= WALK_FOUND_MAX) {
        walk->allowed = 0;
        return;
    }
    *word |= bit_of(index);
    finds->items[within(finds->count++, WALK_FOUND_MAX)] = (uint16_t)index;
}

WALK_INLINE uint32_t finds_item(const struct finds *finds, uint32_t position)
{
    return finds->items[within(position, WALK_FOUND_MAX)];
}

WALK_INLINE struct name *current_name(struct walk *walk)
{
    return &walk->names[within(walk->pass.is_alias, 2)];
}

WALK_INLINE unsigned char *name_at(struct name *name, uint32_t index)
{
    return &name->bytes[within(index, WALK_NAME_MAX)];
}

/* Reading a name with one automaton */

/* Like glob_decode, for a byte that is not ASCII. The added slash ends a sequence that is cut. */
WALK_INLINE uint32_t decode(const unsigned char *bytes, uint32_t *ret_size)
{
    uint32_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t smallest = size == 4 ? 0x10000 : size == 3 ? 0x800 : 0x80;
    uint32_t tail = (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
    uint32_t character = (bytes[0] & (0x7fU >> size)) << 18 | (tail >> 4 & 0x3f000) |
                         (tail >> 2 & 0xfc0) | (tail & 0x3f);

    character >>= 6 * (4 - size);
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || ((tail & 0xc0c0c0) ^ 0x808080) >> 8 * (4 - size) ||
        character < smallest || character > 0x10ffff || character >> 11 == 0xd800 >> 11) {
        *ret_size = 1;
        return FLAT_STRAY_BYTE + bytes[0];
    }
    *ret_size = size;
    return character;
}

static long halve_ranges(uint32_t round, struct walk_loop *loop)
{
    struct walk *walk = loop->walk;
    uint32_t middle = (walk->low + walk->high) / 2;

    (void)round;
    if (middle == walk->low)
        return STOP;
    if (FLAT_ITEM(struct flat_range, walk->automaton.ranges.offset, middle)->first <=
        walk->character)
        walk->low = middle;
    else
        walk->high = middle;
    return GO_ON;
}

WALK_ENTRY int walk_decode(struct walk *walk)
{
    uint32_t size = 0;

    if (!walk)
        return 0;
    walk->character = decode(name_at(current_name(walk), walk->at), &size);
    return (int)size;
}

/* Moves past the next character, and gives its class. */
WALK_INLINE uint32_t take_class(struct walk_loop *loop, struct name *name)
{
    struct walk *walk = loop->walk;
    uint32_t byte = *name_at(name, walk->at);

    if (byte < FLAT_ASCII_COUNT) {
        walk->at++;
        return *FLAT_ITEM(uint16_t, walk->automaton.ascii_classes, byte);
    }
    walk->at += (uint32_t)walk_decode(walk);
    walk->low = 0;
    walk->high = walk->automaton.ranges.count;
    walk_repeat(32, halve_ranges, loop);
    return FLAT_ITEM(struct flat_range, walk->automaton.ranges.offset, walk->low)->class;
}

WALK_INLINE void take_mark(struct walk *walk)
{
    struct flat_mark mark = *FLAT_ITEM(struct flat_mark, walk->automaton.marks, walk->mark++);

    if (!mark.beneath && !walk->in_last)
        return;
    if (mark.role == FLAT_MARK_EXCEPT)
        *bits_word(&current_name(walk)->excepted, mark.index) |= bit_of(mark.index);
    else
        finds_add(walk, mark.role == FLAT_MARK_RULE ? &walk->rules : &walk->awake, mark.index);
}

/* Takes a mark of the state that was just entered, or else a character. */
static long advance(uint32_t round, struct walk_loop *loop)
{
    struct walk *walk = loop->walk;
    struct name *name = current_name(walk);

    if (round == WALK_STEPS_MAX - 1)
        walk->allowed = 0;
    if (walk->mark < walk->marks_end) {
        take_mark(walk);
        return GO_ON;
    }
    if (walk->at > name->size)
        return STOP;

    walk->in_last = walk->at >= name->last;
    uint32_t cell = walk->state * walk->automaton.class_count + take_class(loop, name);
    walk->state = *FLAT_ITEM(uint16_t, walk->automaton.next, cell);

    const uint32_t *marks = FLAT_ITEM(uint32_t, walk->automaton.first_mark, walk->state);
    walk->mark = marks[0];
    walk->marks_end = marks[1];
    return walk->state == 0 ? STOP : GO_ON;
}

/* Reading a name with each instance */

static long run_automaton(uint32_t position, struct walk_loop *loop)
{
    struct walk *walk = loop->walk;

    if (position >= walk->awake.count)
        return STOP;
    walk->automaton = *FLAT_ITEM(struct flat_automaton, walk->instance.automata.offset,
                                 finds_item(&walk->awake, position));
    walk->at = walk->instance.root.count;
    walk->state = 1;
    walk->mark = walk->marks_end = 0;
    walk_repeat(WALK_STEPS_MAX, advance, loop);
    return GO_ON;
}

static long put_to_sleep(uint32_t position, struct walk_loop *loop)
{
    struct finds *awake = &loop->walk->awake;

    *bits_word(&awake->has, finds_item(awake, position)) = 0;
    return GO_ON;
}

WALK_ENTRY int walk_run_instance(struct walk *walk)
{
    struct walk_loop loop;

    if (!walk)
        return 0;
    loop.walk = walk;
    walk->awake.count = 0;
    finds_add(walk, &walk->awake, walk->instance.first);
    walk_repeat(WALK_FOUND_MAX, run_automaton, &loop);
    walk_repeat(walk->awake.count, put_to_sleep, &loop);
    return 0;
}

static long compare_word(uint32_t index, struct walk_loop *loop)
{
    struct walk *walk = loop->walk;
    uint32_t left = walk->prefix.count - index * 8;
    uint64_t difference = current_name(walk)->words[within(index, WALK_NAME_MAX / 8)] ^
                          *FLAT_ITEM(uint64_t, walk->prefix.offset, index);

    walk->differs = (left < 8 ? difference << 8 * (8 - left) : difference) != 0;
    return walk->differs ? STOP : GO_ON;
}

/* Whether the current name is DIRECTORY, or beneath it. */
WALK_INLINE bool is_beneath(struct walk_loop *loop, struct flat_list directory)
{
    struct walk *walk = loop->walk;
    struct name *name = current_name(walk);

    if (directory.count > name->size || *name_at(name, directory.count) != '/')
        return false;
    walk->prefix = directory;
    walk->differs = false;
    walk_repeat((directory.count + 7) / 8, compare_word, loop);
    return !walk->differs;
}

static long try_instance(uint32_t index, struct walk_loop *loop)
{
    struct walk *walk = loop->walk;
    const struct flat_instance *instance =
        FLAT_ITEM(struct flat_instance, walk->pass.instances.offset, index);

    if (is_beneath(loop, instance->root)) {
        walk->instance = *instance;
        walk_run_instance(walk);
    }
    return GO_ON;
}

/* From the marks to a verdict */

/* Stops with a scope of 0 unless an `except` lifts the rule, from the real name or this one. */
static long climb_scope(uint32_t round, struct walk_loop *loop)
{
    struct walk *walk = loop->walk;
    uint32_t scope = walk->scope;
    uint64_t excepted = *bits_word(&walk->names[0].excepted, scope) |
                        *bits_word(&current_name(walk)->excepted, scope);

    (void)round;
    if (scope == 0 || (excepted & bit_of(scope)))
        return STOP;
    walk->scope = *FLAT_ITEM(uint32_t, walk->pass.scopes.offset, scope);
    return GO_ON;
}

static long apply_rule(uint32_t position, struct walk_loop *loop)
{
    struct walk *walk = loop->walk;
    uint32_t index = finds_item(&walk->rules, position);
    const struct flat_rule *rule = FLAT_ITEM(struct flat_rule, walk->pass.rules.offset, index);
    uint32_t excluding =
        (walk->is_dir ? FLAT_NOT_DIRECTORIES : FLAT_NOT_FILES) | (walk->own ? 0 : FLAT_NOT_FOREIGN);

    *bits_word(&walk->rules.has, index) = 0;
    if ((rule->limits & excluding) || (rule->when & ~walk->labels) ||
        (walk->pass.is_alias &&
         !(*FLAT_ITEM(uint64_t, walk->pass.alias_rules, index / 64) & bit_of(index))))
        return GO_ON;
    walk->scope = rule->scope;
    walk_repeat(walk->pass.scopes.count, climb_scope, loop);
    if (walk->scope == 0) {
        walk->granted |= rule->grants;
        walk->sets |= walk->is_dir ? 0 : rule->sets;
        walk->allowed &= ~(uint32_t)rule->forbids;
    }
    return GO_ON;
}

static long clear_excepted(uint32_t word, struct walk_loop *loop)
{
    *bits_word(&current_name(loop->walk)->excepted, word * 64) = 0;
    return GO_ON;
}

static long back_to_slash(uint32_t round, struct walk_loop *loop)
{
    struct name *name = current_name(loop->walk);

    (void)round;
    if (*name_at(name, name->last - 1) == '/')
        return STOP;
    name->last--;
    return GO_ON;
}

WALK_INLINE void finish_name(struct walk_loop *loop)
{
    struct name *name = current_name(loop->walk);

    *name_at(name, name->size) = '/';
    name->last = name->size;
    walk_repeat(name->size, back_to_slash, loop);
}

static long spell_alias(uint32_t index, struct walk_loop *loop)
{
    struct walk *walk = loop->walk;
    const struct flat_pass *pass = &walk->pass;

    *name_at(&walk->names[1], index) =
        index < pass->alias_name.count
            ? *FLAT_ITEM(unsigned char, pass->alias_name.offset, index)
            : *name_at(&walk->names[0], index - pass->alias_name.count + pass->alias_target.count);
    return GO_ON;
}

/* Gives the path its other name, if it lies beneath the target of the pass's alias. */
WALK_ENTRY int walk_enter_alias(struct walk *walk)
{
    struct walk_loop loop;

    if (!walk)
        return false;
    loop.walk = walk;
    walk->pass.is_alias = false;
    if (!is_beneath(&loop, walk->pass.alias_target))
        return false;
    walk->pass.is_alias = true;

    uint32_t size = walk->pass.alias_name.count + walk->names[0].size - walk->prefix.count;
    if (size >= WALK_NAME_MAX) {
        walk->allowed = 0;
        return false;
    }
    walk->names[1].size = size;
    walk_repeat(size, spell_alias, &loop);
    finish_name(&loop);
    return true;
}

static long run_pass(uint32_t index, struct walk_loop *loop)
{
    struct walk *walk = loop->walk;

    walk->pass =
        *FLAT_ITEM(struct flat_pass, FLAT_ITEM(struct flat_header, 0, 0)->passes.offset, index);
    if (!walk->pass.is_alias)
        walk->granted = 0;
    if (!walk->pass.is_alias || walk_enter_alias(walk)) {
        walk->rules.count = 0;
        walk_repeat((walk->pass.scopes.count + 63) / 64, clear_excepted, loop);
        walk_repeat(walk->pass.instances.count, try_instance, loop);
        walk_repeat(walk->rules.count, apply_rule, loop);
    }
    if (walk->pass.grants)
        walk->allowed &= walk->granted;
    return GO_ON;
}

/*
 * Gives the operations that are allowed on the SIZE bytes in names[0], whose end it overwrites.
 * WALK starts out zeroed, and can then be used again and again.
 */
WALK_ENTRY int walk_path(struct walk *walk, uint32_t size)
{
    struct walk_loop loop;

    if (!walk || size == 0 || size >= KERNEL_PATH_MAX || walk->names[0].bytes[0] != '/')
        return 0;
    loop.walk = walk;
    walk->allowed = FLAT_ALL_OPS;
    walk->sets = 0;
    walk->pass.is_alias = false;
    walk->names[0].size = size == 1 ? 0 : size;
    finish_name(&loop);
    walk_repeat(FLAT_ITEM(struct flat_header, 0, 0)->passes.count, run_pass, &loop);
    return (int)walk->allowed;
}
