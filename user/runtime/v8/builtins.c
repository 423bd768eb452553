#include "runtime/v8/builtins.h"

#include "base/text/text.h"

#define BUILTINS_MIN 1000
#define BUILTINS_MAX 4096
#define BLOCK_BYTES_MAX (64 * MIB)
#define HASHES_BYTES 24 /* before the table of where the builtins lie */
#define NAME_ROW_BYTES 24
#define NAME_BYTES_MAX 128
#define NAME_WINDOW_BYTES 8192
#define TRIED_POINTERS 251 /* many variables point to one place, and each try is a system call */
#define PADDINGS_CHECKED 32
#define SYMBOL_PREFIX "Builtins_"

/* At least one byte of padding follows each builtin. */
static uint64_t padded(uint64_t bytes)
{
	return ALIGN_UP(bytes + 1, V8_CODE_ALIGNMENT);
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct v8_builtin *)a)->start,
		       ((const struct v8_builtin *)b)->start);
}

/* The table does not tell its length. It ends with the last row at which the block is filled. */
static bool read_rows(const struct v8_heap *heap, uint64_t table_addr, struct v8_builtins *builtins)
{
	const size_t row_bytes = heap->build->version->builtin_row_bytes;
	uint64_t filled_bytes = 0, end = 0;
	auto_buf struct buf table = { 0 };
	size_t count = 0;
	uint32_t first[2];
	struct cursor rows;

	if (!v8_read_memory(heap, table_addr, first, sizeof(first)) ||
	    first[0] % V8_CODE_ALIGNMENT || !first[1] || first[1] > 64 * KIB ||
	    !v8_copy_memory(heap, table_addr, (int64_t)(BUILTINS_MAX * row_bytes), &table))
		return false;
	builtins->by_start.len = 0;
	for (rows = cursor_over(table.data, table.len); cursor_left(&rows);) {
		struct cursor row = cursor_take(&rows, row_bytes);
		struct v8_builtin builtin = { .number = (uint16_t)builtins->by_start.len };

		builtin.start = cursor_u32(&row);
		builtin.bytes = cursor_u32(&row);
		filled_bytes += padded(builtin.bytes);
		end = MAX(end, builtin.start + padded(builtin.bytes));
		if (builtin.start % V8_CODE_ALIGNMENT || filled_bytes > end ||
		    end > BLOCK_BYTES_MAX || vec_push(&builtins->by_start, builtin))
			break;
		if (filled_bytes == end) {
			count = builtins->by_start.len;
			builtins->block_bytes = end;
		}
	}
	builtins->by_start.len = count;
	return count >= BUILTINS_MIN;
}

/* Whether the builtins start here: each is then followed by the same filler. */
static bool is_block(const struct v8_heap *heap, uint64_t addr, const struct v8_builtins *builtins)
{
	uint8_t first = 0, filler;

	for (size_t i = 0; i < PADDINGS_CHECKED; i++) {
		const struct v8_builtin *builtin = &builtins->by_start.items[i];

		if (!v8_read_memory(heap, addr + builtin->start + builtin->bytes, &filler, 1) ||
		    !filler || (i && filler != first))
			return false;
		first = filler;
	}
	return true;
}

static bool find_block(const struct v8_heap *heap, uint64_t bias, struct v8_builtins *builtins)
{
	const struct v8_build *build = heap->build;
	auto_buf struct buf bss = { 0 };
	uint64_t tried[TRIED_POINTERS] = { 0 };
	bool has_rows = false;
	struct cursor words;

	if (!v8_copy_memory(heap, ALIGN_UP(build->bss_vaddr + bias, 8),
			    (int64_t)MIN(ALIGN_DOWN(build->bss_bytes, 8), V8_TABLE_BYTES_MAX),
			    &bss))
		return false;
	for (words = cursor_over(bss.data, bss.len); !has_rows && cursor_left(&words);) {
		const uint64_t addr = cursor_u64(&words);

		if (addr <= bias || addr - bias >= build->bss_vaddr || addr % sizeof(uint32_t) ||
		    tried[addr % TRIED_POINTERS] == addr)
			continue;
		tried[addr % TRIED_POINTERS] = addr;
		has_rows = read_rows(heap, addr + HASHES_BYTES, builtins);
	}
	for (words = cursor_over(bss.data, bss.len); has_rows && cursor_left(&words);) {
		const uint64_t addr = cursor_u64(&words);

		builtins->block_vaddr = addr - bias;
		if (builtins->block_vaddr - build->text_vaddr < build->text_bytes &&
		    !(addr % V8_CODE_ALIGNMENT) && is_block(heap, addr, builtins))
			return v8_read_memory(heap, addr, builtins->block_head,
					      sizeof(builtins->block_head));
	}
	return false;
}

