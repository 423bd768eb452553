# The tests and the linters.

.PHONY: test test-unit test-tsan test-e2e test-vm lint unit-program print-flags web-modules

test: test-unit test-e2e test-vm ## every test

# When T is part of some files' paths, only those files are built.
UNIT_ALL := $(sort $(wildcard tests/unit/*/test_*.c))
UNIT_SRCS := $(or $(strip $(foreach f,$(UNIT_ALL),$(if $(findstring $(T),$(f:tests/unit/%=%)),$f))),$(UNIT_ALL))
UNIT_HELPERS := $(filter-out $(UNIT_ALL),$(wildcard tests/unit/*.c tests/unit/*/*.c))
UNIT_WRAPPED := malloc calloc realloc reallocarray aligned_alloc posix_memalign strdup strndup \
	asprintf vasprintf http_post

$(BUILD)/obj/tests/%.o: private ALL_CPPFLAGS += -Itests/unit -Itests

$(BUILD)/unit-sources: FORCE
	$(call stamp,$(UNIT_SRCS) $(UNIT_HELPERS))

$(BUILD)/helpers.a: $(call objects,$(UNIT_HELPERS)) $(filter-out %/main.o,$(CLI_OBJS)) \
		$(BUILD)/unit-sources
	$(call step,AR)$(ARCHIVE)

$(BUILD)/unit: $(call objects,$(UNIT_SRCS)) $(BUILD)/helpers.a $(BUILD)/replay.a $(CORE)
	$(call step,LINK)$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(UNIT_WRAPPED:%=-Wl,--wrap=%) \
		-Wl,--start-group $^ -Wl,--end-group $(LIBS) -lcunit -o $@

unit-program: $(BUILD)/unit
	@:

test-unit: generated ## unit tests under ASan and UBSan; T=text picks by path or name
	+$(Q)$(UNIT_MAKE) unit-program
	$(Q)$(BUILD)/asan/unit $(T)

PYTEST = KPROF_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest $(if $(T),-k '$(T)') $(PYTEST_FLAGS)

# ThreadSanitizer's memory layout does not allow for all the randomness that newer kernels use.
TSAN_RUN = setarch -R env TSAN_OPTIONS='halt_on_error=1 die_after_fork=0'

test-tsan: generated ## the unit tests, then kprof itself, under ThreadSanitizer, as root
	+$(Q)$(call sanitized,tsan,thread) unit-program $(BUILD)/tsan/kprof
	$(Q)$(TSAN_RUN) $(BUILD)/tsan/unit
	$(Q)$(TSAN_RUN) KPROF=$(abspath $(BUILD))/tsan/kprof $(PYTEST) tests/tsan

# The linters and the browser driver of the report page.
web-modules: $(patsubst %/package-lock.json,%/node_modules/.package-lock.json,$(wildcard tests/web/package-lock.json))
	@:

tests/web/node_modules/.package-lock.json: tests/web/package-lock.json
	$(Q)npm --prefix tests/web ci --silent --no-audit --no-fund --ignore-scripts

test-e2e: all $(BUILD)/replay web-modules ## real processes on this host, as root; T=expression picks as pytest -k does
	$(Q)$(PYTEST) tests/e2e

test-vm: all ## kprof under Debian's 6.1 and 6.12 kernels in QEMU; T= as above
	$(Q)$(PYTEST) tests/vm

lint: ## formatters and linters; scripts/lint.sh FILE... checks a few files
	$(Q)scripts/lint.sh

print-flags:
	$(info $(subst ',,$(ALL_CPPFLAGS)) $(ALL_CFLAGS) -Itests/unit -Itests -Itests/workloads)
	$(info $(BPF_CFLAGS))
	@:
