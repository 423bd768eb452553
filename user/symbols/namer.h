/*
 * A namer gives names to the addresses of one body of code: the running kernel, an ELF file, or
 * what a runtime has generated in one process. The recorder, the resolver and libkprof's source for
 * a process know only this interface, so a new kind of code needs no change to any of them. The
 * library's sources for the kernel and a lone perf map read their tables directly, in batches and
 * without a copy of each answer.
 *
 * To implement it, embed a `struct namer` as the first member of your own struct, start it with
 * NAMER_INIT, and fill in a `struct namer_ops`. To use it, keep one `struct naming` for each
 * thread, and pass it to every namer_lookup():
 *
 *	struct naming naming with_cleanup(naming_free) = { 0 };
 *
 *	if (!namer_lookup(namer, address, time_ns, &naming))
 *		puts(naming.symbol.name);
 *
 * Namers are counted by reference, because an address that has no name yet is asked for again when
 * the profile is taken: on another thread, and perhaps after its process has ended. A namer that is
 * given to the recorder must therefore be safe to call from any thread.
 */
#pragma once

#include <stdatomic.h>

#include "base/cause.h"
#include "base/container/buf.h"
#include "base/container/vec.h"
#include "object/build_id.h"
#include "symbols/symbol.h"

/* The time for a caller that wants today's answer, and not that for a past sample. */
#define NAMER_TIME_NOW UINT64_MAX

#define NAMING_MODULE_BYTES 72

/* The answer to a lookup. It holds until this struct or the namer is next used. Zeroed is empty. */
struct naming {
	struct symbol symbol;

	/*
	 * Set where one namer covers several builds, as the kernel's does, even if the address has
	 * no name. With these it can be named again later, on another machine.
	 */
	char module[NAMING_MODULE_BYTES]; /* such as "[kernel]" or "[xfs]"; else empty */
	struct build_id build_id;
	uint64_t module_off;

	/* For an address with no name yet: samples of different periods may get different ones. */
	uint32_t period;

	/* Private: the storage behind naming_copy_frames(). */
	VEC(struct symbol_frame) frames;
	struct buf text;
};

struct namer;

/* Only `lookup` and `free` are required. The functions below say what each must do. */
struct namer_ops {
	bool has_linker_names; /* they may be mangled, and are demangled for display */
	enum cause (*lookup)(struct namer *namer, uint64_t address, uint64_t time_ns,
			     struct naming *naming);
	bool (*find)(struct namer *namer, const char *name, uint64_t from, uint64_t *address);
	void (*tend)(struct namer *namer, bool settle);
	void (*free)(struct namer *namer);
};

struct namer {
	const struct namer_ops *ops;
	atomic_uint references;
};

#define NAMER_INIT(namer_ops) ((struct namer){ .ops = (namer_ops), .references = 1 })

/* Both accept NULL. */
struct namer *namer_ref(struct namer *namer);
void namer_unref(struct namer *namer);
DEFINE_CLEANUP(struct namer *, namer_unref);

/*
 * What the address held at `time_ns` (monotonic): CAUSE_NONE, or why it has no name. The answer is
 * cleared first. A lookup never waits for the profiled program.
 */
enum cause namer_lookup(struct namer *namer, uint64_t address, uint64_t time_ns,
			struct naming *naming);

/* The lowest start, from `from` on, of a function with this name. False if there is none. */
bool namer_find(struct namer *namer, const char *name, uint64_t from, uint64_t *address);

/*
 * Does slow work that lookups have put off, such as asking a JVM for its map. `settle` means that
 * the addresses without a name are about to be asked for the last time, so no work should be
 * put off any longer. Only a namer that has this call is asked again for such addresses.
 */
void namer_tend(struct namer *namer, bool settle);

/*
 * For a namer that threads share, whose own strings may change as soon as it unlocks: copies
 * `count` frames (at least one, the innermost first) into the answer. CAUSE_NONE or
 * CAUSE_OUT_OF_MEMORY.
 */
enum cause naming_copy_frames(struct naming *naming, const struct symbol_frame *frames,
			      size_t count);

void naming_free(struct naming *naming);
