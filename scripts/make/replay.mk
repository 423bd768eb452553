# The replay (tests/replay): a library for unit tests and benchmarks, and a program.

$(BUILD)/replay.a: $(call objects,$(filter-out %/main.c,$(wildcard tests/replay/*.c)))
	$(call step,AR)$(ARCHIVE)

$(BUILD)/replay: $(call objects,tests/replay/main.c) $(filter-out %/main.o,$(CLI_OBJS)) \
		$(BUILD)/replay.a $(CORE)
	$(call step,LINK)$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) $^ $(LIBS) -o $@
