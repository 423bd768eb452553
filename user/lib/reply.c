#include "advice/advice.h"
#include "lib/source.h"
#include "symbols/demangle/demangle.h"

int reply_with_symbol(struct reply *reply, uint64_t address, uint64_t offset, const char *module,
		      const struct symbol *symbol)
{
	size_t count = symbol->frame_count;
	struct kprof_symbol result = { .address = address, .offset = offset, .module = module };

	if (count > reply->frames.len && vec_resize(&reply->frames, count))
		return -ENOMEM;
	name_cache_trim(reply->names);
	for (size_t i = count; i--;) {
		const struct symbol_frame *frame = &symbol->frames[i];
		const char *name = frame->name;

		if (!(reply->flags & KPROF_NO_DEMANGLE))
			name = name_cache_readable(reply->names, name);
		reply->frames.items[i] =
			(struct kprof_frame){ name, frame->file, frame->line, result.frame };
		result.frame = &reply->frames.items[i];
	}
	result.name = reply->frames.items[count - 1].name;
	return reply->each(&result, reply->context);
}

int reply_with_frame(struct reply *reply, uint64_t address, uint64_t offset, const char *module,
		     const struct symbol_frame *frame)
{
	struct kprof_frame shown = { .name = frame->name,
				     .file = frame->file,
				     .line = frame->line };
	struct kprof_symbol result = {
		.address = address, .offset = offset, .module = module, .frame = &shown
	};

	if (!(reply->flags & KPROF_NO_DEMANGLE))
		shown.name = demangle(frame->name, &reply->lone_name);
	result.name = shown.name;
	return reply->each(&result, reply->context);
}

int reply_with_cause(struct reply *reply, uint64_t address, const char *module, enum cause cause)
{
	const struct cause_info *info = cause_info(cause);
	const struct kprof_symbol result = { .address = address,
					     .module = module,
					     .cause = info->name,
					     .reason = info->description,
					     .fix = advice_for_address(cause) };

	return cause == CAUSE_OUT_OF_MEMORY ? -ENOMEM : reply->each(&result, reply->context);
}

int reply_with_naming(struct reply *reply, uint64_t address, uint64_t namer_address,
		      const char *module, enum cause cause)
{
	const struct symbol *symbol = &reply->naming.symbol;

	if (cause)
		return reply_with_cause(reply, address, module, cause);
	return reply_with_symbol(reply, address, namer_address - symbol->start, module, symbol);
}

int reply_from_elf(struct reply *reply, uint64_t address, const char *module,
		   struct elf_symbols *symbols, uint64_t elf_vaddr)
{
	struct namer *namer = elf_symbols_namer(
		symbols, reply->flags & KPROF_NO_LINES ? ELF_FUNCTION : ELF_LINES);

	return reply_with_naming(reply, address, elf_vaddr, module,
				 namer_lookup(namer, elf_vaddr, NAMER_TIME_NOW, &reply->naming));
}

void reply_free(struct reply *reply)
{
	naming_free(&reply->naming);
	buf_free(&reply->lone_name);
	vec_free(&reply->frames);
}
