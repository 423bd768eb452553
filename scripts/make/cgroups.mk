# Hosts with cgroup v1, of which CI tries one layout on one kernel.

.PHONY: test-cgroups

test-cgroups: all ## targets and labels on each layout of cgroups and each kernel, in the VM; T= picks
	$(Q)KPROF_ALL_CGROUPS=1 $(PYTEST) tests/vm/test_cgroup_v1.py
