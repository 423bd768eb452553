#include "runtime/dotnet/versions.h"

#include "base/text/json.h"
#include "runtime/landmarks.h"

#define VERSION_PREFIX "@(#)Version "
#define DESCRIPTOR_MAGIC 0x0043414443434e44 /* "DNCCDAC" */
#define TYPE_NAME_BYTES 64

/* Only gc_heap::garbage_collect() logs the one, and Compiler::compCompileHelper() has the other. */
#define COLLECTOR_MESSAGE "condemned generation num: %d\n"
#define COMPILER_MESSAGE "tail.call and not BBINSTR"

static const struct dotnet_version versions[] = {
	{ .major = 8,
	  .type_token_shift = 16,
	  .has_module_override = true,
	  .has_emitted_buffer = true,
	  .image_path = { 272, 8, 120, 8 }, /* PEAssembly, PEImage, PEImageLayout, its base */
	  .module_emitted_metadata = 1688,
	  .module_precompiled = 1152,
	  .precompiled_functions = 80,
	  .precompiled_function_count = 88,
	  .precompiled_composite = 40,
	  .precompiled_cold_count = 104,
	  .precompiled_methods = 432,
	  .dynamic_method_name = 24 },
	{ .major = 9,
	  .type_token_shift = 8,
	  .image_path = { 288 },
	  .module_emitted_metadata = 1120,
	  .module_precompiled = 984,
	  .precompiled_functions = 80,
	  .precompiled_function_count = 88,
	  .precompiled_composite = 40,
	  .precompiled_cold_count = 104,
	  .precompiled_methods = 432,
	  .dynamic_method_name = 32 },
	{ .major = 10,
	  .type_token_shift = 8,
	  .image_path = { 224 },
	  .module_emitted_metadata = 840,
	  .module_precompiled = 704,
	  .precompiled_functions = 80,
	  .precompiled_function_count = 88,
	  .precompiled_composite = 40,
	  .precompiled_cold_count = 104,
	  .precompiled_methods = 360,
	  .dynamic_method_name = 32 },
};

/* A field in the descriptor. */
struct field {
	const char *type, *name;
	bool is_taken; /* else it must lie at `offset` */
	size_t offset; /* if it is taken: where in struct dotnet_version it goes */
};

#define TAKEN(member) true, offsetof(struct dotnet_version, member)
#define FIXED(type, member) false, offsetof(struct type, member)

static const struct field fields[] = {
	{ "Module", "Base", TAKEN(image_path) },
	{ "Module", "DynamicMetadata", TAKEN(module_emitted_metadata) },
	{ "Module", "ReadyToRunInfo", TAKEN(module_precompiled) },
	{ "ReadyToRunInfo", "RuntimeFunctions", TAKEN(precompiled_functions) },
	{ "ReadyToRunInfo", "NumRuntimeFunctions", TAKEN(precompiled_function_count) },
	{ "ReadyToRunInfo", "CompositeInfo", TAKEN(precompiled_composite) },
	{ "ReadyToRunInfo", "NumHotColdMap", TAKEN(precompiled_cold_count) },
	{ "ReadyToRunInfo", "EntryPointToMethodDescMap", TAKEN(precompiled_methods) },
	{ "DynamicMethodDesc", "MethodName", TAKEN(dynamic_method_name) },
	{ "RangeSectionFragment", "Next", FIXED(clr_fragment, next) },
	{ "RangeSectionFragment", "RangeBegin", FIXED(clr_fragment, start) },
	{ "RangeSectionFragment", "RangeEndOpen", FIXED(clr_fragment, end) },
	{ "RangeSectionFragment", "RangeSection", FIXED(clr_fragment, section) },
	{ "RangeSection", "RangeBegin", FIXED(clr_section, start) },
	{ "RangeSection", "Flags", FIXED(clr_section, flags) },
	{ "RangeSection", "R2RModule", FIXED(clr_section, module) },
	{ "RangeSection", "HeapList", FIXED(clr_section, heap) },
	{ "CodeHeapListNode", "MapBase", FIXED(clr_code_heap, map_base) },
	{ "CodeHeapListNode", "HeaderMap", FIXED(clr_code_heap, map) },
	{ "RealCodeHeader", "MethodDesc", FIXED(clr_code_header, method) },
	{ "RealCodeHeader", "NumUnwindInfos", FIXED(clr_code_header, function_count) },
	{ "RealCodeHeader", "UnwindInfos", FIXED(clr_code_header, first_start) },
	{ "MethodDesc", "Flags3AndTokenRemainder", FIXED(clr_method, token_low) },
	{ "MethodDesc", "ChunkIndex", FIXED(clr_method, chunk_distance) },
	{ "MethodDesc", "Flags", FIXED(clr_method, flags) },
	{ "MethodDescChunk", "!", false, sizeof(struct clr_method_chunk) },
	{ "MethodDescChunk", "MethodTable", FIXED(clr_method_chunk, type) },
	{ "MethodDescChunk", "FlagsAndTokenRange", FIXED(clr_method_chunk, token_high) },
	{ "MethodTable", "MTFlags2", FIXED(clr_type, flags_and_token) },
	{ "MethodTable", "Module", FIXED(clr_type, module) },
};

enum landmark {
	GLOBALS,
	DESCRIPTOR,
	CODE,
	LANDMARK_COUNT,
};

/* A single-file program exports these too. */
static const char *const landmark_names[LANDMARK_COUNT] = {
	[GLOBALS] = "g_dacTable",
	[DESCRIPTOR] = "DotNetRuntimeContractDescriptor",
	[CODE] = "MetaDataGetDispenser",
};

