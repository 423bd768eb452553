# libkprof's pkg-config file.

LIBDIR ?= $(PREFIX)/lib
PRINT_PC = sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@VERSION@|$(VERSION)|' \
	user/lib/libkprof.pc.in

all: $(BUILD)/libkprof.pc

$(BUILD)/library-paths: FORCE
	$(call stamp,$(PREFIX) $(LIBDIR) $(VERSION))

$(BUILD)/libkprof.pc: user/lib/libkprof.pc.in $(BUILD)/library-paths
	$(call step,PC)$(PRINT_PC) >$@
