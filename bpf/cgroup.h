/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A task's cgroups: the one of v2, and the one in the hierarchy of v1 that the settings name.
 * user/proc/cgroup.h tells which of them a sample carries.
 */
#pragma once

#include "task.h"

#define CGROUP_DEPTH_MAX 32
#define CGROUP_HIERARCHIES_MAX 32

/* NOLINTBEGIN(performance-no-int-to-ptr): only for reads through a helper */

/* A hierarchy without controllers, such as systemd's, is found only through this list. */
__noinline __u64 task_v1_cgroup(__u64 task_addr)
{
	const struct task_struct *task = (const struct task_struct *)task_addr;
	const struct list_head *head, *node;

	if (!settings.cgroup_hierarchy)
		return 0;
	head = (void *)BPF_CORE_READ(task, cgroups) +
	       bpf_core_field_offset(struct css_set, cgrp_links);
	node = BPF_CORE_READ(head, next);
	for (int i = 0; i < CGROUP_HIERARCHIES_MAX && node != head; i++) {
		const struct cgrp_cset_link *link =
			(void *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		const struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

		if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == settings.cgroup_hierarchy)
			return (__u64)cgroup;
		node = BPF_CORE_READ(node, next);
	}
	return 0;
}

/* 0 at the root. */
__noinline __u64 task_v1_cgroup_id(__u64 task_addr)
{
	const struct cgroup *cgroup = (const struct cgroup *)task_v1_cgroup(task_addr);

	if (!BPF_CORE_READ(cgroup, self.parent))
		return 0;
	return BPF_CORE_READ(cgroup, kn, id) | CGROUP_ID_V1;
}

__noinline int task_in_target_v1_cgroup(__u64 task_addr)
{
	const struct cgroup *cgroup;

	if (!(settings.cgroup_id & CGROUP_ID_V1))
		return false;
	cgroup = (const struct cgroup *)task_v1_cgroup(task_addr);
	for (int depth = 0; depth <= CGROUP_DEPTH_MAX && cgroup; depth++) {
		if ((BPF_CORE_READ(cgroup, kn, id) | CGROUP_ID_V1) == settings.cgroup_id)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

/* NOLINTEND(performance-no-int-to-ptr) */

static __always_inline struct cgroup *task_v2_cgroup(struct task_struct *task)
{
	return FIELD_OR_ZERO(FIELD(task, cgroups), dfl_cgrp);
}

static __always_inline __u64 task_cgroup_id(struct task_struct *task)
{
	const __u64 v1_id = settings.cgroup_hierarchy ? task_v1_cgroup_id(address_of(task)) : 0;
	struct kernfs_node *node = FIELD_OR_ZERO(task_v2_cgroup(task), kn);

	return v1_id ?: FIELD_OR_ZERO(node, id);
}

static __always_inline bool task_in_target_cgroup(struct task_struct *task)
{
	struct cgroup *cgroup;

	if (settings.cgroup_id & CGROUP_ID_V1)
		return task_in_target_v1_cgroup(address_of(task));
	cgroup = task_v2_cgroup(task);
	for (int depth = 0; depth <= CGROUP_DEPTH_MAX && cgroup; depth++) {
		if (FIELD_OR_ZERO(FIELD(cgroup, kn), id) == settings.cgroup_id)
			return true;
		cgroup = FIELD_OR_ZERO(FIELD(cgroup, self.parent), cgroup);
	}
	return false;
}
