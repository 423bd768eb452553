# What is handed out: the tarball, the Debian packages and the static program.

.PHONY: dist deb static test-packages test-readme test-service test-toolchains

TARBALL := $(BUILD)/kprof-$(VERSION).tar.gz

dist: ## the sources, as build/kprof-VERSION.tar.gz
	$(Q)scripts/make-dist.sh $(abspath $(TARBALL))

deb: dist ## Debian packages, in build/deb; needs scripts/install-deps.sh package
	$(Q)scripts/make-deb.sh $(abspath $(TARBALL)) $(VERSION) $(abspath $(BUILD))/deb

# Only these differ in the static build. They come first in the link, and so hide the ordinary ones.
STATIC_SRCS := $(shell grep -l 'base/dynlib\.h' $(SRCS))
STATIC_OBJS := $(STATIC_SRCS:%.c=$(BUILD)/obj/static/%.o)

$(BUILD)/obj/static/%.o: %.c $(BUILD)/flags | $(BUILD)/deps-found $(GEN_HEADERS)
	$(call step,CC)$(COMPILE) -DKPROF_STATIC

$(BUILD)/static/kprof: $(STATIC_OBJS) $(filter-out $(call objects,$(STATIC_SRCS)),$(CLI_OBJS)) \
		$(call objects,user/lib/elfutils_search.c) $(CORE)
	$(call step,LINK)$(CC) $(ALL_CFLAGS) -static-pie $(ALL_LDFLAGS) $^ -lcapstone -lncursesw \
		-ltinfo $(LIBS:-lyajl=-lyajl_s) -o $@

static: $(BUILD)/static/kprof ## one file that needs no library, without the network features

test-packages: all dist static ## each way of installing kprof runs it, as root; T=trixie picks Debian 13
	$(Q)$(PYTEST) tests/packages/test_packages.py

test-readme: ## the README's commands, in a fresh Debian 12 and 13, as root; T='demo and trixie' picks
	$(Q)$(PYTEST) --capture=no tests/packages/test_readme.py

test-toolchains: ## builds with RHEL's compilers and headers, as root; needs micromamba; T= as above
	$(Q)$(PYTEST) tests/packages/test_toolchains.py

test-service: all ## the agent's unit under systemd, in the VM
	$(Q)$(PYTEST) tests/packages/test_service.py
