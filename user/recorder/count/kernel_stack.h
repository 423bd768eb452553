/*
 * Turns the kernel part of a sample's stack into a profile's locations.
 *
 * The kernel gives bare addresses. Most are return addresses, which are moved back into their call
 * instruction, but not the address at which code was interrupted. Telling those apart takes the
 * name of the frame before, so frames are named here in order, as of the sample's time. Each answer
 * is remembered until the kernel's code changes, and belongs to one locator's profile.
 */
#pragma once

#include "base/text/parse.h"
#include "resolve/locator.h"
#include "symbols/kernel.h"
#include "wire/records.h"

struct kernel_stack {
	struct kernel_symbols *symbols; /* borrowed */
	struct namer *namer;		/* of `symbols` */
	struct hashmap known;		/* a runtime address -> struct kernel_frame */
	uint64_t generation;		/* of `symbols`, when `known` was last emptied */
};

/* 0 or -ENOMEM; free it even then. */
int kernel_stack_init(struct kernel_stack *stack, struct kernel_symbols *symbols);
void kernel_stack_free(struct kernel_stack *stack);

/* Appends a location for each of the sample's kernel frames, the leaf first. 0 or -ENOMEM. */
int kernel_stack_locate(struct kernel_stack *stack, struct locator *locator,
			const struct sample_record *sample, u32_vec *locations);
