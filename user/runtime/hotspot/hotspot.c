/*
 * HotSpot, OpenJDK's virtual machine, in Java 8 to 25. Its frames lie on the native stack, and one
 * step (walk/hotspot/step.h) goes over them, in BPF where it can. They are named from the JVM's own
 * structures. A JVM that cannot be read is walked by frame pointers, and asked for a perf map.
 */
#include "base/log.h"
#include "base/stub_file.h"
#include "runtime/hotspot/attach.h"
#include "runtime/hotspot/nmethods.h"
#include "runtime/hotspot/stubs.h"
#include "runtime/hotspot/threads.h"
#include "runtime/landmarks.h"

RUNTIME_BPF_PART(hotspot);

/* The names of all JVMs. Each key starts with a process's serial. */
struct java_names {
	struct cache methods, nmethods, stubs;
};

/* The full table is large, so one search serves all. */
static void find_local_symbols(const struct elf_file *file, struct jvm *jvm)
{
	static const char *const names[] = { JVM_ROUTINE_LIST, "_ZN13ObjectMonitor6EnterIEP6Thread",
					     "_ZN13ObjectMonitor6EnterIEP10JavaThread" };
	Elf64_Sym found[ARRAY_SIZE(names)];
	const Elf64_Sym *monitor_wait;

	if (!landmarks_find(file, names, ARRAY_SIZE(names), true, found))
		return;
	monitor_wait = found[1].st_value ? &found[1] : &found[2];
	jvm->routine_list_vaddr = found[0].st_value;
	jvm->monitor_wait_vaddr = monitor_wait->st_value;
	jvm->monitor_wait_bytes = monitor_wait->st_size;
}

static bool recognise(const struct elf_file *file, const char *file_name UNUSED,
		      struct runtime_file *found)
{
	struct jvm *jvm = found->data;

	if (!vm_structs_recognise(file, jvm->exports, &found->code_vaddr))
		return false;
	find_local_symbols(file, jvm);
	return true;
}

static void *open_names(void)
{
	struct java_names *names = malloc(sizeof(*names));

	if (names)
		*names = (struct java_names){ .methods.max_bytes = JAVA_METHODS_BYTES_MAX,
					      .nmethods.max_bytes = JAVA_NMETHODS_BYTES_MAX,
					      .stubs.max_entries = JVM_STUB_NAMES_MAX };
	return names;
}

static void sweep(void *shared, const struct cache *processes)
{
	struct java_names *names = shared;

	cache_sweep(&names->methods, processes);
	cache_sweep(&names->nmethods, processes);
	cache_sweep(&names->stubs, processes);
}

static void close_names(void *shared)
{
	struct java_names *names = shared;

	cache_free(&names->methods);
	cache_free(&names->nmethods);
	cache_free(&names->stubs);
	free(names);
}

static void detach(struct runtime_instance *instance)
{
	struct jvm *jvm = instance->data;

	jvm_threads_free(jvm->threads);
	vec_free(&jvm->routines);
}

static enum unwind_end step(const struct runtime_instance *instance, struct unwind_state *state,
			    struct unwind_memory *memory, struct frame_note *note)
{
	struct hotspot_walker *walker = &((struct jvm *)instance->data)->walker;

	walker->memory.process = memory->process;
	return hotspot_step(walker, state, memory, note);
}

