#include "runtime/hotspot/jvm.h"

#include "base/text/text.h"
#include "runtime/hotspot/threads.h"

/* The tables are filled in a moment after the library is mapped. Attempts are 5 ms apart or more.
 */
#define FAILED_ATTEMPTS_MAX 50

/* A complete interpreter fills its room to within this. */
#define INTERPRETER_SLACK_BYTES 256

static uint64_t read_member(struct vm_structs *structs, uint64_t addr, const char *names)
{
	return vm_read_field(structs->process, addr, vm_structs_field(structs, names, UINT16_MAX));
}

static struct hotspot_field optional_field(struct vm_structs *structs, const char *names,
					   uint64_t offset_limit)
{
	return vm_structs_find(structs, names) ? vm_structs_field(structs, names, offset_limit)
					       : (struct hotspot_field){ 0 };
}

static uint16_t size_of(struct vm_structs *structs, const char *type, uint64_t bytes_max)
{
	const uint64_t bytes = vm_structs_value(structs, type);

	structs->lacks_entry |= !bytes || bytes > bytes_max;
	return (uint16_t)bytes;
}

static void describe_code(struct vm_structs *structs, struct hotspot_layout *layout)
{
	const uint16_t limit = size_of(structs, "nmethod", HOTSPOT_HEADER_BYTES_MAX);

	layout->nmethod_bytes = limit;
	layout->block_bytes = size_of(structs, "HeapBlock", UINT8_MAX);
	layout->name = vm_structs_field(structs, "CodeBlob::_name", limit);
	layout->size = vm_structs_field(structs, "CodeBlob::_size", limit);
	layout->header_size = vm_structs_field(structs, "CodeBlob::_header_size", limit);
	layout->code_begin =
		vm_structs_field(structs, "CodeBlob::_code_begin CodeBlob::_code_offset", limit);
	layout->frame_size = vm_structs_field(structs, "CodeBlob::_frame_size", limit);
	layout->frame_complete =
		vm_structs_field(structs, "CodeBlob::_frame_complete_offset", limit);
	layout->verified_entry = vm_structs_field(
		structs, "nmethod::_verified_entry_point nmethod::_verified_entry_offset", limit);
	layout->deopt_handler =
		vm_structs_field(structs,
				 "CompiledMethod::_deopt_handler_begin "
				 "nmethod::_deopt_handler_offset nmethod::_deoptimize_offset",
				 limit);
	layout->deopt_mh_handler =
		vm_structs_field(structs,
				 "CompiledMethod::_deopt_mh_handler_begin "
				 "nmethod::_deopt_mh_handler_offset nmethod::_deoptimize_mh_offset",
				 limit);
	layout->orig_pc = vm_structs_field(structs, "nmethod::_orig_pc_offset", limit);
	layout->compile_id = vm_structs_field(structs, "nmethod::_compile_id", limit);
}

static void describe_scopes(struct vm_structs *structs, uint16_t limit,
			    struct jvm_name_layout *names)
{
	names->block_is_used = vm_structs_field(structs, "HeapBlock::Header::_used", UINT8_MAX);
	names->method =
		vm_structs_field(structs, "CompiledMethod::_method nmethod::_method", limit);
	names->pcs = vm_structs_field(structs, "nmethod::_scopes_pcs_offset", limit);
	names->scopes = vm_structs_field(
		structs, "CompiledMethod::_scopes_data_begin nmethod::_scopes_data_offset", limit);
	names->immutable_data = optional_field(structs, "nmethod::_immutable_data", limit);
	names->mutable_data = optional_field(structs, "CodeBlob::_mutable_data", limit);
	if (names->immutable_data.bytes) {
		names->immutable_bytes =
			vm_structs_field(structs, "nmethod::_immutable_data_size", limit);
		names->data_offset = vm_structs_field(structs, "CodeBlob::_data_offset", limit);
	} else {
		names->pcs_end = vm_structs_field(structs, "nmethod::_dependencies_offset", limit);
	}
	names->metadata = vm_structs_field(structs,
					   names->mutable_data.bytes ? "CodeBlob::_relocation_size"
								     : "nmethod::_metadata_offset",
					   limit);
	names->pc_bytes = size_of(structs, "PcDesc", UINT8_MAX);
	names->pc_offset = vm_structs_field(structs, "PcDesc::_pc_offset", names->pc_bytes);
	names->pc_scope =
		vm_structs_field(structs, "PcDesc::_scope_decode_offset", names->pc_bytes);
}

static void describe_methods(struct vm_structs *structs, struct hotspot_layout *layout,
			     struct jvm_name_layout *names)
{
	const uint16_t limit = size_of(structs, "ConstMethod", HOTSPOT_CONST_METHOD_BYTES_MAX);
	/* The count of references is 16 bits, alone or in the low half of a word. */
	const uint16_t count_offset =
		vm_structs_field(structs,
				 "Symbol::_refcount Symbol::_hash_and_refcount "
				 "Symbol::_length_and_refcount",
				 8)
			.offset;

