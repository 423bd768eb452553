# The check of kprof's stacks against libdwfl, gdb and single-stepping (tests/truth).

.PHONY: test-truth

$(BUILD)/truth: $(call objects,$(wildcard tests/truth/*.c)) $(filter-out %/main.o,$(CLI_OBJS)) $(CORE)
	$(call step,LINK)$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) \
		-Wl,--wrap=cpu_events_start_sampler,--wrap=user_stacks_walk $^ $(LIBS) -o $@

test-e2e: $(BUILD)/truth

test-truth: $(BUILD)/truth ## real programs' stacks against gdb's, as root; T=name picks, SEED=2, PERF=1
	$(Q)scripts/install-deps.sh test bench truth
	$(Q)$(HARNESS).truth $(if $(SEED),--seed $(SEED)) $(if $(PERF),--perf) \
		$(if $(RESUME),--resume) $(T)
