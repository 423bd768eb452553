# libkprof's pkg-config file.

LIBDIR ?= $(PREFIX)/$(if $(filter ../lib64,$(shell $(CC) -print-multi-os-directory 2>/dev/null)),lib64,lib)
# Only Debian's family ships yajl's static library, which has a name of its own.
STATIC_YAJL = $(if $(findstring /,$(shell $(CC) -print-file-name=libyajl_s.a)),-lyajl_s,-lyajl)
PRINT_PC = sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@VERSION@|$(VERSION)|' \
	-e 's|@YAJL@|$(STATIC_YAJL)|' user/lib/libkprof.pc.in

all: $(BUILD)/libkprof.pc

$(BUILD)/library-paths: FORCE
	$(call stamp,$(PREFIX) $(LIBDIR) $(VERSION))

$(BUILD)/libkprof.pc: user/lib/libkprof.pc.in $(BUILD)/library-paths
	$(call step,PC)$(PRINT_PC) >$@
