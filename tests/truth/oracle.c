#include "truth/oracle.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/container/buf.h"
#include "truth/goroutine.h"

#define FRAMES_MAX 4096
#define SNAPSHOT_PAGES_ABOVE 16
#define RETURN_ADDRESS_REG 16
/* The loader's entry code has no table, and is shorter than this. */
#define ENTRY_CODE_BYTES 80

enum frame_kind {
	FRAME_WITHOUT_TABLE,
	FRAME_WITH_TABLE,
	FRAME_ROOT,
	FRAME_GO_SYSTEM_STACK,
	FRAME_GO_MORE_STACK,
	FRAME_GO_SCHEDULER, /* it has a table; the goroutine that came here has been put aside */
	FRAME_GO_JUMP,	    /* it may never return */
};

struct oracle {
	pid_t pid;
	Dwfl *dwfl;
	struct hashmap kinds; /* enum frame_kind, by address */
	struct buf files;
	struct go_offsets go_offsets;

	/* The walk under way. */
	const struct tracee *tracee;
	struct user_regs_struct regs; /* of the first frame on the current stack */
	struct chain *chain;
	snapshot *memory;
	enum frame_kind last_kind;
	bool is_in_scheduler;
};

/* Go's tables neither mark a root, nor tell of a change of stacks. */
static const struct {
	const char *name;
	enum frame_kind kind;
} go_functions[] = {
	{ "runtime.goexit", FRAME_ROOT },
	{ "runtime.mstart", FRAME_ROOT },
	{ "runtime.mcall", FRAME_ROOT },
	{ "runtime.morestack", FRAME_GO_MORE_STACK },
	{ "runtime.schedule", FRAME_GO_SCHEDULER },
	{ "gogo", FRAME_GO_JUMP },
	{ "runtime.rt0_go", FRAME_ROOT },
	{ "_rt0_amd64", FRAME_ROOT },
	{ "_rt0_amd64_linux", FRAME_ROOT },
	{ "runtime.systemstack", FRAME_GO_SYSTEM_STACK },
	{ "runtime.asmcgocall", FRAME_WITHOUT_TABLE },
	{ "runtime.cgocallback", FRAME_WITHOUT_TABLE },
	{ "runtime.nanotime1", FRAME_WITHOUT_TABLE },
	{ "time.now", FRAME_WITHOUT_TABLE },
};

static enum frame_kind kind_by_name(Dwfl_Module *module, uint64_t addr)
{
	/* A signal's handler returns to the very start of this one. */
	const char *name = dwfl_module_addrname(module, addr + 1);

	if (name && strstr(name, "runtime.sigreturn"))
		return FRAME_WITHOUT_TABLE;
	name = dwfl_module_addrname(module, addr);
	for (size_t i = 0; name && i < ARRAY_SIZE(go_functions); i++) {
		const size_t length = strlen(go_functions[i].name);

		if (!strncmp(name, go_functions[i].name, length) &&
		    (!name[length] || !strcmp(name + length, ".abi0")))
			return go_functions[i].kind;
	}
	return FRAME_WITH_TABLE;
}

static enum frame_kind kind_by_table(Dwarf_CFI *table, uint64_t elf_vaddr)
{
	auto_free Dwarf_Frame *frame = NULL;
	Dwarf_Op room[3], *ops;
	size_t count;

	if (!table || dwarf_cfi_addrframe(table, elf_vaddr, &frame) ||
	    dwarf_frame_register(frame, RETURN_ADDRESS_REG, room, &ops, &count))
		return FRAME_WITHOUT_TABLE;
	return !count && ops ? FRAME_ROOT : FRAME_WITH_TABLE;
}

static enum frame_kind kind_in_module(Dwfl_Module *module, uint64_t addr)
{
	Dwarf_Addr bias = 0;
	Dwarf_CFI *table = dwfl_module_eh_cfi(module, &bias);
	enum frame_kind kind = kind_by_table(table, addr - bias);
	GElf_Ehdr header;
	Elf *elf;

	if (kind != FRAME_WITHOUT_TABLE)
		return kind;
	table = dwfl_module_dwarf_cfi(module, &bias);
	kind = kind_by_table(table, addr - bias);
	if (kind == FRAME_WITH_TABLE)
		return kind_by_name(module, addr);
	elf = dwfl_module_getelf(module, &bias);
	if (elf && gelf_getehdr(elf, &header) && addr - bias - header.e_entry < ENTRY_CODE_BYTES)
		return FRAME_ROOT;
	return kind;
}

