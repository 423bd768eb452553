# Which tools build kprof, and with which flags.

ifeq ($(origin CC),default)
CC := $(CROSS_COMPILE)gcc
endif
ifeq ($(origin AR),default)
AR := $(CROSS_COMPILE)ar
endif
OBJCOPY ?= $(CROSS_COMPILE)objcopy
PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config
CLANG ?= clang
PYTHON ?= /usr/bin/python3
ifeq ($(origin CCACHE),undefined)
CCACHE := $(shell command -v ccache)
endif

# Most distributions keep bpftool out of a user's PATH. Ubuntu's is a wrapper that wants the
# running kernel's own tools package, although any of them can make a skeleton.
BPFTOOL ?= $(firstword $(wildcard /usr/lib/linux-tools/*/bpftool \
	$(addsuffix /bpftool,$(subst :, ,$(PATH)) /usr/local/sbin /usr/sbin)) bpftool)

# pkg-config tells the folders of libraries that lie outside the compiler's own. Those of Capstone
# and yajl are one level below where includes start.
MODULES := $(shell awk '/^[a-z]/ && $$2 != "-" { sub(/>=.*/, "", $$2); print $$2 }' \
	scripts/build-needs.txt)
MODULE_FLAGS := $(shell for module in $(MODULES); do \
	$(PKG_CONFIG) --cflags-only-I --libs-only-L $$module; done 2>/dev/null)
MODULE_INCLUDES := $(filter-out -I/usr/include -I/usr/include/%-linux-gnu, \
	$(sort $(patsubst %/capstone,%,$(patsubst %/yajl,%,$(filter -I%,$(MODULE_FLAGS))))))
MODULE_FOLDERS := $(sort $(filter -L%,$(MODULE_FLAGS)))

ifeq ($(origin ARCH),undefined)
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)))
endif
BPF_ARCH := $(if $(filter aarch64 arm64,$(ARCH)),arm64,x86)

# See compat/README.md.
HAS_OLD_HEADERS := $(shell echo 'int names = FSOPEN_CLOEXEC + BPF_FUNC_user_ringbuf_drain;' | \
	$(CC) $(CPPFLAGS) -include sys/mount.h -include linux/bpf.h -fsyntax-only -x c - \
	2>/dev/null || echo 1)

WARNINGS := -Wall -Wextra -Wshadow -Wundef -Wvla -Wformat=2 -Wno-format-nonliteral \
	-Wstrict-prototypes -Wmissing-prototypes -Werror=implicit-function-declaration \
	$(if $(WERROR),-Werror)

ifdef SANITIZE
HARDENING := -U_FORTIFY_SOURCE -fsanitize=$(SANITIZE) -fno-sanitize-recover=all \
	-fno-omit-frame-pointer
else
HARDENING := -fstack-protector-strong -fstack-clash-protection \
	$(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2) \
	$(if $(filter arm64,$(BPF_ARCH)),-mbranch-protection=standard,-fcf-protection)
endif

ALL_CPPFLAGS := -D_GNU_SOURCE -DKPROF_VERSION='"$(VERSION)"' -Iuser -Iinclude -I$(GEN) \
	$(strip $(if $(HAS_OLD_HEADERS),-isystem compat) $(CPPFLAGS) $(MODULE_INCLUDES))
ALL_CFLAGS := -std=gnu11 -pthread -fPIC -fno-semantic-interposition -ffunction-sections \
	-fdata-sections $(WARNINGS) $(HARDENING) $(CFLAGS)
ALL_LDFLAGS := -Wl,--gc-sections,--as-needed,--build-id -Wl,-z,relro,-z,now,-z,noexecstack \
	$(LDFLAGS)
ALL_LDFLAGS += $(MODULE_FOLDERS)
EXE_LDFLAGS := -pie

# libcurl, libmicrohttpd, libdebuginfod, Capstone and ncurses are loaded when first used.
LIBS := -lbpf -ldw -lelf -lprotobuf-c -lzstd -llzma -ldeflate -lz -lxxhash -liberty \
	-lyajl -lunistring -lm $(if $(HAS_OLD_HEADERS),-ldl )$(LDLIBS)

# The verifier knows nothing of what a global function returns. Interposition keeps the compiler
# from knowing more, and dropping a check that the verifier needs. Some builds of Clang protect the
# stack by default, which BPF cannot do.
BPF_CFLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -fdebug-prefix-map=$(CURDIR)=. \
	-fPIC -fsemantic-interposition -fno-stack-protector \
	-Wall -Wextra -Wno-unused-parameter $(if $(WERROR),-Werror) -D__TARGET_ARCH_$(BPF_ARCH) \
	-Ibpf -Iinclude -Ivmlinux $(MODULE_INCLUDES) -idirafter /usr/include/$(shell uname -m)-linux-gnu

ifdef V
step = @mkdir -p $(@D); set -x;
else
Q := @
step = @mkdir -p $(@D); printf '  %-6s %s\n' $(1) $(patsubst $(BUILD)/obj/%,%,$@);
endif

# A sanitized build is the same Makefile again: $(call sanitized,FOLDER,SANITIZERS[,-On]) TARGET.
sanitized = $(MAKE) BUILD=$(BUILD)/$(1) GEN=$(GEN) SANITIZE=$(2) CFLAGS='$(or $(3),-O1) -g1'
comma := ,
# The unit tests take far longer to optimise than to run.
UNIT_MAKE = $(call sanitized,asan,address$(comma)undefined,-O0)
