/* The eBPF object of one policy. Needs no libbpf. */
#pragma once

#include "base/buf.h"

/* Fills OUT with an ELF file: the programs, and TABLES, from policy_flatten, as their constants. */
must_check int ebpf_specialise(const struct buf *tables, struct buf *out);

bool ebpf_has_magic(const void *bytes, size_t size);