static int list_file(Dwfl_Module *module, void **user UNUSED, const char *path, Dwarf_Addr start,
		     void *ctx)
{
	struct buf *files = ctx;
	Dwarf_Addr bias, end;

	dwfl_module_info(module, NULL, NULL, &end, NULL, NULL, NULL, NULL);
	if (dwfl_module_getelf(module, &bias))
		buf_printf(files, "%s[\"%s\",%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]",
			   files->len > 1 ? "," : "", path, start, end, bias);
	return DWARF_CB_OK;
}

static bool read_files(struct oracle *oracle)
{
	dwfl_report_begin(oracle->dwfl);
	if (dwfl_linux_proc_report(oracle->dwfl, oracle->pid) |
	    dwfl_report_end(oracle->dwfl, NULL, NULL))
		return false;
	buf_truncate(&oracle->files, 0);
	buf_putc(&oracle->files, '[');
	dwfl_getmodules(oracle->dwfl, list_file, &oracle->files, 0);
	buf_putc(&oracle->files, ']');
	return true;
}

/* Before libdwfl steps over a frame, this has made its file known. */
static enum frame_kind find_kind(struct oracle *oracle, uint64_t addr)
{
	Dwfl_Module *module = dwfl_addrmodule(oracle->dwfl, addr);
	Dwarf_Addr end = 0;

	if (module)
		dwfl_module_info(module, NULL, NULL, &end, NULL, NULL, NULL, NULL);
	if (addr >= end)
		module = read_files(oracle) ? dwfl_addrmodule(oracle->dwfl, addr) : NULL;
	return module ? kind_in_module(module, addr) : FRAME_WITHOUT_TABLE;
}

static int visit_frame(Dwfl_Frame *frame, void *ctx)
{
	struct oracle *oracle = ctx;
	bool is_interrupted, is_new, goes_on;
	enum frame_kind *kind;
	Dwarf_Addr ip;

	/* Asking whether it was interrupted steps over it, so it is looked up first. */
	if (!dwfl_frame_pc(frame, &ip, NULL))
		return DWARF_CB_ABORT;
	if (!hashmap_get(&oracle->kinds, &ip) &&
	    !hashmap_get(&oracle->kinds, &(uint64_t){ ip - 1 }))
		find_kind(oracle, ip);
	dwfl_frame_pc(frame, &ip, &is_interrupted);
	kind = hashmap_put(&oracle->kinds, &(uint64_t){ ip - !is_interrupted }, &is_new);
	MUST(kind && !vec_push(&oracle->chain->addrs, ip));
	if (is_new)
		*kind = find_kind(oracle, ip - !is_interrupted);
	if (is_new && *kind == FRAME_ROOT)
		printf("{\"root\":%" PRIu64 "}\n", ip);
	oracle->chain->is_whole = *kind == FRAME_ROOT;
	oracle->is_in_scheduler |= *kind == FRAME_GO_SCHEDULER;
	/* Back on the goroutine's stack, the table of runtime.systemstack holds again. */
	goes_on = *kind == FRAME_WITH_TABLE || *kind == FRAME_GO_SCHEDULER ||
		  (*kind == FRAME_GO_SYSTEM_STACK && oracle->last_kind == *kind);
	oracle->last_kind = *kind;
	return goes_on && oracle->chain->addrs.len < FRAMES_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static const struct snapshot_page *page_at(struct oracle *oracle, uint64_t addr)
{
	snapshot *memory = oracle->memory;
	struct snapshot_page *page;

	addr -= addr % SNAPSHOT_PAGE_BYTES;
	vec_for_each(kept, memory) {
		if (kept->addr == addr)
			return kept;
	}
	MUST(!vec_reserve(memory, 1));
	page = &memory->items[memory->len];
	page->addr = addr;
	if (pread(oracle->tracee->memory_fd, page->bytes, sizeof(page->bytes), (off_t)addr) <= 0)
		return NULL;
	memory->len++;
	return page;
}

static bool read_word(Dwfl *dwfl UNUSED, Dwarf_Addr addr, Dwarf_Word *word, void *ctx)
{
	struct oracle *oracle = ctx;
	const struct snapshot_page *page = addr % 8 ? NULL : page_at(oracle, addr);

	if (!page)
		return pread(oracle->tracee->memory_fd, word, 8, (off_t)addr) == 8;
	memcpy(word, page->bytes + addr % SNAPSHOT_PAGE_BYTES, 8);
	return true;
}

static pid_t next_thread(Dwfl *dwfl UNUSED, void *ctx, void **thread_ctx)
{
	const struct oracle *oracle = ctx;

	*thread_ctx = ctx;
	return oracle->tracee->tid;
}

static bool set_regs(Dwfl_Thread *thread, void *ctx)
{
	const struct user_regs_struct *r = &((struct oracle *)ctx)->regs;
	const Dwarf_Word regs[] = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
				    r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
				    r->r12, r->r13, r->r14, r->r15, r->rip };

	return dwfl_thread_state_registers(thread, 0, ARRAY_SIZE(regs), regs);
}

