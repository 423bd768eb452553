/*
 * The few of the kernel's types that the BPF programs use, as BTF of their own. To relocate against
 * the whole, libbpf searches its 150,000 types once for each struct, which is a fifth of a start.
 */
#pragma once

#include <bpf/btf.h>

#include "base/container/buf.h"
#include "base/container/vec.h"
#include "base/io/cursor.h"

/* Asks for the number of one of the kernel's types. */
struct btf_query {
	char name[64];
	unsigned int kind;
	uint32_t id; /* 0 until it is found */
};

typedef VEC(struct btf_query) btf_query_vec;

/*
 * Appends raw BTF that has each struct of `kernel` whose name is that of a struct in `local`, with
 * all that it holds by value. Pointers lead nowhere. It answers `queries` on its way. -ENOTSUP for
 * BTF that it cannot read.
 */
int btf_excerpt(struct cursor kernel, const struct btf *local, btf_query_vec *queries,
		struct buf *excerpt);

/* Writes the running kernel's excerpt to `fd`, or failing that, all of its BTF. */
int btf_excerpt_save(const struct btf *local, btf_query_vec *queries, int fd);
