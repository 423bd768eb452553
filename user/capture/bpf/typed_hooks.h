/*
 * A tp_btf or iter program names its hook by a number in the kernel's BTF. To find it, libbpf reads
 * all of that BTF and copies it again, which is 12 MB and over a quarter of kprof's start. The
 * excerpt (btf_excerpt.h) comes by those numbers anyway, and this hands them to libbpf.
 */
#pragma once

#include <bpf/libbpf.h>

#include "capture/bpf/btf_excerpt.h"

/* Call it before an object is opened. It holds for the whole process. */
void typed_hooks_register(void);

/* Appends a query for each such program that will be loaded. 0 or -ENOMEM. */
int typed_hooks_list(const struct bpf_object *object, btf_query_vec *queries);

/* Gives each program its answer, or has libbpf search where there is none. */
int typed_hooks_assign(struct bpf_object *object, const btf_query_vec *queries);
