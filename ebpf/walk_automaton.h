/* Reads a name with one automaton, and gathers its marks, as automaton_run does. */
#pragma once

#include "ebpf/walk_state.h"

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

WALK_INLINE uint32_t ascii_class(const struct flat_automaton *automaton, uint32_t byte)
{
    return *FLAT_ITEM(uint16_t, automaton->ascii_classes, byte);
}

/* Moves past the next character, and gives its class. */
WALK_INLINE uint32_t take_class(struct walk_loop *loop, struct name *name)
{
    struct walk *walk = loop->walk;
    uint32_t byte = *name_at(name, walk->at);

    if (byte < FLAT_ASCII_COUNT) {
        walk->at++;
        return ascii_class(&walk->automaton, byte);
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
    walk->eventful = true;
    if (mark.role == FLAT_MARK_EXCEPT)
        *bits_word(&current_name(walk)->excepted, mark.index) |= bit_of(mark.index);
    else
        finds_add(walk, mark.role == FLAT_MARK_RULE ? &walk->rules : &walk->awake, mark.index);
}

WALK_INLINE uint32_t successor(const struct flat_automaton *automaton, uint32_t state,
                               uint32_t class)
{
    return *FLAT_ITEM(uint16_t, automaton->next, state * automaton->class_count + class);
}

/* Most characters are ASCII and lead to a live state with no marks. These pass in registers. */
WALK_INLINE void pass_uneventful(struct walk *walk, struct name *name)
{
    const struct flat_automaton *automaton = &walk->automaton;
    const unsigned char *bytes = name_at(name, walk->at);
    uint32_t state = walk->state, left = walk->end - walk->at, count = 0;

    for (; count < WALK_STRIDE && count < left && bytes[count] < FLAT_ASCII_COUNT; count++) {
        uint32_t next = successor(automaton, state, ascii_class(automaton, bytes[count]));
        const uint32_t *marks = FLAT_ITEM(uint32_t, automaton->first_mark, next);

        if (next == WALK_DEAD || marks[0] != marks[1])
            break;
        state = next;
    }
    walk->state = state;
    walk->at += count;
}

/* Takes a mark of the state that was just entered, and once none is left, some characters. */
static long advance(uint32_t round, struct walk_loop *loop)
{
    struct walk *walk = loop->walk;
    struct name *name = current_name(walk);

    if (round == WALK_STEPS_MAX - 1) {
        walk->allowed = 0;
        walk->eventful = true;
    }
    if (walk->mark < walk->marks_end)
        take_mark(walk);
    if (walk->mark < walk->marks_end)
        return GO_ON;
    pass_uneventful(walk, name);
    if (walk->at >= walk->end)
        return STOP;

    walk->state = successor(&walk->automaton, walk->state, take_class(loop, name));

    const uint32_t *marks = FLAT_ITEM(uint32_t, walk->automaton.first_mark, walk->state);
    walk->mark = marks[0];
    walk->marks_end = marks[1];
    return walk->state == WALK_DEAD ? STOP : GO_ON;
}

WALK_INLINE void start_automaton(struct walk *walk, uint32_t index)
{
    walk->automaton = *FLAT_ITEM(struct flat_automaton, walk->instance.automata.offset, index);
    walk->at = walk->instance.root.count;
    walk->state = WALK_START;
    walk->mark = walk->marks_end = 0;
    walk->eventful = false;
}

/* Reads what is left of the current name's folder, or else its last component. */
WALK_ENTRY int walk_read(struct walk *walk, uint32_t in_last)
{
    struct walk_loop loop;

    if (!walk || walk->state == WALK_DEAD)
        return 0;
    loop.walk = walk;
    walk->in_last = in_last;
    walk->end = in_last ? current_name(walk)->size + 1 : current_name(walk)->last;
    if (walk->at < walk->end)
        walk_repeat(WALK_STEPS_MAX, advance, &loop);
    return 0;
}
