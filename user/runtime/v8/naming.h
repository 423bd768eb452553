/*
 * From a frame that V8's step has noted (walk/v8/step.h) to the functions that it stands for.
 *
 * Two facts are put together: the code at the frame's address, and the frame that the frame pointer
 * named. Mostly that code owns that frame. Interrupted code may have none, and then the frame is
 * its caller's, so one note gives both. A JavaScript function has the same name in every tier: the
 * interpreter and its handlers give way to the function that they run.
 */
#pragma once

#include "runtime/v8/builtins.h"
#include "runtime/v8/code.h"

/* What is known of one process. */
struct v8_process {
	struct v8_build build;
	struct v8_layout layout;
	struct v8_builtins builtins;
	v8_code_index code_index;
	struct read_budget budget;
	uint64_t builtins_copy; /* the start of an anonymous mapping that has proved to be one */
	uint64_t wasm_mapping;	/* the start of the last that has held WebAssembly */
	uint32_t attach_attempts;
};

/* The block of builtins, as an offset in V8's file. */
static inline uint64_t v8_builtins_file_off(const struct v8_process *v8)
{
	return v8->builtins.block_vaddr - v8->build.text_vaddr + v8->build.text_file_off;
}

/* A runtime's name_frame(). The instance's `shared` is a struct v8_codes. */
enum cause v8_name_frame(const struct runtime_sample *sample, const struct unwind_frame *frame,
			 const struct frame_note *note, struct frame_list *list);