/* kprof takes no rules from a separate debug file either. */
static int no_debug_file(Dwfl_Module *module UNUSED, void **user UNUSED, const char *name UNUSED,
			 Dwarf_Addr base UNUSED, const char *path UNUSED, const char *link UNUSED,
			 GElf_Word crc UNUSED, char **found UNUSED)
{
	return -1;
}

struct oracle *oracle_new(pid_t pid)
{
	static const Dwfl_Callbacks finders = { .find_elf = dwfl_linux_proc_find_elf,
						.find_debuginfo = no_debug_file };
	static const Dwfl_Thread_Callbacks readers = { .next_thread = next_thread,
						       .memory_read = read_word,
						       .set_initial_registers = set_regs };
	struct oracle *oracle = malloc(sizeof(*oracle));

	MUST(oracle);
	*oracle = (struct oracle){ .pid = pid,
				   .dwfl = dwfl_begin(&finders),
				   .kinds = HASHMAP_INIT(uint64_t, enum frame_kind) };
	if (read_files(oracle) && dwfl_attach_state(oracle->dwfl, NULL, pid, &readers, oracle))
		return oracle;
	oracle_free(oracle);
	return NULL;
}

void oracle_free(struct oracle *oracle)
{
	if (!oracle)
		return;
	dwfl_end(oracle->dwfl);
	hashmap_free(&oracle->kinds);
	buf_free(&oracle->files);
	free(oracle);
}

/* Goes on from a frame of Go's runtime that has left the goroutine's stack and called another. */
static void walk_goroutine(struct oracle *oracle)
{
	struct chain *chain = oracle->chain;
	const uint64_t ip = *vec_last(&chain->addrs);

	chain->needs_runtime = true;
	if (oracle->is_in_scheduler ||
	    !goroutine_saved_regs(&oracle->go_offsets, dwfl_addrmodule(oracle->dwfl, ip),
				  oracle->tracee, &oracle->regs)) {
		chain->is_whole = oracle->last_kind == FRAME_GO_MORE_STACK;
		return;
	}
	if (oracle->last_kind == FRAME_GO_SYSTEM_STACK)
		oracle->regs.rip = chain->addrs.items[--chain->addrs.len];
	dwfl_getthread_frames(oracle->dwfl, oracle->tracee->tid, visit_frame, oracle);
}

void oracle_walk(struct oracle *oracle, const struct tracee *tracee, struct chain *chain,
		 snapshot *memory)
{
	auto_vec snapshot unwanted = { 0 };

	oracle->tracee = tracee;
	oracle->regs = tracee->regs;
	oracle->last_kind = FRAME_WITH_TABLE;
	oracle->is_in_scheduler = false;
	oracle->chain = chain;
	oracle->memory = memory ?: &unwanted;
	/* The first holds the red zone. */
	for (uint64_t i = 0; memory && i < SNAPSHOT_PAGES_ABOVE; i++)
		page_at(oracle, tracee->regs.rsp - 128 + i * SNAPSHOT_PAGE_BYTES);
	dwfl_getthread_frames(oracle->dwfl, tracee->tid, visit_frame, oracle);
	if ((oracle->last_kind == FRAME_GO_SYSTEM_STACK ||
	     oracle->last_kind == FRAME_GO_MORE_STACK) &&
	    *vec_last(&chain->addrs) != tracee->regs.rip)
		walk_goroutine(oracle);
	chain->may_not_return =
		oracle->last_kind == FRAME_GO_JUMP || oracle->last_kind == FRAME_GO_MORE_STACK;
	oracle->memory = NULL;
}

const char *oracle_files(const struct oracle *oracle)
{
	return buf_str(&oracle->files);
}
