# Fuzzers and benchmarks: programs of one file each, linked with all but the command line.

.PHONY: fuzz test-fuzz fuzz-build fuzz-programs bench bench-programs

FUZZ_SECONDS ?= 600
FUZZERS := $(or $(F),$(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c)))
FUZZ_HELPERS := $(filter-out tests/fuzz/fuzz_%,$(wildcard tests/fuzz/*.c))

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(call objects,$(FUZZ_HELPERS)) $(CORE)
	$(call step,LINK)$(CC) $(ALL_CFLAGS) $(FUZZ_ENGINE) $(ALL_LDFLAGS) $^ $(CORE) $(LIBS) -o $@

$(BUILD)/fuzz_arguments: $(filter-out %/main.o,$(CLI_OBJS))
$(BUILD)/fuzz_store: private ALL_LDFLAGS += -Wl,--wrap=http_post

fuzz-programs: $(FUZZERS:%=$(BUILD)/fuzz_%)
	@:

fuzz-build: generated
	+$(Q)$(call sanitized,fuzz,fuzzer-no-link$(comma)address$(comma)undefined) CC=$(CLANG) \
		FUZZ_ENGINE=-fsanitize=fuzzer fuzz-programs

HARNESS = KPROF_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -m harness

fuzz: fuzz-build ## each fuzzer for FUZZ_SECONDS; F=name picks one
	$(Q)$(HARNESS).fuzz $(FUZZ_SECONDS) $(FUZZERS)

test-fuzz: generated ## each fuzzer once on its seeds, with the unit tests' build
	+$(Q)$(UNIT_MAKE) fuzz-programs
	$(Q)$(HARNESS).fuzz 0 $(FUZZERS)

$(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.o $(BUILD)/replay.a $(CORE)
	$(call step,LINK)$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $^ $(LIBS) -o $@

bench-programs: $(patsubst tests/bench/%.c,$(BUILD)/bench/%,$(wildcard tests/bench/*.c))

test-e2e: $(BUILD)/bench/ask_store

bench: all bench-programs ## kprof beside its peers, as root; B=name picks one, RUNS=5 rounds
	$(Q)$(HARNESS).bench $(if $(RUNS),--runs $(RUNS)) $(B)
