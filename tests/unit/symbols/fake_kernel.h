/* The files of /proc and /sys that describe a kernel, in the test's directory. */
#pragma once

#include "symbols/kernel.h"

#define FAKE_STEXT UINT64_C(0xffffffff9a000000)
#define FAKE_MODULE_BASE UINT64_C(0xffffffffc0400000)

/* A build ID of 20 times `byte`. */
struct build_id fake_build_id(uint8_t byte);

/* A boot with no modules. The core has `vfs_read` from 0x100 to 0x200. */
void fake_kernel_boot(const char *boot_id, uint8_t build);

/* Makes this the only module. It has `function` at 0x40, and `NAME_exit` from 0x1100 on. */
void fake_kernel_load(const char *name, uint8_t build, const char *function);

/* With its cache in the test's directory. */
struct kernel_symbols *fake_kernel_open(void);
