/* Which kernel or module the file is that a user passed as --vmlinux. */
#pragma once

#include "base/error.h"
#include "symbols/kernel/table.h"

/* Sets the name, "kernel" or the module's, and the build ID. */
int kernel_image_identify(const char *path, struct kernel_module *image, struct error *err);

/* -ESTALE and both IDs. `whose` is "running" or "recorded". */
int kernel_image_refuse(const char *path, const struct kernel_module *image, const char *whose,
			const struct build_id *wanted, struct error *err);
