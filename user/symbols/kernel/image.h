/*
 * Identifies a kernel's or module's ELF file, such as one passed as --vmlinux. A file of another
 * build would give plausible but wrong names, so each is identified before it is used.
 */
#pragma once

#include "base/error.h"
#include "symbols/elf/layout.h"
#include "symbols/elf/symbols.h"
#include "symbols/kernel/table.h"

/* Sets the name, "kernel" or the module's, and the build ID. */
int kernel_image_identify(const char *path, struct kernel_module *image, struct error *err);

/* The ELF addresses of a vmlinux's _stext and _etext; 0 for what cannot be told. */
struct code_range kernel_image_text(struct elf_symbols *vmlinux);

/* -ESTALE and both IDs. `whose` is "running" or "recorded". */
int kernel_image_refuse(const char *path, const struct kernel_module *image, const char *whose,
			const struct build_id *wanted, struct error *err);
