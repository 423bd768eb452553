# make install and uninstall.

.PHONY: install uninstall

BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
ZSHCOMPLETIONDIR ?= $(PREFIX)/share/zsh/site-functions
FISHCOMPLETIONDIR ?= $(PREFIX)/share/fish/vendor_completions.d
UNITDIR ?= $(PREFIX)/lib/systemd/system
# What prints the man page and the completion. A cross build needs one that runs here.
NATIVE_KPROF ?= $(BUILD)/kprof

PUBLIC_HEADERS := $(wildcard include/kprof/*.h)
INSTALLED = $(BINDIR)/kprof $(PUBLIC_HEADERS:%=$(PREFIX)/%) $(MANDIR)/man1/kprof.1 \
	$(addprefix $(LIBDIR)/,libkprof.a libkprof.so libkprof.so.$(SOVERSION) \
		libkprof.so.$(VERSION) pkgconfig/libkprof.pc) \
	$(COMPLETIONDIR)/kprof $(ZSHCOMPLETIONDIR)/_kprof $(FISHCOMPLETIONDIR)/kprof.fish \
	$(UNITDIR)/kprof-agent.service

# $(call install-output,COMMAND,PATH) leaves nothing in $(BUILD), which may not be root's.
install-output = text=$$($(1)) && printf '%s\n' "$$text" | install -Dm644 /dev/stdin '$(DESTDIR)$(2)'
REFRESH_LOADER = $(if $(DESTDIR),:,[ "$$(id -u)" != 0 ] || PATH=$$PATH:/sbin ldconfig)

install: $(BUILD)/kprof $(LIBRARY) ## under PREFIX (/usr/local), within DESTDIR
	$(Q)install -Dm755 -t '$(DESTDIR)$(BINDIR)' $(BUILD)/kprof
	$(Q)install -Dm644 -t '$(DESTDIR)$(PREFIX)/include/kprof' $(PUBLIC_HEADERS)
	$(Q)install -Dm644 -t '$(DESTDIR)$(LIBDIR)' $(BUILD)/libkprof.a
	$(Q)install -m755 $(BUILD)/libkprof.so '$(DESTDIR)$(LIBDIR)/libkprof.so.$(VERSION)'
	$(Q)ln -sf libkprof.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/libkprof.so.$(SOVERSION)'
	$(Q)ln -sf libkprof.so.$(SOVERSION) '$(DESTDIR)$(LIBDIR)/libkprof.so'
	$(Q)$(call install-output,$(PRINT_PC),$(LIBDIR)/pkgconfig/libkprof.pc)
	$(Q)$(call install-output,$(NATIVE_KPROF) help --man,$(MANDIR)/man1/kprof.1)
	$(Q)$(call install-output,$(NATIVE_KPROF) help --bash-completion,$(COMPLETIONDIR)/kprof)
	$(Q)$(call install-output,$(NATIVE_KPROF) help --zsh-completion,$(ZSHCOMPLETIONDIR)/_kprof)
	$(Q)$(call install-output,$(NATIVE_KPROF) help --fish-completion,$(FISHCOMPLETIONDIR)/kprof.fish)
	$(Q)$(call install-output,sed 's|=/usr/bin/kprof|=$(BINDIR)/kprof|' \
		packaging/kprof-agent.service,$(UNITDIR)/kprof-agent.service)
	$(Q)$(REFRESH_LOADER)
	@echo 'Installed $(DESTDIR)$(BINDIR)/kprof'

uninstall: ## remove what install put there; stores and caches stay
	$(Q)rm -f $(INSTALLED:%='$(DESTDIR)%')
	$(Q)rmdir '$(DESTDIR)$(PREFIX)/include/kprof' 2>/dev/null || :
	$(Q)$(REFRESH_LOADER)
