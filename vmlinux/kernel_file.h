/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The fields that tell which file a mapping is of, and when a process's mappings have changed. */
#pragma once

#include "kernel_types.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct inode {
	unsigned long i_ino;
};

struct qstr {
	__u32 len;
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct vm_area_struct___file {
	unsigned long vm_pgoff;
	struct file *vm_file;
};

struct mm_struct___number {
	int mm_lock_seq;
};

struct seqcount {
	unsigned int sequence;
};

/* Later kernels wrap the number. */
struct mm_struct___seqcount {
	struct seqcount mm_lock_seq;
};

#pragma clang attribute pop
