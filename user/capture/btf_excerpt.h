/*
 * The few of the kernel's types that the BPF programs use, as BTF of their own. To relocate against
 * the whole, libbpf searches its 150,000 types once for each struct, which is a fifth of a start.
 */
#pragma once

#include <bpf/btf.h>

#include "base/buf.h"
#include "base/cursor.h"

/*
 * Appends raw BTF that has each struct of `kernel` whose name is that of a struct in `local`, with
 * all that it holds by value. Pointers lead nowhere. -ENOTSUP for BTF that it cannot read.
 */
int btf_excerpt(struct cursor kernel, const struct btf *local, struct buf *excerpt);

/* Writes the running kernel's excerpt to `fd`, or failing that, all of its BTF. */
int btf_excerpt_save(const struct btf *local, int fd);
