# The second build of each BPF object, for kernels before 6.1 (bpf/common.h). It is for x86-64.

OLD_BPF := $(if $(filter x86,$(BPF_ARCH)),$(patsubst $(GEN)/%,$(GEN)/old/%,$(BPF_OBJS) $(BPF_PARTS)))
OLD_BPF_EMBEDDER := $(call objects,user/capture/bpf/old_build.c)

$(GEN)/old/%.bpf.o: private BPF_CFLAGS += -DOLD_KERNEL
$(GEN)/old/%.bpf.o: bpf/%.bpf.c | $(BUILD)/deps-found
	$(COMPILE_BPF)

generated $(PART_EMBEDDERS) $(OLD_BPF_EMBEDDER): $(OLD_BPF)
$(OLD_BPF_EMBEDDER): private CCACHE :=
$(OLD_BPF_EMBEDDER): private ALL_CFLAGS += -Wa,-I$(GEN)

.PHONY: test-old-kernels

# These tests need neither probes, which 5.10 lacks, nor a guest of another kind.
ON_OLD_KERNELS := $(patsubst %,tests/vm/test_%.py,cfi devices moved_code perl php python ruby \
	runtime_parts unwind)

test-old-kernels: all static $(BUILD)/kprof-toy ## Linux 5.10, the features of 5.15, and nobody, in the VM
	$(Q)KPROF_KERNELS='5.10 6.1-as-5.15' $(PYTEST) $(ON_OLD_KERNELS)
	$(Q)KPROF_KERNELS=6.1-as-5.15 $(PYTEST) tests/vm/test_heap.py tests/vm/test_probes.py
	$(Q)$(PYTEST) --capture=no tests/kernels
