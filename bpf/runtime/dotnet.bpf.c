// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* .NET's BPF part: runs the step of walk/dotnet/step.h on the current task. */
#include "runtime/step.h"

typedef struct user_mapping dotnet_memory;
#define DOTNET_STAGE __noinline

#include "walk/dotnet/step.h"

#define KNOWN_FRAME_BITS 13

RUNTIME_LAYOUTS(struct dotnet_layout);
PART_NEEDS_POINTER_ARGUMENTS;

/* One for each slot of scratch space. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__type(key, __u32);
	__type(value, struct dotnet_search);
} dotnet_searches SEC(".maps");

struct known_frame {
	struct dotnet_frame frame;
	__u64 seal; /* of its process, its address and itself, since two CPUs may write it at once
		     */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << KNOWN_FRAME_BITS);
	__type(key, __u32);
	__type(value, struct known_frame);
} dotnet_frames SEC(".maps");

UNWIND_INLINE bool dotnet_read(struct dotnet_search *search, void *data, __u64 size, __u64 addr)
{
	return user_read(&search->memory, data, size, addr);
}

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

static __always_inline __u64 seal_of(__u64 key, const struct dotnet_frame *frame)
{
	for (__u32 i = 0; i < sizeof(*frame) / sizeof(key); i++)
		key = mix(key, ((const __u64 *)frame)[i]);
	return key;
}

/* As dotnet_find_frame(). `key` stands for the process and the address. */
__noinline int dotnet_recall_frame(struct dotnet_search *search, __u64 key)
{
	const __u32 index = key >> (64 - KNOWN_FRAME_BITS);
	struct known_frame *known = bpf_map_lookup_elem(&dotnet_frames, &index);

	if (!search || !known)
		return false;
	search->frame = known->frame;
	barrier();
	if (known->seal == seal_of(key, &search->frame))
		return true;
	if (dotnet_find_frame(search) != DOTNET_FOUND)
		return false;
	if (!(search->frame.flags & DOTNET_FRAME_COLLECTIBLE))
		*known = (struct known_frame){ search->frame, seal_of(key, &search->frame) };
	return true;
}

static __always_inline enum unwind_end step(__u32 slot, const struct dotnet_layout *layout,
					    struct unwind_state *state,
					    struct unwind_memory *memory, struct frame_note *note)
{
	const struct walker *walker = walker_at(slot);
	struct dotnet_search *search = bpf_map_lookup_elem(&dotnet_searches, &slot);
	__u64 key;

	if (!search || !walker)
		return UNWIND_BAD_RULE;
	search->memory.end = search->memory.start;
	search->layout = *layout;
	search->ip = state->regs.r[ARCH_REG_IP];
	search->is_interrupted = state->is_interrupted;
	key = mix(mix(walker->key.start_time_ns,
		      (__u64)walker->key.exec_count << 32 | walker->key.pid),
		  search->ip << 1 | search->is_interrupted);
	/* Only userspace can tell whether code that is not listed is the runtime's. */
	return dotnet_recall_frame(search, key) ? dotnet_step(search, state, memory, note)
						: UNWIND_BAD_RULE;
}

STEP_PROGRAMS(step);
