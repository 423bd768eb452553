# Today's ClickHouse engine, which Debian does not have.

.PHONY: test-chdb

test-chdb: all $(BUILD)/bench/ask_store ## the ClickHouse tests on today's engine, as root; needs pip
	$(Q)KPROF_CLICKHOUSE=chdb $(PYTEST) tests/e2e/fleet tests/peers/test_chdb.py
