/*
 * A runtime: what kprof must know of one language's virtual machine to show its functions.
 *
 * Each is a `struct runtime` in a folder of its own, and a row in runtimes.def. It fills in only
 * the members that it needs, and there are three ways to give names, which it may combine:
 *
 * - A perf map. The runtime writes its own names (symbols/jit.h), and its code is walked by frame
 *   pointers. This needs only `file_names` and `generated`.
 * - Frames on the native stack, as in HotSpot, V8 and .NET. attach() claims the runtime's code,
 *   step() takes the walk over each frame there, and name_frame() names it.
 * - A side stack, as in Python, Ruby, PHP and Perl: frames in the runtime's own memory. BPF copies
 *   them into the sample, and name_side_stack() names them and says which native frames they
 *   replace.
 *
 * The last two read the runtime's structures, so they need recognise(), which is called once for a
 * file, and attach(), which is called for each process that maps the file and makes an instance.
 * They also need a BPF part (bpf/runtime/part.h), which is loaded when the first instance appears.
 *
 * A process may have instances of several runtimes. One thread makes all the calls, except where a
 * member says otherwise. The target's memory is untrusted, and is read with process_read_memory().
 */
#pragma once

#include "base/container/cache.h"
#include "base/embed.h"
#include "runtime/frames.h"
#include "runtime/read_budget.h"
#include "symbols/jit.h"
#include "unwind/unwinder.h"
#include "wire/runtime_tables.h"

#define RUNTIME_FILE_NAMES_MAX 4
#define RUNTIME_CLAIMS_MAX 4

/* What recognise() tells of a file. */
struct runtime_file {
	uint64_t code_vaddr;	/* the ELF address of any of its code, by which it is located */
	enum cause unsupported; /* the note for a version or build that cannot be read */
	/* That note's subject, such as "CPython 3.15.0". attach() may set the instance's instead.
	 */
	char release[CAUSE_SUBJECT_BYTES];
	void *data; /* `data_bytes` of zeros to fill; plain data, since it is copied */
};

/* One runtime in one process. */
struct runtime_instance {
	const struct runtime *runtime;
	uint32_t number; /* its row in the table */
	void *shared;	 /* what open() returned */
	void *data;	 /* this process's own copy of the file's */

	uint64_t object_id;  /* of the runtime's file */
	uint64_t bias;	     /* added to the file's ELF addresses, it gives runtime addresses */
	uint64_t start, end; /* runtime addresses of what was loaded from the file */
	uint64_t identity;   /* a hash of the runtime, the file's build and the bias */

	/* attach() sets these. */
	const void
		*layout; /* for the BPF part: `layout_bytes`, of which the first 8 are `identity` */
	struct code_claim claims[RUNTIME_CLAIMS_MAX]; /* all but their `identity` and `runtime` */
	size_t claim_count;
	char release[CAUSE_SUBJECT_BYTES]; /* at first the file's */

	/* The rest is not the runtime's to change. */
	struct read_budget budget;	   /* for name_frame() and name_thread() */
	uint64_t code_addr, code_file_off; /* of the file's `code_vaddr` */
	bool is_attached;
	enum cause unsupported;
	uint64_t attach_due_ns;	 /* when attach() may be tried again */
	bool bpf_lacked_layout;	 /* at the sample that was named last */
	uint64_t layout_sent_ns; /* when BPF was last given the layout; 0 if never */
};

/* One sample, as one instance sees it. */
struct runtime_sample {
	const struct runtime_instance *instance;
	const struct process *process;
	const struct sample_record *record;
	const struct unwind_result *native;
};

/* What a native frame is to a runtime. */
enum native_role {
	ROLE_FOREIGN,	/* the program's own, or a library's */
	ROLE_PLUMBING,	/* the runtime at its own work */
	ROLE_EVALUATOR, /* plumbing that runs frames of the side stack, which take its place */
};

/* What holds for generated code that no step() claims, or that name_frame() cannot name. */
struct generated_code {
	enum cause without_frame_pointer; /* why a stack ends there; 0 for CAUSE_NO_FRAME_POINTER */
	struct jit_writer writer;
};

struct runtime {
	const char *name;
	/* fnmatch() patterns for the base names of its files. With none, every process has it. */
	const char *file_names[RUNTIME_FILE_NAMES_MAX];
	/* Optional: a pattern for launchers that will load such a file. It only speeds a start. */
	const char *command_names;
	const struct generated_code *generated; /* NULL if it generates none */
	/* Optional: takes the place of `generated` unless the process has proved unreadable. */
	const struct generated_code *generated_if_read;

	/* Finding it. */