static enum v8_builtin_role role_of(const char *name, bool is_handler)
{
	if (is_handler)
		return V8_BUILTIN_HANDLER;
	return starts_with(name, "InterpreterEnt") ? V8_BUILTIN_INTERPRETER : V8_BUILTIN_PLAIN;
}

/* The names mostly lie together, so one read serves many. */
struct name_window {
	uint64_t addr;
	size_t size;
	char bytes[NAME_WINDOW_BYTES];
};

static bool read_name(const struct v8_heap *heap, struct name_window *window, uint64_t addr,
		      char name[NAME_BYTES_MAX])
{
	if (window->size < NAME_BYTES_MAX || addr - window->addr > window->size - NAME_BYTES_MAX) {
		/* Only the page that a name ends in is sure to be there. */
		window->addr = ALIGN_DOWN(addr, NAME_WINDOW_BYTES / 2);
		window->size =
			ALIGN_UP(addr + NAME_BYTES_MAX, NAME_WINDOW_BYTES / 2) - window->addr;
		if (!v8_read_memory(heap, window->addr, window->bytes, window->size))
			return false;
	}
	memcpy(name, window->bytes + (addr - window->addr), NAME_BYTES_MAX);
	return true;
}

/* A row has a name and a kind. The handlers of bytecodes come last, and have their own kind. */
static bool read_names(const struct v8_heap *heap, uint64_t bias, struct v8_builtins *builtins)
{
	auto_buf struct buf table = { 0 };
	struct name_window window = { 0 };
	struct cursor rows, last;
	uint32_t handler_kind;

	if (!v8_copy_memory(heap, heap->build->builtin_names_vaddr + bias,
			    (int64_t)(builtins->by_start.len * NAME_ROW_BYTES), &table))
		return false;
	rows = cursor_over(table.data, table.len);
	last = cursor_at(rows, table.len - NAME_ROW_BYTES + sizeof(uint64_t));
	handler_kind = cursor_u32(&last);
	vec_for_each(builtin, &builtins->by_start) {
		struct cursor row = cursor_take(&rows, NAME_ROW_BYTES);
		char name[NAME_BYTES_MAX + 1] = { 0 };

		if (!read_name(heap, &window, cursor_u64(&row), name))
			return false;
		builtin->role = (uint8_t)role_of(name, cursor_u32(&row) == handler_kind);
		if (builtin->role == V8_BUILTIN_HANDLER && !ends_with(name, "Handler"))
			return false;
		builtin->name = (uint32_t)builtins->names.len;
		buf_printf(&builtins->names, SYMBOL_PREFIX "%s", name);
		buf_putc(&builtins->names, '\0');
	}
	return !buf_status(&builtins->names);
}

bool v8_builtins_read(const struct v8_heap *heap, uint64_t bias, struct v8_builtins *builtins)
{
	if (!find_block(heap, bias, builtins) || !read_names(heap, bias, builtins)) {
		v8_builtins_free(builtins);
		return false;
	}
	vec_sort(&builtins->by_start, compare_starts);
	return true;
}

void v8_builtins_free(struct v8_builtins *builtins)
{
	vec_free(&builtins->by_start);
	buf_free(&builtins->names);
	*builtins = (struct v8_builtins){ 0 };
}

const struct v8_builtin *v8_builtin_at(const struct v8_builtins *builtins, uint64_t block_off)
{
	const size_t after = vec_upper_bound(&builtins->by_start, start, block_off);
	const struct v8_builtin *builtin = after ? &builtins->by_start.items[after - 1] : NULL;

	return builtin && block_off - builtin->start < builtin->bytes ? builtin : NULL;
}

const struct v8_builtin *v8_builtin_numbered(const struct v8_builtins *builtins, int32_t number)
{
	vec_for_each(builtin, &builtins->by_start) {
		if (builtin->number == number)
			return builtin;
	}
	return NULL;
}