/* 0 if the file does not tell. */
static unsigned long find_major(const struct elf_file *file)
{
	struct cursor data = elf_file_section_bytes(file, ".data");

	if (!cursor_find(&data, VERSION_PREFIX, strlen(VERSION_PREFIX)))
		return 0;
	cursor_skip(&data, strlen(VERSION_PREFIX));
	return strtoul(cursor_str(&data), NULL, 10);
}

const struct dotnet_version *dotnet_version_find(unsigned long major)
{
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		if (versions[i].major == major)
			return &versions[i];
	}
	return NULL;
}

static void find_functions(const struct elf_file *file, struct dotnet_process *runtime)
{
	GElf_Shdr header;

	if (elf_file_section(file, ".symtab", &header))
		return;
	code_parts_find_users(file, COLLECTOR_MESSAGE, runtime->collectors,
			      ARRAY_SIZE(runtime->collectors));
	code_parts_find_users(file, COMPILER_MESSAGE, &runtime->compiler, 1);
}

bool dotnet_recognise(const struct elf_file *file, const char *file_name UNUSED,
		      struct runtime_file *found)
{
	struct dotnet_process *runtime = found->data;
	const struct dotnet_version *version;
	Elf64_Sym symbols[LANDMARK_COUNT];
	unsigned long major;

	if (!landmarks_find(file, landmark_names, LANDMARK_COUNT, false, symbols) ||
	    !symbols[CODE].st_value)
		return false;
	found->code_vaddr = symbols[CODE].st_value;
	runtime->globals_vaddr = symbols[GLOBALS].st_value;
	runtime->descriptor_vaddr = symbols[DESCRIPTOR].st_value;
	major = find_major(file);
	if (major)
		snprintf(found->release, sizeof(found->release), ".NET %lu", major);
	version = dotnet_version_find(major);
	if (!version || file->header.e_machine != EM_X86_64) {
		found->unsupported = CAUSE_DOTNET_UNSUPPORTED;
		return true;
	}
	runtime->version = *version;
	find_functions(file, runtime);
	return true;
}

struct descriptor_parse {
	struct dotnet_version *version;
	bool is_in_types;
	char type[TYPE_NAME_BYTES];
};

/* The document is {"types": {TYPE: {FIELD: OFFSET, ...}, ...}, ...}. */
static int visit_descriptor(void *ctx, const struct json_value *value)
{
	struct descriptor_parse *parse = ctx;

	if (value->depth == 1)
		parse->is_in_types = value->kind == JSON_OBJECT && !strcmp(value->key, "types");
	if (value->depth == 2)
		snprintf(parse->type, sizeof(parse->type), "%s", value->key);
	if (!parse->is_in_types || value->depth != 3 || value->kind != JSON_NUMBER)
		return 0;
	for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++) {
		uint32_t offset;

		if (strcmp(field->type, parse->type) != 0 || strcmp(field->name, value->key) != 0)
			continue;
		offset = (uint32_t)strtoul(value->text, NULL, 10);
		if (!field->is_taken)
			return offset == field->offset ? 0 : -ENOTSUP;
		memcpy((char *)parse->version + field->offset, &offset, sizeof(offset));
	}
	return 0;
}

bool dotnet_apply_descriptor(const void *json, size_t size, struct dotnet_version *version)
{
	return !json_parse(json, size, visit_descriptor,
			   &(struct descriptor_parse){ .version = version }, NULL);
}

static enum cause read_descriptor(const struct process *process, uint64_t addr,
				  struct dotnet_version *version)
{
	struct {
		uint64_t magic;
		uint32_t flags, json_bytes;
		uint64_t json_addr;
	} header;
	auto_free char *json = NULL;

	if (process_read_memory(process, addr, &header, sizeof(header)))
		return CAUSE_INTERP_NOT_READY;
	if (header.magic != DESCRIPTOR_MAGIC || header.json_bytes > DOTNET_DESCRIPTOR_BYTES_MAX)
		return CAUSE_DOTNET_UNSUPPORTED;
	json = malloc(header.json_bytes + 1);
	if (!json || process_read_memory(process, header.json_addr, json, header.json_bytes))
		return CAUSE_INTERP_NOT_READY;
	return dotnet_apply_descriptor(json, header.json_bytes, version) ? CAUSE_NONE
									 : CAUSE_DOTNET_UNSUPPORTED;
}

enum cause dotnet_attach(struct runtime_instance *instance, const struct process *process)
{
	struct dotnet_process *runtime = instance->data;
	struct dotnet_version *version = &runtime->version;
	uint64_t code_map_addr;
	enum cause cause;

	/* The runtime lists its globals for debuggers as it starts, and the first is the tree. */
	if (process_read_memory(process, runtime->globals_vaddr + instance->bias, &code_map_addr,
				sizeof(code_map_addr)) ||
	    !code_map_addr)
		return CAUSE_INTERP_NOT_READY;
	cause = runtime->descriptor_vaddr
			? read_descriptor(process, runtime->descriptor_vaddr + instance->bias,
					  version)
			: CAUSE_NONE;
	if (cause)
		return cause;
	runtime->layout = (struct dotnet_layout){
		.identity = instance->identity,
		.start = instance->start,
		.end = instance->end,
		.code_map_addr = code_map_addr,
		.module_precompiled = version->module_precompiled,
		.precompiled_functions = version->precompiled_functions,
		.precompiled_function_count = version->precompiled_function_count,
		.dynamic_method_name = version->dynamic_method_name,
	};
	instance->layout = &runtime->layout;
	instance->claims[instance->claim_count++] =
		(struct code_claim){ .end = UINT64_MAX, .is_generated_only = true };
	return CAUSE_NONE;
}
