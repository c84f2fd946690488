/* The memory in which one decision is made, and from which it is reported. */
#pragma once

#include "ebpf/programs/run.h"
#include "ebpf/programs/tables.h"
#include "ebpf/programs/trail.h"

struct slot {
    uint64_t taken;
    struct walk walk;
    struct trail trail;
    struct kernel_event event;
};

/* Not one for each processor, since a program can be preempted. The loader sets the count. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct slot));
} slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} events SEC(".maps");

struct slot_search {
    uint32_t first;
    uint32_t found;
};

static long try_slot(uint32_t round, struct slot_search *search)
{
    uint32_t index = (search->first + round) % run.slot_count;
    struct slot *slot = bpf_map_lookup_elem(&slots, &index);

    if (!slot || __sync_lock_test_and_set(&slot->taken, 1))
        return GO_ON;
    search->found = index;
    return STOP;
}

static __always_inline void count_lost(void)
{
    __sync_fetch_and_add(&run.lost, 1);
}

/* NULL if all are taken; the caller must then deny, and that has been counted. */
static __always_inline struct slot *slot_take(void)
{
    struct slot_search search = { bpf_get_smp_processor_id(), UINT32_MAX };

    bpf_loop(run.slot_count, try_slot, &search, 0);
    struct slot *slot = bpf_map_lookup_elem(&slots, &search.found);
    if (!slot)
        count_lost();
    return slot;
}

static __always_inline void slot_release(struct slot *slot)
{
    __sync_lock_test_and_set(&slot->taken, 0);
}

static __always_inline char *slot_path(struct slot *slot)
{
    return (char *)slot->walk.names[0].bytes;
}

/* Sends the slot's event, with the path that was judged. Nonzero if the ring has no room. */
__noinline int slot_report(struct slot *slot, uint32_t type, uint32_t ops)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (!slot)
        return 1;
    struct kernel_event *event = &slot->event;
    uint64_t path_size = within(event->path_size, KERNEL_PATH_MAX);

    event->type = type;
    event->ops = ops;
    event->is_dir = slot->walk.is_dir;
    event->own = slot->walk.own;
    event->labels = slot->walk.labels;
    event->pid = task_number(task);
    bpf_probe_read_kernel(event->text, path_size, slot_path(slot));
    event->exe_size =
        trail_follow(&slot->trail, BPF_CORE_READ(task, mm, exe_file), event->text + path_size);

    uint64_t size = __builtin_offsetof(struct kernel_event, text) + path_size +
                    within(event->exe_size, KERNEL_PATH_MAX);
    return bpf_ringbuf_output(&events, event, size, 0) != 0;
}

/* Always false, as in "allowed". */
static __always_inline bool slot_deny(struct slot *slot, enum event_type type, uint32_t ops)
{
    if (slot_report(slot, type, ops))
        count_lost();
    return false;
}
