/*
 * HotSpot, OpenJDK's virtual machine. Its code is walked by frame pointers, and named by a perf
 * map, which it writes only when it is asked to.
 */
#include "base/log.h"
#include "runtime/hotspot/attach.h"
#include "runtime/runtime.h"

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

const struct runtime hotspot_runtime = {
	.name = "HotSpot",
	.file_names = { "libjvm.so" },
	.generated = &generated,
};