	layout->const_method_bytes = limit;
	layout->pool_bytes = size_of(structs, "ConstantPool", UINT8_MAX);
	layout->const_method = vm_structs_field(structs, "Method::_constMethod", UINT16_MAX);
	layout->constants = vm_structs_field(structs, "ConstMethod::_constants", limit);
	layout->code_size = vm_structs_field(structs, "ConstMethod::_code_size", limit);
	layout->name_index = vm_structs_field(structs, "ConstMethod::_name_index", limit);
	layout->pool_holder = vm_structs_field(structs, "ConstantPool::_pool_holder", UINT16_MAX);
	layout->class_name = vm_structs_field(structs, "Klass::_name", UINT16_MAX);
	layout->symbol_mask = ~(0xffffULL << 8 * count_offset);

	/* Java 12 to 14 keep the length in the other half of that word. */
	names->symbol_length = vm_structs_find(structs, "Symbol::_length_and_refcount")
				       ? (struct hotspot_field){ count_offset + 2, 2 }
				       : vm_structs_field(structs, "Symbol::_length", 8);
	names->symbol_body = vm_structs_field(structs, "Symbol::_body", UINT8_MAX);
	names->const_method_words =
		vm_structs_field(structs, "ConstMethod::_constMethod_size", limit);
	names->const_method_flags =
		vm_structs_field(structs, "ConstMethod::_flags ConstMethod::_flags._flags", limit);
	names->is_source_file_in_pool =
		vm_structs_find(structs, "ConstantPool::_source_file_name_index");
	names->source_file = vm_structs_field(
		structs,
		"ConstantPool::_source_file_name_index InstanceKlass::_source_file_name_index",
		UINT16_MAX);
}

static void add_heap(struct vm_structs *structs, uint64_t addr, struct hotspot_layout *layout,
		     struct hotspot_heap *heap)
{
	const uint64_t memory = addr + vm_structs_value(structs, "CodeHeap::_memory");
	const uint64_t segment_map = addr + vm_structs_value(structs, "CodeHeap::_segmap");

	heap->start = read_member(structs, memory, "VirtualSpace::_low_boundary");
	heap->end = read_member(structs, memory, "VirtualSpace::_high_boundary");
	heap->segment_map = read_member(structs, segment_map, "VirtualSpace::_low_boundary");
	layout->segment_shift = (__u8)read_member(structs, addr, "CodeHeap::_log2_segment_size");
	layout->code_start = MIN(layout->code_start ?: UINT64_MAX, heap->start);
	layout->code_end = MAX(layout->code_end, heap->end);
}

static void find_heaps(struct vm_structs *structs, uint32_t release, struct hotspot_layout *layout)
{
	uint64_t list, count, items;

	if (release == 8) {
		add_heap(structs, vm_structs_load(structs, "CodeCache::_heap"), layout,
			 layout->heaps);
		return;
	}
	list = vm_structs_load(structs, "CodeCache::_heaps");
	count = read_member(structs, list, "GrowableArrayBase::_len GenericGrowableArray::_len");
	items = read_member(structs, list, "GrowableArray<int>::_data");
	for (size_t i = 0; i < MIN(count, HOTSPOT_HEAPS_MAX); i++)
		add_heap(structs,
			 vm_read_field(structs->process, items + 8 * i,
				       (struct hotspot_field){ 0, 8 }),
			 layout, &layout->heaps[i]);
}

/* False if it is not yet complete. The JVM then gives the unused end of its room to other code. */
static bool find_interpreter(struct vm_structs *structs, uint32_t release, uint64_t threads,
			     struct hotspot_layout *layout)
{
	const uint64_t queue = vm_structs_load(structs, "AbstractInterpreter::_code");
	const uint64_t room = read_member(structs, queue, "StubQueue::_buffer_limit");
	const uint64_t used = read_member(structs, queue, "StubQueue::_queue_end");

	layout->interpreter_start = read_member(structs, queue, "StubQueue::_stub_buffer");
	layout->interpreter_end = layout->interpreter_start + used;
	layout->call_stub_return =
		vm_structs_load(structs, "StubRoutines::_call_stub_return_address");
	return threads > 1 || release == 8 || (used && room - used < INTERPRETER_SLACK_BYTES);
}

