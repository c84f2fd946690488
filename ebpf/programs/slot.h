/* The memory in which one decision is made, and from which it is reported. */
#pragma once

#include "ebpf/programs/run.h"

/* The loader puts the policy's tables in this section's place. */
const volatile uint64_t tables SEC(".rodata.tables") = 0;

static __always_inline const void *flat_at(uint32_t offset);

#define WALK_ENTRY __noinline
#define walk_repeat(count, step, loop) bpf_loop((count), (step), (loop), 0)
#include "ebpf/walk.h"

#define COMPONENT_MAX 256

static __always_inline const void *flat_at(uint32_t offset)
{
    const char *start = (const char *)&tables;

    barrier_var(start);
    return start + (offset & ((const struct flat_header *)start)->offset_mask);
}

/* A path, built from its end. */
struct trail {
    uint64_t dentry, mount, root_dentry, root_mount;
    uint32_t start;
    uint32_t complete;
    char bytes[KERNEL_PATH_MAX + COMPONENT_MAX];
};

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

struct trail_loop {
    struct trail *trail;
};

static long climb_trail(uint32_t round, struct trail_loop *loop)
{
    struct trail *trail = loop->trail;
    struct dentry *dentry = (struct dentry *)trail->dentry;
    struct vfsmount *visible = (struct vfsmount *)trail->mount;
    struct mount *mount = enclosing(visible, struct mount, mnt);

    if (trail->dentry == trail->root_dentry && trail->mount == trail->root_mount) {
        trail->complete = true;
        return STOP;
    }
    if (dentry == BPF_CORE_READ(visible, mnt_root)) {
        trail->dentry = (uint64_t)BPF_CORE_READ(mount, mnt_mountpoint);
        trail->mount = (uint64_t)&BPF_CORE_READ(mount, mnt_parent)->mnt;
        return trail->mount == (uint64_t)visible ? STOP : GO_ON;
    }

    uint32_t size = BPF_CORE_READ(dentry, d_name.len);
    if (size >= COMPONENT_MAX || size >= trail->start)
        return STOP;
    trail->start -= size + 1;
    char *component = &trail->bytes[within(trail->start, KERNEL_PATH_MAX)];
    component[0] = '/';
    bpf_probe_read_kernel(component + 1, within(size, COMPONENT_MAX),
                          BPF_CORE_READ(dentry, d_name.name));
    trail->dentry = (uint64_t)BPF_CORE_READ(dentry, d_parent);
    return trail->dentry == (uint64_t)dentry ? STOP : GO_ON;
}

/*
 * For the hooks in which bpf_d_path is not allowed. Puts FILE's path, or as much of its end as can
 * be found, in the KERNEL_PATH_MAX bytes at OUT, and gives its size.
 */
static __always_inline uint32_t trail_follow(struct trail *trail, struct file *file, void *out)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct path *path = &file->f_path;
    struct mount *mount = enclosing(BPF_CORE_READ(path, mnt), struct mount, mnt);
    struct trail_loop loop = { trail };

    /* What is mapped from an overlay is a file of one of its layers, on a hidden mount. */
    if (bpf_core_field_exists(struct backing_file, user_path) &&
        BPF_CORE_READ(mount, mnt_ns) == MNT_NS_INTERNAL &&
        !BPF_CORE_READ(path, dentry, d_op, d_dname))
        path = &((struct backing_file *)file)->user_path;
    trail->dentry = (uint64_t)BPF_CORE_READ(path, dentry);
    trail->mount = (uint64_t)BPF_CORE_READ(path, mnt);
    trail->root_dentry = (uint64_t)BPF_CORE_READ(task, fs, root.dentry);
    trail->root_mount = (uint64_t)BPF_CORE_READ(task, fs, root.mnt);
    trail->start = KERNEL_PATH_MAX - 1;
    trail->complete = false;
    bpf_loop(KERNEL_PATH_MAX, climb_trail, &loop, 0);

    uint32_t size = within(KERNEL_PATH_MAX - 1 - trail->start, KERNEL_PATH_MAX);
    bpf_probe_read_kernel(out, size,
                          untracked(&trail->bytes[within(trail->start, KERNEL_PATH_MAX)]));
    return size;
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
