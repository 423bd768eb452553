# `make help` lists the targets. Everything that is built goes to $(BUILD).

VERSION := 0.2.0
SOVERSION := 0

BUILD ?= build
GEN ?= $(BUILD)/gen
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
MAKEFLAGS += --no-builtin-rules --no-print-directory

include scripts/make/toolchain.mk

SRCS := $(sort $(shell find user -name '*.c'))
PROTOS := $(sort $(shell find user -name '*.proto'))
BPF_OBJS := $(patsubst bpf/%.c,$(GEN)/%.o,$(wildcard bpf/*.bpf.c))
BPF_PARTS := $(patsubst bpf/%.c,$(GEN)/%.o,$(wildcard bpf/runtime/*.bpf.c))
GEN_HEADERS := $(BPF_OBJS:.bpf.o=.skel.h) $(PROTOS:user/%.proto=$(GEN)/%.pb-c.h)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
CLI_OBJS := $(call objects,$(filter user/cli/%,$(SRCS)))
LIB_OBJS := $(call objects,$(filter user/lib/%,$(SRCS)))
CORE_OBJS := $(call objects,$(filter-out user/cli/%,$(SRCS))) \
	$(PROTOS:user/%.proto=$(BUILD)/obj/gen/%.pb-c.o)
CORE := $(BUILD)/core.a
LIBRARY := $(BUILD)/libkprof.a $(BUILD)/libkprof.so

.PHONY: all generated clean help FORCE

all: $(BUILD)/kprof $(LIBRARY) ## the program and libkprof

generated: $(GEN_HEADERS) $(BPF_PARTS)

# A stamp changes only when its text does, so new flags or a removed file cause a rebuild.
stamp = @mkdir -p $(@D); echo '$(subst ','\'',$(1))' >$@.$$$$; \
	if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

$(BUILD)/flags: FORCE
	$(call stamp,$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(ALL_LDFLAGS) $(LIBS))

$(BUILD)/sources: FORCE
	$(call stamp,$(SRCS) $(PROTOS))

$(BUILD)/deps-found: scripts/check-deps.sh scripts/build-needs.txt
	$(Q)CC='$(CC) $(ALL_CPPFLAGS)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' \
		PKG_CONFIG='$(PKG_CONFIG)' $<
	@mkdir -p $(@D) && touch $@

define COMPILE_BPF
$(call step,BPF)$(CLANG) $(BPF_CFLAGS) -MMD -MP -c $< -o $@.full -MT $@ -MF $(@:.o=.d)
$(Q)$(BPFTOOL) gen object $@ $@.full
endef

$(GEN)/%.bpf.o: bpf/%.bpf.c | $(BUILD)/deps-found
	$(COMPILE_BPF)

$(GEN)/%.skel.h: $(GEN)/%.bpf.o
	$(call step,SKEL)$(BPFTOOL) gen skeleton $< >$@

$(GEN)/%.pb-c.c $(GEN)/%.pb-c.h: user/%.proto | $(BUILD)/deps-found
	$(call step,PROTO)protoc --proto_path=user --c_out=$(GEN) $<

COMPILE = $(CCACHE) $(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/%.o: %.c $(BUILD)/flags | $(BUILD)/deps-found $(GEN_HEADERS)
	$(call step,CC)$(COMPILE)

$(BUILD)/obj/gen/%.o: $(GEN)/%.c $(BUILD)/flags
	$(call step,CC)$(COMPILE)

# Neither the compiler's dependency files nor ccache see what the assembler embeds.
EMBEDDERS := $(call objects,$(shell grep -l EMBED_FILE $(SRCS) /dev/null))
$(EMBEDDERS): $(shell find user -type f ! -name '*.[ch]' 2>/dev/null)
$(EMBEDDERS): private CCACHE :=
PART_EMBEDDERS := $(call objects,$(shell grep -l RUNTIME_BPF_PART $(SRCS) /dev/null))
$(PART_EMBEDDERS): $(BPF_PARTS)
$(PART_EMBEDDERS): private CCACHE :=
$(PART_EMBEDDERS): private ALL_CFLAGS += -Wa,-I$(GEN)

# A thin archive keeps paths, so files in different folders may share a name.
ARCHIVE = rm -f $@ && $(AR) qcsT $@ $(filter %.o,$^)

$(CORE): $(CORE_OBJS) $(BUILD)/sources
	$(call step,AR)$(ARCHIVE)

$(BUILD)/kprof: $(CLI_OBJS) $(CORE)
	$(call step,LINK)$(CC) $(ALL_CFLAGS) $(EXE_LDFLAGS) $(ALL_LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/libkprof.so: $(LIB_OBJS) $(CORE) user/lib/libkprof.map
	$(call step,LINK)$(CC) $(ALL_CFLAGS) $(ALL_LDFLAGS) -shared -Wl,-z,defs \
		-Wl,-soname,libkprof.so.$(SOVERSION) -Wl,--version-script=user/lib/libkprof.map \
		-Wl,--exclude-libs,ALL $(LIB_OBJS) $(CORE) $(LIBS) -o $@
	$(Q)ln -sf libkprof.so $@.$(SOVERSION)

# One object with only kprof_* left global, so that no inner name meets one of the caller's.
# user/lib/elfutils_search.c explains eu_*.
$(BUILD)/libkprof.a: $(LIB_OBJS) $(CORE)
	$(call step,AR)$(CC) -r -nostdlib $^ $(MODULE_FOLDERS) -liberty -o $(@:.a=.o)
	$(Q)$(OBJCOPY) --wildcard --keep-global-symbol='kprof_*' --keep-global-symbol='eu_*' $(@:.a=.o)
	$(Q)rm -f $@ && $(AR) rcsD $@ $(@:.a=.o)

include $(filter-out %/toolchain.mk,$(sort $(wildcard scripts/make/*.mk)))

clean: ## remove all that was built
	rm -rf $(BUILD)

help: ## this list
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' Makefile scripts/make/*.mk | expand -t 18
	@echo
	@echo 'Variables: CC CFLAGS LDFLAGS PREFIX DESTDIR BUILD CROSS_COMPILE WERROR=1 V=1'

-include $(shell find $(BUILD)/obj $(GEN) -name '*.d' 2>/dev/null)
