# Counts of tracepoints and probes, beside those of other tools. Most of it runs in the VM.

.PHONY: test-probes

test-probes: all ## -e agrees with perf stat and bpftrace, as root
	$(Q)$(PYTEST) tests/peers/test_probe_counts.py