	/*
	 * Whether a file is this runtime's. It is given the files that match `file_names`, and
	 * every main program, since a runtime can be linked into a program of any name.
	 */
	bool (*recognise)(const struct elf_file *file, const char *file_name,
			  struct runtime_file *found);
	size_t data_bytes;

	/* Optional: state for all of its instances, such as caches. NULL if out of memory. */
	void *(*open)(void);
	void (*close)(void *shared);
	/* Optional, after a process has ended: cache_sweep() for the caches keyed by a serial. */
	void (*sweep)(void *shared, const struct cache *processes);

	/*
	 * Completes an instance. Gives CAUSE_NONE; CAUSE_INTERP_NOT_READY, to be called again at a
	 * later sample; or the note for a process that will never be readable.
	 */
	enum cause (*attach)(struct runtime_instance *instance, const struct process *process);
	/* Optional: sets the claims anew, after attach() and when the mappings have changed. */
	void (*claim_code)(struct runtime_instance *instance, const struct process *process);
	/* Optional: frees what a successful attach() and later calls have put in `data`. */
	void (*detach)(struct runtime_instance *instance);

	/* Its BPF part, from RUNTIME_BPF_PART(), and the size of a value in that part's map. */
	const struct runtime_part_files *bpf_part;
	size_t layout_bytes;

	/* Frames on the native stack. */

	/*
	 * Moves `state` from a frame in claimed code to its caller, and fills the zeroed `note`.
	 * `state` must not change unless the result is UNWIND_GOES_ON. UNWIND_NO_RULE leaves the
	 * frame to the ordinary rules. Write it once, in include/walk, for BPF and for this.
	 */
	enum unwind_end (*step)(const struct runtime_instance *instance, struct unwind_state *state,
				struct unwind_memory *memory, struct frame_note *note);
	/* Walk every sample in BPF, because what a note holds may have moved by the time of step().
	 */
	bool prefers_bpf_step;
	/*
	 * For the frames that BPF leaves to step(), its part saves such things in the form of a
	 * side stack, which name_frame() gets from runtime_side_notes().
	 */
	bool has_side_notes;

	/*
	 * Appends the functions that a stepped frame was running, the innermost inlined call first.
	 * If it appends none, the frame keeps its native or perf-map name. A cause is counted as
	 * the sample's note, and undoes what was appended.
	 */
	enum cause (*name_frame)(const struct runtime_sample *sample,
				 const struct unwind_frame *frame, const struct frame_note *note,
				 struct frame_list *list);

	/* Optional: the whole name of the sample's thread, or NULL. It holds until the next call.
	 */
	const char *(*name_thread)(const struct runtime_sample *sample);

	/* Optional: adds the marks that the native frames alone tell of. */
	void (*add_marks)(const struct runtime_sample *sample, struct frame_list *list);

	/* A side stack. */

	/*
	 * Does for a waiting thread what the BPF part does for a running one. The result starts
	 * with a struct side_stack_header, and holds until the next call.
	 */
	struct cursor (*read_side_stack)(const struct runtime_sample *sample, uint32_t max_depth);

	/*
	 * Appends the frames and anchors of a side stack to a list that has none. `items` spans the
	 * header too, and stands just past it. 0, -EINVAL or -ENOMEM.
	 */
	int (*name_side_stack)(const struct runtime_sample *sample, struct cursor items,
			       enum side_stack_end end, struct frame_list *list);

	enum native_role (*role_of)(const struct runtime_instance *instance,
				    const struct unwind_frame *frame);
};

/* What bpf/runtime/NAME.bpf.c compiles to, in the ordinary build and in that for old kernels. */
struct runtime_part_files {
	const char *start, *end, *old_start, *old_end;
};

/* Defines `name##_bpf_part`. */
#define RUNTIME_BPF_PART(name)                                                                     \
	EMBED_FILE(name##_bpf, "runtime/" #name ".bpf.o");                                         \
	EMBED_OLD_BPF(name##_old_bpf, "runtime/" #name ".bpf.o");                                  \
	static const struct runtime_part_files name##_bpf_part = { name##_bpf, name##_bpf_end,     \
								   name##_old_bpf,                 \
								   name##_old_bpf_end }

/* The items of the instance's side notes. It is empty if the sample has none. */
struct cursor runtime_side_notes(const struct runtime_sample *sample);

/* Whether a native frame runs code of the instance's own file. */
static inline bool runtime_file_holds(const struct runtime_instance *instance,
				      const struct unwind_frame *frame)
{
	return frame->mapping && frame->mapping->object &&
	       frame->mapping->object->id == instance->object_id;
}

#define RUNTIME(name) extern const struct runtime name##_runtime;
#include "runtime/runtimes.def"
#undef RUNTIME

/* The rows of runtimes.def, and then NULL. */
extern const struct runtime *const runtime_table[RUNTIMES_MAX + 1];