static bool add_frames(const struct runtime_sample *sample, const struct unwind_frame *frame,
		       const struct frame_note *note, struct frame_list *list)
{
	struct java_names *names = sample->instance->shared;
	const struct jvm_reader reader = { sample->instance->data, sample->process,
					   sample->record->header.time_ns, &names->methods,
					   &names->nmethods };
	const uint64_t addr = note->words[HOTSPOT_NOTE_ADDRESS];
	const uint64_t cookie = note->words[HOTSPOT_NOTE_COOKIE];
	const uint32_t position = (uint32_t)(note->words[HOTSPOT_NOTE_KIND] >> 32);
	const struct java_method *method;
	const char *name;

	switch ((uint32_t)note->words[HOTSPOT_NOTE_KIND]) {
	case HOTSPOT_FRAME_INTERPRETED:
		method = cookie ? java_method_find(&reader, addr, cookie) : NULL;
		return method && !java_method_add_frame(&reader, method, position, list);
	case HOTSPOT_FRAME_COMPILED:
		return java_nmethod_add_frames(&reader, addr, cookie, position, list);
	case HOTSPOT_FRAME_STUB:
		name = jvm_stub_name(&names->stubs, sample, addr, frame->runtime_addr);
		return name && !frame_list_add(list, name, FRAME_FILE_STUB, 0);
	case HOTSPOT_FRAME_INTERPRETER:
		return !frame_list_add(list, "Interpreter", FRAME_FILE_STUB, 0);
	case HOTSPOT_FRAME_CALL_STUB:
		return !frame_list_add(list, "call_stub", FRAME_FILE_STUB, 0);
	case HOTSPOT_FRAME_UNMOUNTED:
		return !frame_list_add(list, "[unmounted frames]", "", 0);
	default:
		return false;
	}
}

/* A frame without a name stays generated code, which is counted as unnamed, and so needs no note.
 */
static enum cause name_frame(const struct runtime_sample *sample, const struct unwind_frame *frame,
			     const struct frame_note *note, struct frame_list *list)
{
	const size_t before = list->frames.len;

	if (!add_frames(sample, frame, note, list))
		list->frames.len = before;
	return CAUSE_NONE;
}

/* Before Java 24, one of a monitor's waiters parks for 1 ms, then for 8, and so on. */
static void add_marks(const struct runtime_sample *sample, struct frame_list *list)
{
	const struct jvm *jvm = sample->instance->data;
	const uint64_t start = jvm->monitor_wait_vaddr + sample->instance->bias;

	for (size_t i = 0; sample_is_wait(sample->record) && i < sample->native->count; i++)
		list->retries_wait |=
			sample->native->frames[i].runtime_addr - start < jvm->monitor_wait_bytes;
}

static struct jit_answer ask_for_map(struct jit_target *target)
{
	const int ret = jvm_request_perf_map(target);

	if (ret)
		log_debug("JVM %u wrote no perf map: %s", target->pid, strerror(-ret));
	switch (ret) {
	case 0:
		return (struct jit_answer){ CAUSE_NONE, JIT_ASK_LATER };
	case -EAGAIN:
		return (struct jit_answer){ CAUSE_JVM_ATTACH_FAILED, JIT_ASK_SOON };
	case -ETIMEDOUT:
		return (struct jit_answer){ CAUSE_JVM_ATTACH_FAILED, JIT_ASK_LATER };
	case -EPERM:
		return (struct jit_answer){ CAUSE_JVM_ATTACH_DISABLED, JIT_ASK_NEVER };
	case -ENOEXEC:
		return (struct jit_answer){ CAUSE_JVM_EMBEDDED, JIT_ASK_NEVER };
	case -ENOTSUP:
		return (struct jit_answer){ CAUSE_JVM_TOO_OLD, JIT_ASK_NEVER };
	default:
		return (struct jit_answer){ CAUSE_JVM_ATTACH_FAILED, JIT_ASK_NEVER };
	}
}

static const struct generated_code generated = {
	.without_frame_pointer = CAUSE_JVM_NO_FRAME_POINTER,
	.writer = { .without_map = CAUSE_JVM_NO_MAP, .ask_for_map = ask_for_map },
};

/* A map that it wrote for someone else tells of one moment, which may be long past. */
static const struct generated_code generated_if_read = {
	.writer = { .without_map = CAUSE_JVM_CODE_GONE, .is_map_stale = true },
};

const struct runtime hotspot_runtime = {
	.name = "HotSpot",
	.file_names = { "libjvm.so" },
	.command_names = "java*",
	.generated = &generated,
	.generated_if_read = &generated_if_read,
	.recognise = recognise,
	.data_bytes = sizeof(struct jvm),
	.open = open_names,
	.close = close_names,
	.sweep = sweep,
	.attach = jvm_attach,
	.detach = detach,
	.bpf_part = &hotspot_bpf_part,
	.layout_bytes = sizeof(struct hotspot_layout),
	.step = step,
	.prefers_bpf_step = true,
	.name_frame = name_frame,
	.name_thread = jvm_thread_name,
	.add_marks = add_marks,
};
