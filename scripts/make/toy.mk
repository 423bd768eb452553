# kprof with the made-up runtime of tests/toy in its table, for the tests of the runtime interface.

TOY_OBJ := $(call objects,tests/toy/toy.c)

$(GEN)/runtime/toy.bpf.o: tests/toy/toy.bpf.c | $(BUILD)/deps-found
	$(COMPILE_BPF)

$(GEN)/old/runtime/toy.bpf.o: tests/toy/toy.bpf.c | $(BUILD)/deps-found
	$(COMPILE_BPF)

$(TOY_OBJ): $(GEN)/runtime/toy.bpf.o $(if $(OLD_BPF),$(GEN)/old/runtime/toy.bpf.o)
$(TOY_OBJ): private CCACHE :=
$(TOY_OBJ): private ALL_CFLAGS += -Wa,-I$(GEN)

$(BUILD)/kprof-toy: $(TOY_OBJ) $(CLI_OBJS) $(CORE)
	$(call step,LINK)$(CC) $(ALL_CFLAGS) $(EXE_LDFLAGS) $(ALL_LDFLAGS) $^ $(LIBS) -o $@

test-e2e test-vm test-checked: $(BUILD)/kprof-toy