static enum cause describe(struct vm_structs *structs, struct runtime_instance *instance,
			   uint64_t threads)
{
	struct jvm *jvm = instance->data;
	struct hotspot_layout *layout = &jvm->walker.layout;

	/* Java 8 gives HotSpot's own version, which was 25. */
	jvm->release = vm_structs_find(structs, "CodeCache::_heap")
			       ? 8
			       : (uint32_t)vm_structs_load(
					 structs, "Abstract_VM_Version::_vm_major_version");
	snprintf(instance->release, sizeof(instance->release), "Java %u", jvm->release);
	*layout = (struct hotspot_layout){ .identity = instance->identity,
					   .jvm_start = instance->start,
					   .jvm_end = instance->end,
					   .bcp_slot = HOTSPOT_BCP_SLOT(jvm->release),
					   .sender_sp_reg = HOTSPOT_SENDER_SP_REG(jvm->release) };
	if (!find_interpreter(structs, jvm->release, threads, layout) && !structs->lacks_entry)
		return CAUSE_INTERP_NOT_READY;
	find_heaps(structs, jvm->release, layout);
	describe_code(structs, layout);
	describe_scopes(structs, layout->nmethod_bytes, &jvm->names);
	describe_methods(structs, layout, &jvm->names);
	/* The interpreter of a JVM that has no code generator, such as Zero, is no generated code.
	 */
	if (structs->lacks_entry || jvm->release < JVM_RELEASE_MIN ||
	    jvm->release > JVM_RELEASE_MAX || layout->code_start >= layout->code_end ||
	    !hotspot_in_code_cache(layout, layout->interpreter_start) ||
	    !hotspot_in_code_cache(layout, layout->call_stub_return))
		return CAUSE_JVM_UNSUPPORTED;
	jvm->threads = jvm_threads_new(structs, jvm->release);
	instance->layout = layout;
	instance->claims[0] = (struct code_claim){ .start = layout->code_start,
						   .end = layout->code_end,
						   .is_generated_only = true };
	instance->claim_count = 1;
	return CAUSE_NONE;
}

enum cause jvm_attach(struct runtime_instance *instance, const struct process *process)
{
	struct jvm *jvm = instance->data;
	struct vm_structs structs with_cleanup(vm_structs_free) = { 0 };
	const struct hotspot_field count = { 0, sizeof(int) };
	uint64_t threads;

	/* A JVM that has threads had filled in its tables before, so they are read after the count.
	 */
	if (!jvm->thread_count_addr) {
		if (!vm_structs_read(&structs, process, jvm->exports, instance->bias))
			jvm->thread_count_addr =
				vm_structs_value(&structs, "Threads::_number_of_threads");
		vm_structs_free(&structs);
		structs = (struct vm_structs){ 0 };
	}
	if (!jvm->thread_count_addr)
		return ++jvm->failed_attempts < FAILED_ATTEMPTS_MAX ? CAUSE_INTERP_NOT_READY
								    : CAUSE_JVM_UNSUPPORTED;
	threads = vm_read_field(process, jvm->thread_count_addr, count);
	if (threads && !vm_structs_read(&structs, process, jvm->exports, instance->bias)) {
		const enum cause cause = describe(&structs, instance, threads);

		/* A process that ended meanwhile has not proved anything. */
		if (!cause || vm_read_field(process, jvm->thread_count_addr, count))
			return cause;
	}
	return CAUSE_INTERP_NOT_READY;
}

uint32_t jvm_read_number(uint32_t release, struct cursor *bytes)
{
	/* From Java 20 on, no byte is zero. */
	const uint32_t excluded = release >= 20;
	uint32_t sum = 0;

	for (unsigned int i = 0; i < 5; i++) {
		const uint32_t byte = cursor_u8(bytes);

		sum += (byte - excluded) << 6 * i;
		if (byte < 192)
			break;
	}
	return sum;
}

/* The JVM's UTF-8 has a character beyond 16 bits as two surrogates, of three bytes each. */
static void join_surrogates(struct buf *text, size_t start)
{
	const unsigned char *in = (const unsigned char *)text->data;
	size_t end = start;

	for (size_t i = start; i < text->len;) {
		if (text->len - i >= 6 && in[i] == 0xed && in[i + 1] >> 4 == 0xa &&
		    in[i + 3] == 0xed && in[i + 4] >> 4 == 0xb) {
			const uint32_t code = (in[i + 1] & 0xfU) << 16 | (in[i + 2] & 0x3fU) << 10 |
					      (in[i + 4] & 0xfU) << 6 | (in[i + 5] & 0x3fU);

			end += utf8_encode(text->data + end, 0x10000 + code);
			i += 6;
		} else {
			text->data[end++] = (char)(in[i++] ?: '?');
		}
	}
	buf_truncate(text, end);
}

#define SYMBOL_BYTES_MAX 1024 /* a longer name is cut */

bool jvm_read_symbol(const struct jvm *jvm, const struct process *process, uint64_t addr,
		     struct buf *text)
{
	const uint64_t whole_length = vm_read_field(process, addr, jvm->names.symbol_length);
	const size_t length = MIN(whole_length, SYMBOL_BYTES_MAX), start = text->len;
	char *room = length ? buf_reserve(text, length) : NULL;

	if (!room ||
	    process_read_memory(process, addr + jvm->names.symbol_body.offset, room, length))
		return false;
	buf_commit(text, length);
	join_surrogates(text, start);
	return true;
}
