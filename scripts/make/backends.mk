# Profiles, read by Go's compiler and by servers that CI cannot install.

.PHONY: test-pgo test-collector

test-pgo: all ## go build -pgo inlines by kprof's profile, as root; needs Go 1.21 or later
	$(Q)$(PYTEST) tests/peers/test_go_pgo.py

test-collector: all ## the OpenTelemetry Collector's receiver reads kprof's OTLP, as root; needs Go 1.26
	$(Q)$(PYTEST) tests/peers/test_collector.py
