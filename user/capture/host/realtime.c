#include "capture/host/realtime.h"

#include <bpf/btf.h>
#include <fcntl.h>

#include "base/io/file.h"
#include "capture/host/host.h"

/* The type of a struct's member, without its typedefs. NULL if there is none. */
static const struct btf_type *member_type(const struct btf *btf, const struct btf_type *type,
					  const char *name)
{
	for (unsigned int i = 0; type && btf_is_struct(type) && i < btf_vlen(type); i++) {
		const struct btf_member *member = &btf_members(type)[i];

		if (!strcmp(btf__name_by_offset(btf, member->name_off), name))
			return btf__type_by_id(btf, (__u32)btf__resolve_type(btf, member->type));
	}
	return NULL;
}

bool realtime_ring_lock_sleeps(void)
{
	const struct btf_type *ring;
	char version[128] = "";
	struct btf *btf;
	bool sleeps;

	/* Other kernels are spared the parsing of all their types. */
	file_read_text(AT_FDCWD, "/proc/sys/kernel/version", version, sizeof(version));
	btf = strstr(version, "PREEMPT_RT") ? btf__parse(HOST_BTF_PATH, NULL) : NULL;
	if (!btf)
		return false;
	ring = btf__type_by_id(btf,
			       (__u32)btf__find_by_name_kind(btf, "bpf_ringbuf", BTF_KIND_STRUCT));
	/* A sleeping spinlock wraps a mutex called `lock`; a raw one has `raw_lock`. */
	sleeps = member_type(btf, member_type(btf, ring, "spinlock"), "lock");
	btf__free(btf);
	return sleeps;
}
