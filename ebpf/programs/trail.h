/* Finds a file's path by hand, from its end. */
#pragma once

#include "ebpf/programs/kernel.h"
#include "ebpf/walk_state.h"

#define COMPONENT_MAX 256

struct trail {
    uint64_t dentry, mount, root_dentry, root_mount;
    uint32_t start;
    uint32_t complete;
    char bytes[KERNEL_PATH_MAX + COMPONENT_MAX];
};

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
